"""One named tool of an MCP server, as a `Tool`."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from toolformer_ray.config.tools import McpConfig
from toolformer_ray.errors import RunError, SetupError, UserError, nearest, quote
from toolformer_ray.toolbox.running import Declined
from toolformer_ray.toolbox.toolspec import Arguments, KnownAnswer, Tool


def mcp_tool(key: str, config: McpConfig) -> Tool:
    """Connects once, to read the tool's description and schema."""
    _check(key, config)
    with closing(_Server(config)) as server:
        listed = server.describe(key)
    return Tool(
        name=config.name or "".join(part[:1].upper() + part[1:] for part in re.split(r"[\W_]+", config.tool)),
        description=config.description or (listed.description or "").strip().partition("\n\n")[0],
        parameters=listed.input_schema,
        demonstrations=(),
        open=lambda: _open(key, config),
        known_answer=None if config.known_input is None else KnownAnswer(config.known_input, config.known_result),
        remote=not config.command,
        read_only=_is_read_only(listed),
    )


class _Server:
    def __init__(self, config: McpConfig) -> None:
        from toolformer_ray.toolbox.mcp.connection import Connection

        self._config = config
        self._connection = Connection(config)

    def describe(self, key: str) -> Any:
        """The tool's entry in the server's list, if the job may call it."""
        try:
            name, listed = self._config.tool, self._connection.request(_list_tools)
        except Declined as error:
            raise SetupError(f"the MCP server of {self._config.tool} does not list its tools: {quote(error)}") from None
        if name not in listed:
            raise UserError(f"the MCP server has no tool {name!r}; its nearest is {nearest(name, listed)!r}")
        if not (_is_read_only(listed[name]) or self._config.allow_side_effects):
            raise UserError(
                f"the MCP server does not mark {name} read-only, and a run may send it millions of calls that a "
                f"model wrote. If that can do no harm, set tools.{key}.mcp.allow_side_effects to true"
            )
        return listed[name]

    def __call__(self, batch: Sequence[Arguments]) -> list[str | None]:
        return [self._call(arguments) for arguments in batch]

    def close(self) -> None:
        self._connection.close()

    def _call(self, arguments: Arguments) -> str | None:
        result = self._connection.request(lambda client: client.call_tool(self._config.tool, dict(arguments)))
        text = " ".join(filter(None, map(_text_of, result.content)))
        # The SDK's servers send a function's None as no content and {"result": null}.
        if not text and result.structured_content not in (None, {}, {"result": None}, {"result": []}, {"result": ""}):
            text = json.dumps(result.structured_content, ensure_ascii=False)
        text = text or " ".join(str(block.uri) for block in result.content if block.type == "resource_link")
        text = self._connection.redact(text, error=bool(result.is_error))
        if result.is_error:
            raise Declined(text or "the MCP server reported an error")
        if not text and (kinds := [block.type for block in result.content if _text_of(block) is None]):
            raise RunError(f"the result is {kinds[0]} content with no text; use a tool that answers in text")
        return text or None


def _text_of(block: Any) -> str | None:
    """None for an image, a sound, a link or a binary file."""
    content = block.resource if block.type == "resource" else block
    if hasattr(content, "blob"):
        with suppress(ValueError):
            text = base64.b64decode(content.blob).decode("utf-8-sig")
            return None if "\0" in text else text
    return getattr(content, "text", None)


def _open(key: str, config: McpConfig) -> _Server:
    server = _Server(config)
    try:
        server.describe(key)  # an actor's node may reach another server than the driver's did
    except UserError:
        server.close()
        raise
    return server


async def _list_tools(client: Any) -> dict[str, Any]:
    tools, cursor = {}, None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools.update({tool.name: tool for tool in page.tools})
        if not (cursor := page.next_cursor):
            return tools


def _is_read_only(listed: Any) -> bool:
    return bool(listed.annotations and listed.annotations.read_only_hint)


def _check(key: str, config: McpConfig) -> None:
    where = f"tools.{key}.mcp"
    if find_spec("mcp") is None:
        raise SetupError("mcp is not installed; run: pip install 'toolformer-ray[mcp]'")
    if sum(map(bool, (config.command, config.url, config.url_env))) != 1:
        raise UserError(f"{where} needs exactly one of command, url and url_env")
    if (config.token_env or config.header_env) if config.command else config.env:
        raise UserError(f"in {where}, env goes with a command, and token_env and header_env with a URL; remove one")
    # The config is saved in the run folder, so these two messages must stop a secret without repeating it.
    url = urlsplit(config.url or "")
    if url.query or "@" in url.netloc:
        raise UserError(f"{where}.url has a query or a password, which would be saved with the run; use url_env")
    if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name) for name in config.variables):
        raise UserError(f"{where} takes the names of environment variables, such as API_TOKEN, and never their values")
