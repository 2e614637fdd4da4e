"""What happens at start: the config, the data folder, the port, and every way in which they can be wrong."""

import asyncio
import contextlib
import json
import resource
import socket
import sqlite3
import subprocess
import sys

import httpx
import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import InternalServerError

from tests.support.hosts import Host, running, towpath_host
from tests.support.protocol import PROJECT, plan, start, until
from towpath_server import StartupError, backup, load_project, running_server

pytestmark = pytest.mark.embedded
GRAPH = """
import os
from langgraph.graph import StateGraph
graph = StateGraph(dict).add_node("say", lambda state: {"said": %s}).set_entry_point("say")
"""


def project_in(folder, source=GRAPH % "1", **config):
    (folder / "my_graph.py").write_text(source)
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {"g": "./my_graph.py:graph"}, **config}))
    return folder / "langgraph.json"


def refusal(config, data_dir, port=0):
    """The one line with which the server refuses to start."""
    command = [sys.executable, "-m", "towpath_server", "--config", config, "--data-dir", data_dir, "--port", str(port)]
    server = Host(command, port=port, folder=config.parent)
    server.log_path.unlink(missing_ok=True)
    with running(server, wait=False):
        assert (server.process.wait(180), server.log.count("\n")) == (1, 1), server.log
    return server.log


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        ('{"graphs": ', "not valid JSON.*line 1"),
        ("[]", "JSON object"),
        ("{}", "graphs: Field required"),
        ('{"graphs": {"g": "a:b"}, "auth": {}}', "auth.path"),
    ],
)
def test_a_broken_config_names_its_fault(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "langgraph.json").write_text(content)
    with pytest.raises(StartupError, match=cause):
        load_project(tmp_path / "langgraph.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load(tmp_path, encoding):
    config = {"graphs": {"g": ".\\src\\g.py:graph"}, "env": ".\\.env"}
    (tmp_path / "langgraph.json").write_text(json.dumps(config, indent=2), encoding, newline="\r\n")
    (tmp_path / ".env").write_text("FIRST=é\nSECOND=2\n", encoding, newline="\r\n")
    project = load_project(tmp_path / "langgraph.json")
    assert project.environment() == {"FIRST": "é", "SECOND": "2"}
    assert project.anchored(project.graphs["g"].path) == f"{tmp_path.resolve() / 'src' / 'g.py'}:graph"


def test_importing_the_package_loads_no_graph_library():
    check = "import sys, towpath_server; sys.exit(any(name.startswith(('lang', 'uvicorn')) for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_graph_or_an_auth_module_that_fails_to_import_stops_the_start(tmp_path):
    assert "graph 'g' from ./my_graph.py:graph: KeyError: 'x'" in refusal(project_in(tmp_path, "{}['x']"), tmp_path)
    (tmp_path / "rules.py").write_text("import no_such_module")
    assert "the auth object" in refusal(project_in(tmp_path, auth={"path": "./rules.py:auth"}), tmp_path)


def test_a_data_folder_that_another_project_used_is_pointed_out(tmp_path):
    logs = []
    for config in (PROJECT / "small.json", project_in(tmp_path)):
        with towpath_host(config, data_dir=tmp_path / "data") as host:
            logs.append(host.log)
    assert "last used by" not in logs[0]
    assert f"last used by {PROJECT / 'small.json'}" in logs[1]


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal(project_in(tmp_path), tmp_path, port)


def test_a_newer_store_is_refused_untouched(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "towpath.db")) as connection:
        connection.executescript("CREATE TABLE migrations (version INTEGER); INSERT INTO migrations VALUES (999)")
    before = (tmp_path / "towpath.db").read_bytes()
    assert "newer release" in refusal(project_in(tmp_path), tmp_path)
    assert (tmp_path / "towpath.db").read_bytes() == before


async def test_a_folder_has_one_server_and_a_live_backup_resumes_its_runs(tmp_path, control):
    with towpath_host(PROJECT / "small.json") as host:
        async with get_client(url=host.url, api_key=None) as client:
            run = await start(client, "delta", control.plan("a", "gate:b"))
            await control.reached("gate:b")
        assert running_server(host.data_dir) == host.url
        assert f"Another server at {host.url}" in refusal(project_in(tmp_path), host.data_dir)
        backup(host.data_dir, tmp_path / "copy")
        with pytest.raises(StartupError, match="already holds"):
            backup(host.data_dir, tmp_path / "copy")
        host.kill()
        assert running_server(host.data_dir) is None

    control.open("b")
    with towpath_host(PROJECT / "small.json", data_dir=tmp_path / "copy") as host:
        async with get_client(url=host.url, api_key=None) as client:
            assert (await client.runs.join(*run))["log"] == ["a", "b"]
    assert control.journal.count("a") == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to cap another process's files")
async def test_a_full_disk_gives_an_error_and_work_goes_on_once_there_is_room(control):
    with towpath_host(PROJECT / "small.json") as host:
        async with get_client(url=host.url, api_key=None) as client:
            run = await start(client, "plain", control.plan("gate:a", "b"))
            await control.reached("gate:a")
            resource.prlimit(host.pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
            control.open("a")
            with pytest.raises(InternalServerError, match="free space") as refused:
                await client.runs.create(None, "plain", input=plan("lost"))
            assert (refused.value.status_code, refused.value.response.headers["retry-after"]) == (503, "2")
            assert (await client.http.client.get("/ready")).status_code == 503
            await until(lambda: "Waiting for the database" in host.log)

            resource.prlimit(host.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert (await client.runs.join(*run))["log"] == ["a", "b"]
        assert control.journal == ["gate:a", "b"]
        with contextlib.closing(sqlite3.connect(host.data_dir / "towpath.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_reload_serves_changed_code_with_the_projects_paths_and_variables(tmp_path):
    (tmp_path / "libs").mkdir()
    (tmp_path / "libs" / "wording.py").write_text("WORD = 'old'")
    source = "import wording" + GRAPH % "wording.WORD + os.environ['MARK']"
    config = project_in(
        tmp_path, source, dependencies=["./libs"], env=".env", ui={"a": "b"}, http={"mount_prefix": "/x"}
    )

    async def says(word):
        with contextlib.suppress(httpx.TransportError):
            async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
                return (await http.post(f"{host.url}/runs/wait", json={"assistant_id": "g", "input": {}})).json() == {
                    "said": word
                }
        await asyncio.sleep(0.2)
        return False

    (tmp_path / ".env").write_text("MARK=!")
    with towpath_host(config, args=["--reload"], env={"MARK": "!"}) as host:  # as the command sets it from ./.env
        assert await says("old!")
        assert "not supported, and ignored: ui, http.mount_prefix" in host.log
        (tmp_path / "libs" / "wording.py").write_text("WORD = 'newer'")
        (tmp_path / ".env").write_text("MARK=?")
        await until(lambda: says("newer?"), 180)
        assert host.terminate() == 0
        assert running_server(host.data_dir) is None
