"""The server's shortcuts change what a call costs, and not what it does."""

import asyncio

import langsmith
import orjson
import pytest

from tests.support.hosts import free_port
from towpath_server.shortcuts import NodeThreads, traceable_on_demand


async def test_a_hook_gets_a_span_only_while_it_is_traced():
    @traceable_on_demand(name="Mine.awrap_model_call")
    async def hook(request):
        span = langsmith.get_current_run_tree()
        return request, span and span.name

    with langsmith.tracing_context(enabled=False):
        assert await hook(1) == (1, None)
    silent = langsmith.Client(f"http://127.0.0.1:{free_port()}", api_key="unused", auto_batch_tracing=False, info={})
    with langsmith.tracing_context(enabled="local", client=silent):
        assert await hook(2) == (2, "Mine.awrap_model_call")


async def test_json_that_is_read_on_the_loop_gives_its_value_or_its_error():
    loop = asyncio.get_running_loop()
    with NodeThreads(1) as threads:
        assert await loop.run_in_executor(threads, orjson.loads, b"[1]") == [1]
        with pytest.raises(orjson.JSONDecodeError):
            await loop.run_in_executor(threads, orjson.loads, b"[")
