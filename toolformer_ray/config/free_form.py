"""Settings that may hold anything, and so a secret: a tool's options, an MCP command and URL, the engine's options."""

from collections.abc import Collection
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.engine import SIZING_OPTIONS, EngineConfig
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.config.variables import leaves, variables_in
from toolformer_ray.util.plugins import ENTRY_POINT_GROUP
from toolformer_ray.util.redact import hide


def sections(config: Config) -> dict[str | None, ToolConfig | EngineConfig]:
    """Those with free-form settings: each tool by its key, and the engine under None."""
    return dict([*config.tools.items(), (None, config.engine)])


def free_form(section: ToolConfig | EngineConfig) -> dict[str, Any]:
    if isinstance(section, ToolConfig) and section.mcp:
        return {"command": section.mcp.command, "url": section.mcp.url}
    return section.options


def is_built_in(key: str, tool: ToolConfig) -> bool:
    return not (tool.source or tool.mcp) and key in _built_in_keys()


def public_options(key: str | None, section: ToolConfig | EngineConfig) -> Collection[str]:
    if isinstance(section, EngineConfig):
        return (*SIZING_OPTIONS, *section.public)
    return section.options if key and section.options and is_built_in(key, section) else section.public


def private_values(key: str | None, section: ToolConfig | EngineConfig) -> list[str]:
    values, public = free_form(section), public_options(key, section)
    found = leaves([value for name, value in values.items() if name not in public])
    texts = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in found]
    written = [str(each) for each in texts if isinstance(each, str | int | float) and not isinstance(each, bool)]
    return [each for each in written if each != key and not each.startswith("${")] + [*variables_in(values).values()]


def hide_private_values(config: Config) -> None:
    """From this process's messages."""
    for key, section in sections(config).items():
        hide(private_values(key, section))


def job_variables(config: Config) -> dict[str, str]:
    return variables_in([free_form(section) for section in sections(config).values()])


@cache
def _built_in_keys() -> set[str]:
    return {
        point.name for point in entry_points(group=ENTRY_POINT_GROUP) if point.module.startswith("toolformer_tools.")
    }
