"""Python's cycle collector, in the processes that are ours alone."""

import gc


def collect_seldom() -> None:
    """Importing torch, or reading rows, makes millions of objects that are no garbage, and each pass walks them."""
    gc.set_threshold(50_000)
