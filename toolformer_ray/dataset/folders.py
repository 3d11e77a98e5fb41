"""Guards for the folders that `refilter`, `export` and `evaluate` write to."""

import os

from toolformer_ray.errors import UserError
from toolformer_ray.storage import Location


def _real(location: Location) -> tuple[str, str]:
    return (
        location.fs.type_name,
        f"{os.path.realpath(location.path) if location.is_local else location.path.rstrip('/')}/",
    )


def _overlaps(out: Location, source: Location) -> bool:
    (out_kind, out_path), (source_kind, source_path) = _real(out), _real(source)
    inside = out_path.startswith((f"{source_path}data/", f"{source_path}shards/"))
    return out_kind == source_kind and (out_path == source_path or inside)


def claim(out: Location, source: Location | None, marker: str, content: bytes) -> None:
    """Takes a new or empty folder, or one whose marker says that the same kind of command made it."""
    if source and _overlaps(out, source):
        raise UserError(f"--out {out} would write over the run that is being read; choose a new folder")
    if out.info().is_file:
        raise UserError(f"--out {out} is a file; choose a new folder")
    if (out / marker).exists() and (out / marker).read_bytes() == content:
        return
    # A hidden file that starts with the marker's name is what a kill leaves of writing it.
    if any(not info.base_name.startswith(f".{marker}.") for info in out.children()):
        raise UserError(f"--out {out} already holds other files; choose a new or empty folder")
    try:
        (out / marker).write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write to --out {out} ({error}); choose another folder") from None
