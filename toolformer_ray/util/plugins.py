"""Finds the Python object that a job file names."""

import importlib
import importlib.util
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

from toolformer_ray.errors import UserError

ENTRY_POINT_GROUP = "toolformer_ray.tools"
OWN_PACKAGES = ("toolformer_ray", "toolformer_tools")


def import_source(source: str) -> ModuleType:
    """The module with this dotted name, or at this path to a `.py` file."""
    if not source.endswith(".py"):
        _search_last(Path.cwd())
        try:
            return importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise UserError(f"cannot import {source}: {error}. Install it, or give the path of its file") from error
    path = Path(source).resolve()
    name = f"_toolformer_plugin_{abs(hash(path))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise UserError(f"there is no file {path}; check the path in the job file")
        _search_last(path.parent)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def is_installed(path: Path) -> bool:
    """Whether a module is a library's, and not the user's own."""
    library = Path(sysconfig.get_path("stdlib")).resolve()
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(library)


def _search_last(folder: Path) -> None:
    """Lets a user's code import its neighbours, without hiding anything that is installed."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_object(reference: str) -> Any:
    """The object at `module:name` or `path.py:name`."""
    source, _, name = reference.rpartition(":")
    if not source:
        raise UserError(f"{reference!r} names no object; write module:name or path.py:name")
    module = import_source(source)
    if not hasattr(module, name):
        raise UserError(f"{source} has no {name!r}; check the name after the colon")
    return getattr(module, name)
