"""An MCP server that lists one tool a page. With a socket's descriptor as its argument it serves HTTP, else stdio."""

import os
import socket
import sys
import threading

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    types.Tool(name="book_hotel", description="Books a room.", input_schema=SCHEMA),
    types.Tool(name="other", description="Fills a page.", input_schema=SCHEMA),
    types.Tool(
        name="get_river",
        description="The river of a city.",
        input_schema=SCHEMA,
        annotations=types.ToolAnnotations(read_only_hint=True),
    ),
]
CONTENT = {
    "embedded": types.EmbeddedResource(resource=types.TextResourceContents(uri="rivers://1", text="Elbe")),
    "blob": types.EmbeddedResource(resource=types.BlobResourceContents(uri="rivers://2", blob="T2Rlcg==")),
    "link": types.ResourceLink(name="Po", uri="rivers://po"),
    "image": types.ImageContent(data="AAAA", mime_type="image/png"),
}
down = threading.Event()


async def list_tools(context, params):
    page = int(params.cursor or 0) if params else 0
    return types.ListToolsResult(tools=[TOOLS[page]], next_cursor=str(page + 1) if page + 1 < len(TOOLS) else None)


async def call_tool(context, params):
    city = params.arguments["city"]
    secret = context.request.headers["authorization"] if context.request else os.environ.get("RIVER_KEY")
    if city == "hang":
        await anyio.sleep(600)
    if city == "crash":
        os._exit(1)
    if city == "strict":
        raise MCPError(types.INVALID_PARAMS, f"no such city for {secret}")
    if city == "internal":
        raise MCPError(types.INTERNAL_ERROR, "the database is locked")
    if city == "outage":
        down.set()
    if down.is_set():
        return types.CallToolResult(content=[types.TextContent(type="text", text="no database")], is_error=True)
    if city in CONTENT:
        return types.CallToolResult(content=[CONTENT[city]])
    print(f"key {secret}", file=sys.stderr)
    texts = {
        "Vienna": "Danube",
        "process": str(os.getpid()),
        "error": f"quota of {secret} is spent",
        "echo": f"you are {secret}",
        "unlisted": os.environ.get("UNLISTED", "unset"),
    }
    content = [types.TextContent(type="text", text=texts[city])] if city in texts else []
    return types.CallToolResult(content=content, is_error=city == "error")


async def serve_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    server = Server("rivers", on_list_tools=list_tools, on_call_tool=call_tool)
    if sys.argv[1:]:
        listening = socket.socket(fileno=int(sys.argv[1]))
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listening])
    else:
        anyio.run(serve_stdio, server)
