"""A tool is a typed function with a docstring and a few examples. The job finds its calls from the types."""

import datetime

from toolformer_ray import tool


@tool(
    demonstrations=[
        'She came on 3 May 2021 and left on 20 May 2021, a stay of [Nights("2021-05-03", "2021-05-20")] 17 nights.',
        'Booked from 2020-01-10 to 2020-02-14: [Nights("2020-01-10", "2020-02-14")] 35 nights.',
    ]
)
def nights(arrival: datetime.date, departure: datetime.date) -> int | None:
    """Counts the nights of a stay."""
    return (departure - arrival).days if departure > arrival else None
