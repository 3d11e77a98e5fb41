"""Where a tool comes from, and the settings that override its own."""

from dataclasses import dataclass, field
from typing import Any, Literal

from toolformer_ray.config.cluster import PoolConfig
from toolformer_ray.config.section import FREE, Count, Positive, Section, Share


@dataclass(frozen=True)
class McpConfig(Section):
    """One tool of an MCP server."""

    tool: str  # on the server; no other is ever called
    command: tuple[str, ...] = ()  # over stdio: the program and its arguments
    env: tuple[str, ...] = ()  # the environment variables that the program inherits
    url: str | None = None  # over streamable HTTP
    url_env: str | None = None  # the variable that holds the URL, where that is itself a secret
    token_env: str | None = None  # the variable that holds a bearer token
    header_env: dict[str, str] = field(default_factory=dict)  # from a header to the variable that holds its value
    allow_side_effects: bool = False  # consent to call a tool that the server does not mark read-only
    name: str | None = None  # in calls; by default `tool` in CamelCase
    description: str | None = None  # by default the server's
    known_input: str | None = None  # of the known-answer call
    known_result: str | None = None
    timeout: Positive = field(default=30.0, metadata=FREE)  # seconds, to connect and for each call

    @property
    def variables(self) -> list[str]:
        """The environment variables that the tool needs wherever it is loaded."""
        return [*self.env, *self.header_env.values(), *filter(None, (self.token_env, self.url_env))]


@dataclass(frozen=True)
class ToolConfig(Section):
    source: str | None = None  # module:name or path.py:name; by default the entry point with this tool's key
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments of the tool's factory
    mcp: McpConfig | None = None  # in place of a source
    public: tuple[str, ...] = field(default=(), metadata=FREE)  # options, `command` or `url` that a folder may show
    demonstrations: tuple[str, ...] = ()  # in place of the tool's own
    version: str | None = None  # in place of the tool's own
    remote: bool | None = None  # by default as the tool says, or whether its MCP server is behind a URL
    same_results: bool = field(default=False, metadata=FREE)  # resume although its code, data or options changed

    # These override `toolspec.Settings`.
    sampling_threshold: Share | None = None
    positions: Count | None = None
    samples: Count | None = None
    threshold: float | None = None
    floor: float | None = None
    max_call_tokens: Count | None = None
    min_odds: float | None = None
    max_window_calls: Count | None = None
    proposers: tuple[Literal["own", "given", "values", "query", "model"], ...] | None = None

    target: Count | None = None  # stop spending on the tool once this many of its calls pass
    cap: Count | None = field(default=None, metadata=FREE)  # the most calls of the tool in C*
    pool: PoolConfig = field(default_factory=PoolConfig, metadata=FREE)
