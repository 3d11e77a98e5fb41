"""A blocking connection to an MCP server, over stdio or streamable HTTP. Nothing that leaves it holds a secret."""

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import INVALID_PARAMS

from toolformer_ray.config.tools import McpConfig
from toolformer_ray.errors import SetupError, quote, unwrapped
from toolformer_ray.toolbox.outcome import Miss
from toolformer_ray.toolbox.running import Declined
from toolformer_ray.util.redact import is_secret_name

MIN_SECRET_CHARS = 6  # a shorter value is a switch such as DEBUG=1, and hiding it would garble results
KEY_CHARS = 16  # a run of this many is taken for a key, whatever its name
_ABOUT_THE_INPUT = {INVALID_PARAMS: Miss.INVALID_ARGUMENTS, -32002: Miss.NO_RESULT}  # the second is "not found"


class Connection:
    """Connects on first use, and again after the transport fails: that replaces a server that hangs or is dead."""

    def __init__(self, config: McpConfig) -> None:
        self._config = config
        if missing := [name for name in config.variables if not os.environ.get(name, "").strip()]:
            raise SetupError(f"the MCP tool {config.tool} needs the environment variable {missing[0]}; export it")
        self._values = {name: os.environ[name].strip() for name in config.variables}
        self._values_by_length, self._secrets = _hidden_values(config, self._values)
        self._stack = ExitStack()
        self._session: tuple[BlockingPortal, Client] | None = None
        for library in ("mcp", "httpx2", "httpcore2"):  # they log URLs and whatever the server says
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)

    def request[T](self, send: Callable[[Client], Awaitable[T]]) -> T:
        async def bounded(client: Client) -> T:
            with anyio.fail_after(self._config.timeout):
                return await send(client)

        try:
            if self._session is None:
                portal = self._stack.enter_context(start_blocking_portal())
                self._session = portal, self._stack.enter_context(portal.wrap_async_context_manager(self._connect()))
            portal, client = self._session
            return portal.call(bounded, client)
        except Exception as error:
            cause = self._explain(unwrapped(error))
            answer = error.error if type(error) is MCPError and self._session else None
        # These are unchained, since the cause may quote a secret.
        if answer and answer.code in _ABOUT_THE_INPUT:
            raise Declined(self.redact(answer.message), _ABOUT_THE_INPUT[answer.code])
        if not (answer and self._config.command):  # over HTTP, a lost session looks like any other error
            self.close()
        raise SetupError(f"the MCP server of {self._config.tool} {cause}")

    def redact(self, text: str, *, error: bool = True) -> str:
        """An error loses every value. A result is training text, so it keeps a plain one such as `SITE=Lisbon`."""
        for secret in self._values_by_length if error else self._secrets:
            text = text.replace(secret, "***")
        return text

    def close(self) -> None:
        self._session = None
        with suppress(Exception):  # a broken transport reports its failure once more
            self._stack.close()

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        config = self._config
        async with AsyncExitStack() as stack:
            if config.command:
                program, *arguments = config.command
                env = {name: os.environ[name] for name in config.env}
                quiet = stack.enter_context(open(os.devnull, "w"))  # noqa: SIM115  (a server may print its secrets)
                transport = stdio_client(StdioServerParameters(command=program, args=arguments, env=env), quiet)
            else:
                headers = {header: self._values[name] for header, name in config.header_env.items()}
                if config.token_env:
                    headers["Authorization"] = f"Bearer {self._values[config.token_env]}"
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=config.timeout + 1))
                transport = streamable_http_client(config.url or self._values[config.url_env or ""], http_client=http)
            client = Client(transport, read_timeout_seconds=config.timeout, validate_tool_results=False)
            yield await stack.enter_async_context(client)

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError) or "timed out" in str(error).lower():
            return f"gave no answer in {self._config.timeout:g} s; check the server, or raise mcp.timeout"
        remedy = "run its command by hand to see what it prints" if self._config.command else "check its URL and token"
        said = quote(self.redact(str(error)))  # in this order, as `quote` could cut a value in two
        return f"failed ({type(error).__name__}: {said}); {remedy}"


def _hidden_values(config: McpConfig, values: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Every value and part of one, and those of them that are credentials. The longest come first."""
    sent = {config.token_env, *config.header_env.values()}
    parts = [
        (part, name in sent or is_secret_name(name))
        for name, value in values.items()
        for part in (value, *value.split())
    ]
    if config.url_env:
        url = urlsplit(values[config.url_env])
        parts += [(url.password or "", True), *((part, False) for part in url.path.split("/"))]
        parts += [(value, is_secret_name(name)) for name, value in parse_qsl(url.query)]
    parts = sorted((each for each in parts if len(each[0]) >= MIN_SECRET_CHARS), key=lambda each: -len(each[0]))
    secrets = [part for part, named in parts if named or (len(part) >= KEY_CHARS and " " not in part)]
    return [part for part, _ in parts], secrets
