import asyncio
import contextlib
import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from langgraph.types import Command

from tests.support.agents import Run, advertised, chat, results
from tests.support.hosts import free_port
from tests.support.jobs import eventually
from tests.support.model import refuse, say, use
from towpath_graphs import create_worker
from towpath_graphs.runtime.errors import RunFailed

SERVER = str(Path(__file__).with_name("mcp_server.py"))


def config(folder, **servers):
    (path := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return path


@contextlib.contextmanager
def http_server(port, folder):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, SERVER, str(port)], cwd=folder) as process:
        try:
            eventually(listening)
            yield
        finally:
            process.kill()


async def test_a_command_gives_tools_that_can_need_approval(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TOWN", "Leeds")
    stock = {"command": sys.executable, "args": [SERVER], "env": {"DEPOT": "${TOWN} ${SHED:-north}"}}
    path = config(tmp_path, stock=stock, off={"command": "absent", "disabled": True})
    graph = create_worker(chat(model), mcp=path, interrupt_on={"stock_order": True})
    assert {"stock_count", "stock_order"} <= set(advertised(graph))

    run, seen = await results(model, graph, [use("stock_count", item="rope"), use("stock_order", item="rope")])
    assert seen == ["7 in Leeds north"]
    assert not (tmp_path / "ordered").exists()
    await run.send(Command(resume={"decisions": [{"type": "approve"}]}))
    assert (tmp_path / "ordered").read_text() == "rope"


async def test_a_server_that_was_down_is_asked_again_and_a_read_only_worker_gets_no_tool_that_writes(model, tmp_path):
    port = free_port()
    path = config(tmp_path, stock={"url": f"http://127.0.0.1:{port}/mcp", "headers": {"x-depot": "York"}})
    calls = use("stock_count", item="rope") + use("stock_count", item="tar") + use("stock_order", item="tar")
    script = model.script(calls, say("Done."))
    run = Run(create_worker(chat(model), mcp=path, read_only=True))
    with pytest.raises(RunFailed, match="The MCP server 'stock' did not list its tools"):
        await run.start(script.marker)
    with http_server(port, tmp_path):
        await run.send(None)

    assert [name for name in script.calls[0].tools if name.startswith("stock")] == ["stock_count"]
    counted, failed, refused = script.calls[-1].tool_results
    assert counted == "7 in York"
    assert "There is no tar." in failed
    assert "no tool named stock_order" in refused
    assert not (tmp_path / "ordered").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "Expecting"),
        ("[]", 'no "mcpServers"'),
        ('{"mcpServers": {"a": {}}}', "'a' needs a command or a url"),
        ('{"servers": {"a": {"url": "x", "type": "ws"}}}', "must be http or sse"),
        ('{"mcpServers": {"a": {"command": "${NO_SUCH_VARIABLE}"}}}', "NO_SUCH_VARIABLE is not set"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "mcp.json").write_text(text)
    with pytest.raises(ValueError, match=f"mcp.json cannot be used: .*{cause}"):
        create_worker(mcp=path)


@pytest.fixture
def kinds(model, tmp_path):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_results_server.py"))]}
    return create_worker(chat(model), mcp=config(tmp_path, kinds=server))


async def test_the_model_gets_all_that_a_tool_returned(model, kinds):
    expected = {
        "link": "Link to a resource: Lease | file:///a.pdf | Signed",
        "data": '{"days": 14}',
        "both": 'Found.\n\n{"days": 14}',
        "same": "14",
        "csv": "Resource file:///a.csv:\na,b",
        "audio": "[About 3 bytes of audio/wav, which cannot be shown to the model.]",
        "other": 'Error: No such kind.\n{"try": "link"}',
    }
    script = model.script(*(use("kinds_get", kind=kind) for kind in expected), say("Done."))
    await Run(kinds).start(script.marker)
    assert script.calls[-1].tool_results == list(expected.values())


async def test_each_run_has_one_session_which_ends_however_the_run_does(model, kinds):
    count, loop = use("kinds_get", kind="count"), asyncio.get_running_loop()
    endings = [say("Done."), refuse(400, "No."), lambda _: loop.call_soon_threadsafe(runs[2].cancel) and count]
    scripts = [model.script(count, count + count, ending) for ending in endings]
    runs = [asyncio.create_task(Run(kinds).start(script.marker)) for script in scripts]
    ended = await asyncio.gather(*runs, return_exceptions=True)
    assert all(map(isinstance, ended, (Run, RunFailed, asyncio.CancelledError)))
    for script in scripts:
        pids, counts = zip(*map(str.split, script.calls[2].tool_results), strict=True)
        assert sorted(counts) == ["1", "2", "3"]
        assert not psutil.pid_exists(int(pids[0]))


async def test_a_server_that_dies_fails_the_run_with_the_cause(model, kinds):
    with pytest.raises(RunFailed, match=r"kinds_get.*Connection closed"):
        await Run(kinds).start(model.script(use("kinds_get", kind="crash")).marker)
