"""All that affects a run's results, so that a resumed run never mixes two kinds of them.

That is the method's version, the settings, the model, each tool with its code and data, and the input. The run's
record holds all but the input, which the plan holds.
"""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

from toolformer_ray.config import Config
from toolformer_ray.config.comparison import changed_settings
from toolformer_ray.config.engine import SIZING_OPTIONS
from toolformer_ray.config.free_form import free_form, is_built_in, private_values
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.config.stored import stored_settings
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.config.variables import filled
from toolformer_ray.corpus.plan import Plan, freeze_plan
from toolformer_ray.corpus.rejections import SkippedFiles
from toolformer_ray.errors import UserError
from toolformer_ray.run.digests import command_files, data_digest, files_digest, source_files
from toolformer_ray.run.record import METHOD_VERSION, RunRecord, ToolRecord, tool_record
from toolformer_ray.run.shards import read_record, write_record
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.plugins import ENTRY_POINT_GROUP
from toolformer_ray.util.redact import blanked
from toolformer_ray.util.storage import Location

# A model folder's `revision` is the digest of its weights, its config.json and the files named for the tokenizer.
_OTHER_MODEL_FILES = (
    *("chat_template.*", "additional_chat_templates/*", "generation_config.json"),
    *("vocab.*", "merges.txt", "special_tokens_map.json", "added_tokens.json", "*.model", "*.tiktoken"),
)


@dataclass(frozen=True)
class RunFingerprint:
    config: Config
    tools: list[ToolRecord]
    paths: dict[str, list[str]]  # what each tool reads, for messages
    contents: dict[str, str]  # by names such as `tools.KEY.code`. They may hold secrets, so only digests are stored
    known_data: dict[str, str]

    @classmethod
    def take(cls, run: Location, config: Config, tools: Mapping[str, Tool], loaded: Config | None = None) -> Self:
        """`loaded` is the config that the tools were loaded from, where it names copies of their files."""
        loaded, known = loaded or config, recorded.known_data if (recorded := read_record(run)) else {}
        options = {name: value for name, value in config.engine.options.items() if name not in SIZING_OPTIONS}
        engine = loaded.engine.kind.rpartition(":")[0]
        contents = {
            "model.files": files_digest(file for each in _OTHER_MODEL_FILES for file in Path(config.model).glob(each)),
            "engine.options": _canonical(filled(options, "engine.options")),
            "engine.code": files_digest(source_files(engine)) if engine else "",
        }
        known_data: dict[str, str] = {}
        for key, tool in tools.items():
            entry, data = loaded.tools[key], []
            values = filled(free_form(entry), f"tools.{key}")
            # A built-in tool's version names its data, and a tool with side effects may change its own.
            if tool.read_only and (entry.version or not is_built_in(key, entry)):
                for path in tool.paths:
                    digest, large = data_digest(Path(path), Path(run.path), known)
                    data.append(digest)
                    known_data |= large
            code = command_files(values["command"]) if entry.mcp else _code_of(key, entry)
            parts = {"options": _canonical(values), "code": files_digest(code), "data": " ".join(data)}
            contents |= {f"tools.{key}.{part}": content for part, content in parts.items()}
        paths = {key: [str(path) for path in tool.paths] for key, tool in tools.items()}
        return cls(config, record_of(config, tools, 0).tools, paths, contents, known_data)

    def check(self, run: Location) -> RunRecord | None:
        """Refuses a folder that was begun with another fingerprint. Returns its record, if it has one."""
        if recorded := read_record(run):
            refuse_changes(run, self.differences(recorded))
        return recorded

    def resumed_plan(self, run: Location) -> Plan | None:
        """As `check`, and compares the input too."""
        return freeze_plan(self.config, run) if self.check(run) else None

    def freeze(self, run: Location, shards: int, skipped_files: Iterable[SkippedFiles] = ()) -> None:
        recorded = self.check(run)
        record = recorded or RunRecord(
            stored_settings(self.config),
            self.tools,
            shards,
            salt=secrets.token_hex(16),
            skipped_files=list(skipped_files),
        )
        check_method(run, record.method_version)
        digests = {name: _slow_digest(content, record.salt) for name, content in self.contents.items()}
        if (record := replace(record, digests=digests, known_data=self.known_data)) != recorded:
            write_record(run, record)

    def differences(self, recorded: RunRecord) -> Iterator[str]:
        # The plan checks the input, by its files and not by how they were named.
        old, new = ({**each, "input": None} for each in (recorded.config, stored_settings(self.config)))
        yield from changed_settings(self.config, old, new)
        if recorded.method_version != METHOD_VERSION:
            return  # `check_method` lets such a run gain no shard, so only its settings matter
        before = {tool.key: asdict(tool) for tool in recorded.tools}
        for tool in (tool for tool in self.tools if tool.key in before):
            now = json.loads(json.dumps(asdict(tool)))
            for change in changed_settings(None, before[tool.key], now, ("tools", tool.key)):
                yield change + self._reads(tool.key) * change.startswith(f"tools.{tool.key}.version")
        for name, content in self.contents.items():
            owner, _, part = name.rpartition(".")
            key = owner.removeprefix("tools.")
            section = self.config.engine if owner == "engine" else self.config.tools.get(key) if key != owner else None
            if name not in recorded.digests or (section and section.same_results):
                continue
            if recorded.digests[name] != _slow_digest(content, recorded.salt):
                yield (
                    f"the {part} of {owner}{self._reads(key) * (part == 'data')} changed "
                    f"(if its results are the same, add --set {owner}.same_results=true)"
                    if section
                    else f"the tokenizer or chat template of the model {self.config.model} changed"
                )

    def _reads(self, key: str) -> str:
        return f" (it reads {', '.join(paths)})" if (paths := self.paths.get(key)) else ""


def refuse_changes(folder: Location, changes: Iterable[str]) -> None:
    if found := list(changes):
        raise UserError(
            f"{folder} was begun with other settings: {'; '.join(found[:3])}. "
            "Put them back to resume it, or give --out a new folder"
        )


def check_method(run: Location, version: int) -> None:
    """Before a run gains a shard."""
    if version != METHOD_VERSION:
        release = "toolformer-ray 0.3.0 or earlier" if version == 1 else "another release of toolformer-ray"
        raise UserError(
            f"{run} was begun by {release}, whose results differ from this release's, and it is not finished; "
            "finish it with that release, or give --out a new folder"
        )


def allow_repair(run: Location, owners: Collection[str]) -> None:
    """Lets the code, options and data of these, such as `tools.KEY`, change once: the user is told to fix them."""
    if recorded := read_record(run):
        digests = {name: each for name, each in recorded.digests.items() if name.rpartition(".")[0] not in owners}
        if digests != recorded.digests:
            write_record(run, replace(recorded, digests=digests))


def as_recorded(config: Config, recorded: RunRecord | None) -> Config:
    """What the user left open stays as the first run settled it: the model may have a new revision by now."""
    if recorded is None or (first := config_from_json(recorded.config)).model != config.model:
        return config
    settled = {
        name: getattr(first.engine, name) for name in ("kind", "dtype") if getattr(config.engine, name) == "auto"
    }
    if ":" in settled.get("kind", ""):  # a run folder never gets to name code that we run
        del settled["kind"]
    return replace(config, revision=config.revision or first.revision, engine=replace(config.engine, **settled))


def record_of(config: Config, tools: Mapping[str, Tool], shards: int) -> RunRecord:
    """A tool may build its version from its options, to which a folder has no right."""
    records = [
        replace(tool_record(key, tool), version=blanked(tool.version, private_values(key, config.tools[key])))
        for key, tool in tools.items()
    ]
    return RunRecord(stored_settings(config), records, shards)


def _code_of(key: str, entry: ToolConfig) -> set[Path]:
    """The method's version stands for the code of a built-in tool."""
    if entry.source:
        return source_files(entry.source.rpartition(":")[0])
    points = () if is_built_in(key, entry) else entry_points(group=ENTRY_POINT_GROUP, name=key)
    return {file for point in points for file in source_files(point.module)}


def _canonical(value: Any) -> str:
    """The same text for the same data, in whatever order its keys were written. Empty for no options."""
    if isinstance(value, Mapping):
        return ",".join(sorted(f"{key!r}:({_canonical(each)})" for key, each in value.items()))
    if isinstance(value, set | frozenset):
        return f"{{{','.join(sorted(map(_canonical, value)))}}}"
    return f"[{','.join(map(_canonical, value))}]" if isinstance(value, list | tuple) else repr(value)


@cache
def _slow_digest(content: str, salt: str) -> str:
    """Salted and slow, since a password in it could otherwise be guessed."""
    return content and hashlib.scrypt(content.encode(), salt=salt.encode(), n=1 << 14, r=8, p=1, dklen=16).hex()
