"""Stages this package and the user's own code as a Ray `working_dir`, for nodes that have neither."""

import json
import logging
import os
import re
import shutil
import sys
from importlib.metadata import entry_points, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError, quote
from toolformer_ray.toolbox.hosting.specs import staged_name
from toolformer_ray.util.plugins import ENTRY_POINT_GROUP, OWN_PACKAGES, import_source, is_installed

log = logging.getLogger(__name__)

_CREDENTIALS = re.compile(
    r"(?<![a-z])(secret|credential|password|service.?account|api.?key)s?(?![a-z])"
    r"|^token(\.|$)|^id_(rsa|ed25519)|\.(p12|pfx|env)$|(key\.pem|(private|server|client|tls)\.key)$",
    re.IGNORECASE,
)


def job_runtime_env() -> dict[str, Any] | None:
    """What the submitter asked for, if this process is a Ray job."""
    job = os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR")
    return json.loads(job).get("runtime_env", {}) if job else None


def import_sources(config: Config) -> None:
    """For a machine that only submits: it may lack what the user's code needs, which the cluster will check."""
    for source in _sources(config):
        try:
            import_source(source)
        except Exception as error:
            log.warning(
                "%s does not import here (%s); list any local module it needs in cluster.ship", source, quote(error)
            )


def stage(config: Config, folder: Path) -> None:
    """Call it once the user's code is imported: the local modules that it imported go too, and nothing else."""
    sources = [source for source in _sources(config) if source.endswith(".py")]
    for source in sources:
        _copy(Path(source), folder / staged_name(source))
    homes = {Path.cwd(), *(Path(source).resolve().parent for source in sources)}
    points = [point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name in config.tools]
    named = [source for source in _sources(config) if source not in sources] + [point.module for point in points]
    needed = {name.partition(".")[0] for name in named}
    for name in {*OWN_PACKAGES, *needed, *(name for name in list(sys.modules) if "." not in name)}:
        path = _path_of(name)
        beside = path is not None and path.parent in homes and path.name.removesuffix(".py") == name
        if path and (name in OWN_PACKAGES or ((name in needed or beside) and not is_installed(path))):
            _copy(path, folder / (name + ("" if path.is_dir() else path.suffix)))
    for extra in config.cluster.ship:
        _copy(Path(extra), folder / Path(extra).name)
    # Entry points are read from a distribution's metadata, and the package may not be installed on the nodes.
    metadata = folder / "toolformer_ray-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: toolformer-ray\nVersion: {version('toolformer-ray')}\n"
    )
    (metadata / "entry_points.txt").write_text(
        f"[{ENTRY_POINT_GROUP}]\n" + "".join(f"{p.name} = {p.value}\n" for p in points)
    )


def _sources(config: Config) -> list[str]:
    references = [config.engine.kind, *(tool.source or "" for tool in config.tools.values())]
    return [reference.rpartition(":")[0] for reference in references if ":" in reference]


def _path_of(name: str) -> Path | None:
    try:
        spec = find_spec(name)
    except ImportError, ValueError:
        return None
    if spec is None:
        return None
    found = next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)
    return Path(found).resolve() if found else None


def _copy(source: Path, target: Path) -> None:
    if not source.exists():
        raise UserError(f"there is no {source} to ship to the cluster; check the path in the job file")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=_left_behind, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)


def _left_behind(folder: str, names: list[str]) -> list[str]:
    """Of a package: hidden files, caches, and data whose name says that it holds credentials."""
    secret = [name for name in names if _CREDENTIALS.search(name) and not name.endswith((".py", ".so"))]
    secret = [name for name in secret if os.path.isfile(os.path.join(folder, name))]
    for name in secret:
        log.warning("%s is not shipped, as it may hold credentials; give the nodes their own", Path(folder, name))
    return [*secret, *(name for name in names if name.startswith(".") or name == "__pycache__")]
