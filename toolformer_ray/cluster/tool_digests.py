"""Notices the changes to a tool that the run's record cannot show: its source file, and the settings that it hides."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from pathlib import Path

from toolformer_ray.cluster.shipping import with_shipped_code
from toolformer_ray.config import Config
from toolformer_ray.config.loading import config_to_json
from toolformer_ray.errors import UserError
from toolformer_ray.plugins import import_source
from toolformer_ray.storage import Location


class ToolDigests:
    """Of the tools as they are now. Salted and slow, as the options may hold a password."""

    def __init__(self, run: Location, config: Config) -> None:
        self._run, self._config, self._file = run, config, run / "shards/tools.json"
        stored = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        self._before, self._salt = stored.get("digests", {}), stored.get("salt") or secrets.token_hex(16)
        self._now = {
            key: hashlib.scrypt(definition, salt=self._salt.encode(), n=1 << 14, r=8, p=1, dklen=16).hex()
            for key, definition in _definitions(config)
        }

    def check(self) -> None:
        for key, digest in self._now.items():
            if self._before.get(key, digest) != digest and not self._config.tools[key].same_results:
                raise UserError(
                    f"the file or the options of the tool {key} have changed since {self._run} began. Put them back, "
                    f"give --out a new folder or, if its results are the same, add --set tools.{key}.same_results=true"
                )

    def record(self) -> None:
        if self._now:
            self._file.write_bytes(json.dumps({"salt": self._salt, "digests": self._now}).encode())

    def forget(self) -> None:
        self._file.remove()


def _definitions(config: Config) -> Iterator[tuple[str, bytes]]:
    """Of each tool that is more than its key."""
    for key, tool in config_to_json(with_shipped_code(config))["tools"].items():
        settings = [tool["options"], tool["mcp"] and [tool["mcp"]["command"], tool["mcp"]["url"]]]
        file = tool["source"] and import_source(tool["source"].rpartition(":")[0]).__file__
        if file or any(settings):
            yield key, json.dumps(settings, sort_keys=True).encode() + (Path(file).read_bytes() if file else b"")
