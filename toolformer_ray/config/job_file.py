"""A job file with settings on top, to a checked `Config`, and back to plain data."""

import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from toolformer_ray.config import Config
from toolformer_ray.config.free_form import hide_private_values
from toolformer_ray.errors import UserError, nearest, quote
from toolformer_ray.util.redact import without_secrets

_ADAPTER = TypeAdapter(Config)


SHORT_NAMES = {
    "engine": "engine.kind",
    "workers": "cluster.workers",
    "address": "cluster.address",
    "limit": "corpus.limit",
    "shard_docs": "corpus.shard_docs",
    "text_column": "corpus.text_column",
    "id_column": "corpus.id_column",
    "url_column": "corpus.url_column",
    "date_column": "corpus.date_column",
    "keep_columns": "corpus.keep_columns",
    "calls_column": "corpus.calls_column",
    "top_k": "decoding.top_k",
    "max_calls": "decoding.max_calls",
    "max_tokens": "decoding.max_tokens",
    "samples": "chains.samples",
    "max_steps": "chains.max_steps",
    "dialect": "chains.dialect",
    "answer_column": "chains.answer_column",
    "trace_column": "chains.trace_column",
}
"""The flags, and keyword arguments, that stand for a nested setting."""


def load_config(
    file: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """`settings` has dotted keys or short names. A list of `tools` selects them.

    A None leaves the file's value, as a flag that was not given does; under a dotted key, it restores the default.
    `defaults` are a command's own, for the top-level keys that the file lacks.
    """
    data = _expand(defaults or {}) | (_expand(_read_job_file(Path(file))) if file else {})
    given = {key: value for key, value in (settings or {}).items() if value is not None or "." in key}
    of_tools = {key: given.pop(key) for key in list(given) if key.startswith("tools.")}
    for key, value in given.items():
        if key == "tools":
            value = _expand({key: value})[key]
            data[key] = {name: data.get(key, {}).get(name, {}) for name in value}
        _merge(data, key if isinstance(value, Mapping) else SHORT_NAMES.get(key, key), value)
    data.setdefault("tools", {name: {} for name in _default_tools(data)})
    for key, value in of_tools.items():
        _merge(data, key, value)
    config = config_from_json(data)
    hide_private_values(config)
    return config


def load_job(file: str | os.PathLike[str] | None, settings: Mapping[str, Any]) -> Config:
    """As `load_config`, for a job that makes a run. Another command's flag is refused."""
    sections = {key: SHORT_NAMES.get(key, "").partition(".")[0] for key, value in settings.items() if value is not None}
    others = {key: section for key, section in sections.items() if section in ("chains", "decoding")}
    written = _read_job_file(Path(file)) if file else {}
    config = load_config(None, {key: value for key, value in settings.items() if key not in others}, deepcopy(written))
    if config.chains and config.corpus.calls_column:
        raise UserError("`calls_column` is a setting of `annotate`; `chains` filters given traces with --trace-column")
    for key, section in others.items():
        if section == "decoding":
            raise UserError(
                f"`{key}` is a setting of `generate` and `evaluate`, and this job would ignore it; remove it"
            )
        if config.chains is None:
            raise UserError(
                f"`{key}` is a setting of `chains`, and this job annotates text; remove it, or use `chains`, "
                "or give the job a `chains` section"
            )
    return load_config(None, settings, written) if others else config


def _default_tools(data: Mapping[str, Any]) -> Iterable[str]:
    if "chains" not in data:
        return Config().tools
    return ("search", "lookup") if data.get("index") else ("calculator",)


def config_from_json(data: Mapping[str, Any]) -> Config:
    try:
        return _ADAPTER.validate_python(_expand(data))
    except ValidationError as error:
        raise UserError("; ".join(_explain(each) for each in error.errors())) from None


def config_to_json(config: Config) -> dict[str, Any]:
    return _ADAPTER.dump_python(config, mode="json", fallback=repr)


class _JobLoader(yaml.SafeLoader):
    """YAML's own rules would drop the first of two equal keys without a word."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value != "<<" and key.value in keys[:number]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}; join the two")
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        """Two sections turn something on by being there, so left bare they are empty and not null."""
        data, top = super().construct_document(node), _entries(node)
        if getattr(top.get("chains"), "value", None) == "":
            data["chains"] = {}
        if getattr(_entries(top.get("finetune")).get("lora"), "value", None) == "":
            data["finetune"]["lora"] = {}
        return data


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {key.value: value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _read_job_file(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _JobLoader) or {}
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"line {line} of the job file {path} is not valid YAML; check its indentation and brackets, and put in "
            'quotes a value that holds punctuation, such as "${NAME}"'
        ) from None
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"cannot read the job file {path}: {quote(error)}") from None
    if not isinstance(data, dict):
        raise UserError(f"the job file {path} must hold `key: value` lines, such as `model: NAME`")
    return data


def _expand(short: Mapping[str, Any]) -> dict[str, Any]:
    """Spells out the short forms: one input, a list of tools, an engine's name, a section left empty."""
    data = {key: value for key, value in short.items() if value is not None}
    if isinstance(data.get("input"), str):
        data["input"] = [data["input"]]
    if isinstance(data.get("engine"), str):
        data["engine"] = {"kind": data["engine"]}
    if isinstance(data.get("tools"), str):
        data["tools"] = [name.strip() for name in data["tools"].split(",")]
    if isinstance(data.get("tools"), list | tuple):
        if not all(isinstance(name, str) for name in data["tools"]):
            raise UserError("`tools` is a list of names, or a mapping from names to settings: remove the dashes")
        data["tools"] = dict.fromkeys(data["tools"])
    if isinstance(data.get("tools"), Mapping):
        data["tools"] = {name: settings or {} for name, settings in data["tools"].items()}
    elif "tools" in data:
        raise UserError(f"`tools` is {data['tools']!r}; give a list of names, or a mapping from names to settings")
    return data


def _merge(data: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(data.get(parent), dict):
            if value is None:  # making the section would turn it on
                return
            data[parent] = {}
        data = data[parent]
    if value is None:
        data.pop(last, None)
    elif isinstance(value, Mapping):
        section = data.get(last)
        data[last] = _overlay(section if isinstance(section, dict) else {}, value)
    else:
        data[last] = os.fspath(value) if isinstance(value, os.PathLike) else value


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in top.items() if isinstance(value, Mapping) and isinstance(base.get(key), Mapping)}
    return {**base, **top, **{key: _overlay(base[key], top[key]) for key in nested}}


def _explain(error: Mapping[str, Any]) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"the setting {where} is missing"
    if error["type"] != "unexpected_keyword_argument":
        if {"options", "command", "url"} & set(error["loc"]) or error["loc"][-1:] in (("mcp",), ("engine",)):
            return f"the setting {where} has the wrong form: {error['msg']}"
        shown = without_secrets(error["input"], where.rpartition(".")[2])
        return f"the setting {where} is {shown!r}: {error['msg']}"
    *parents, key = error["loc"]
    siblings = {each.name: ".".join([*parents, each.name]) for each in fields(_section_at(parents))}
    known = siblings if parents else SHORT_NAMES | siblings
    return f"unknown setting {where}; the nearest known one is {known[nearest(str(key), known)]}"


def _section_at(path: Sequence[str]) -> Any:
    section: Any = Config
    for step in path:
        section = typing.get_type_hints(section)[step] if is_dataclass(section) else typing.get_args(section)[-1]
        if type(None) in typing.get_args(section):
            section = typing.get_args(section)[0]
    return section
