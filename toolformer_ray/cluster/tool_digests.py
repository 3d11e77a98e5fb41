"""Notices the changes to a tool that the run's record cannot show: its source file, and the settings that it hides."""

import hashlib
import json
import secrets
from pathlib import Path

from toolformer_ray.cluster.shipping import with_shipped_code
from toolformer_ray.config import Config, ToolConfig
from toolformer_ray.errors import UserError
from toolformer_ray.plugins import import_source
from toolformer_ray.storage import Location

DIGESTS = "shards/tools.json"


def check_tool_digests(run: Location, config: Config) -> None:
    if not (run / DIGESTS).exists():
        return
    stored = json.loads((run / DIGESTS).read_bytes())
    for key, digest in _digests(config, stored["salt"]).items():
        if stored["digests"].get(key, digest) != digest and not config.tools[key].same_results:
            raise UserError(
                f"the file or the options of the tool {key} have changed since {run} was begun. Put them back, give "
                f"--out a new folder or, if its results are the same, add --set tools.{key}.same_results=true"
            )


def record_tool_digests(run: Location, config: Config) -> None:
    salt = secrets.token_hex(16)
    if digests := _digests(config, salt):
        (run / DIGESTS).write_bytes(json.dumps({"salt": salt, "digests": digests}).encode())


def forget_tool_digests(run: Location) -> None:
    (run / DIGESTS).remove()


def _digests(config: Config, salt: str) -> dict[str, str]:
    """Salted and slow, as the options may hold a password."""
    return {
        key: hashlib.scrypt(_definition(tool), salt=salt.encode(), n=1 << 14, r=8, p=1, dklen=16).hex()
        for key, tool in with_shipped_code(config).tools.items()
        if tool.source or tool.options or tool.mcp
    }


def _definition(tool: ToolConfig) -> bytes:
    settings = [tool.options, tool.mcp and (tool.mcp.command, tool.mcp.url)]
    file = import_source(tool.source.rpartition(":")[0]).__file__ if tool.source else None
    return json.dumps(settings, sort_keys=True, default=str).encode() + (Path(file).read_bytes() if file else b"")
