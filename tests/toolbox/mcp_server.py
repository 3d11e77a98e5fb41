"""An MCP server that lists one tool a page. With a socket's descriptor as its argument it serves HTTP, else stdio."""

import os
import socket
import sys

import anyio
import mcp_types as types
import uvicorn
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
    print(f"key {secret}", file=sys.stderr)
    texts = {
        "Vienna": "Danube",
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
