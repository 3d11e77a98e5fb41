"""Which of the settings that affect results differ between two stored configs."""

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from toolformer_ray.config.engine import SIZING_OPTIONS
from toolformer_ray.util.redact import HIDDEN


def changed_settings(section: Any, old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """`section` is the typed counterpart of `new`. It says what is free, and what a setting that `old` lacks was."""
    if any(each in (HIDDEN, [HIDDEN]) for each in (old, new)):  # a digest stands for it
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if "options" in path and new is None and old is not None:  # an earlier release may have stored a secret
            yield f"{'.'.join(path)} is no longer set"
        elif old != new:
            yield f"{'.'.join(path)} was {_brief(old)} and is now {_brief(new)}"
        return
    free: tuple[str, ...] = SIZING_OPTIONS if path == ("engine", "options") else ()
    if is_dataclass(section):
        free = tuple(each.name for each in fields(section) if each.metadata.get("free"))
        old = {each.name: _earlier(each) for each in fields(section) if each.name in new.keys() - old.keys()} | old
    for key in (key for key in new | old if key not in free):
        inner = section.get(key) if isinstance(section, dict) else getattr(section, key, None)
        yield from changed_settings(inner, old.get(key), new.get(key), (*path, key))


def _earlier(setting: Field[Any]) -> Any:
    default = setting.default if setting.default_factory is MISSING else setting.default_factory()
    if is_dataclass(default):  # each of its settings has its own earlier value
        return {}
    return to_jsonable_python(setting.metadata.get("earlier", None if default is MISSING else default))


def _brief(value: Any) -> str:
    text = "not set" if value is None else "set" if isinstance(value, dict) else repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
