"""Serves the tools with the official SDK, which keeps everything but the protocol off stdout."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from clustertop import __version__
from clustertop.answers.gathering import Gatherer
from clustertop.mcp.quoting import NOTICE, quoted
from clustertop.mcp.tools import Tool, tools
from clustertop.model import ClustertopError
from clustertop.text import one_line, suggestion
from clustertop.transport.deadline import in_background, outcome

log = logging.getLogger(__name__)

INSTRUCTIONS = (
    "clustertop tells what is free on the user's compute clusters, who holds the rest, where a job can start (fit), "
    "why one waits (why) and when it will start (when). It only reads. A ? is unknown and never zero, and a cluster "
    f"that is down is unknown and never empty. {NOTICE}"
)
_READ_ONLY = types.ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True)


def make_server(gatherer: Gatherer) -> Server[Any]:
    offered = tools()
    turns = {name: asyncio.Lock() for name in offered}

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in offered.values()])

    async def answer_in_turn(tool: Tool, arguments: Mapping[str, object]) -> types.CallToolResult:
        async with turns[tool.name]:  # A slow tool holds up only itself, and threads cannot pile up.
            return await asyncio.wrap_future(in_background(partial(_result, tool, arguments, gatherer)))

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if (tool := offered.get(params.name)) is None:
            message = f"there is no tool {one_line(params.name, 60)!r}; {suggestion(params.name, offered)}"
            raise MCPError(types.INVALID_PARAMS, message)
        # A thread cannot be stopped, so a call that is cancelled keeps its turn until it has ended.
        return await asyncio.shield(answer_in_turn(tool, params.arguments or {}))

    return Server(
        "clustertop", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve(gatherer: Gatherer) -> None:
    """Returns when the client closes stdin."""

    async def run() -> None:
        server = make_server(gatherer)
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    # The SDK reads stdin on a thread that cannot be interrupted, and that the main thread would wait for at a signal.
    outcome(in_background(lambda: asyncio.run(run())))


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.declared.title,
        description=tool.declared.about,
        input_schema=tool.input_schema,
        annotations=_READ_ONLY,
    )


def _result(tool: Tool, arguments: Mapping[str, object], gatherer: Gatherer) -> types.CallToolResult:
    try:
        texts, is_error = tool.answer(arguments, gatherer), False
    except ClustertopError as error:  # Its advice may quote a cluster's names.
        texts, is_error = [f"{NOTICE}\n{quoted(f'error: {error}')}"], True
    except Exception as error:
        log.debug("the tool %s failed", tool.name, exc_info=error)
        texts, is_error = [f"clustertop failed ({type(error).__name__}); please report it, with --debug's output"], True
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=text) for text in texts]
    return types.CallToolResult(content=content, is_error=is_error)
