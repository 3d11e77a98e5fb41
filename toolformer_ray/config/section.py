"""What the config's sections share. They are plain dataclasses, so the method runs without pydantic."""

from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
Share = Annotated[float, Ge(0), Le(1)]

FREE = {"free": True}
"""Field metadata for a setting that changes no shard's content, and so may differ when a run resumes.

A run that began before a setting existed counts as having its default. Where the default changes what such a run did,
give the setting the metadata `{"earlier": VALUE}`.
"""


class Section:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}
