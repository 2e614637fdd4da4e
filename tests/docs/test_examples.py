"""Runs the manual's examples against real servers. Only the model is scripted.

A page's `sh` blocks run in one shell, and then its `python` blocks in one namespace. After a block's language,
`file=PATH` saves it there, `output` says that the shell printed it, and `no-run` leaves it out.
`towpath serve` is sent to the background, on a free port, in place of the page's earlier one. On a page that is
given the shared server, that stands for a plain `towpath serve`. Only the quickstart starts each command afresh.
"""

import ast
import asyncio
import contextlib
import inspect
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import blocks
from tests.docs.preloaded_commands import preloaded_commands
from tests.support.hosts import QUIET, ROOT, towpath_host
from tests.support.jobs import eventually
from tests.support.model import say, scripted_model, use
from tests.support.scripts import grade, is_grader
from towpath import Client
from towpath_server import running_server

pytestmark = pytest.mark.timeout(400)
SHELL = """
set -euo pipefail
curl() { command curl --fail-with-body --noproxy '*' "$@"; }
towpath() {
    [[ $1 == serve ]] || { command "${program[@]}" "$@"; return; }
    [[ $# == 1 && -v TOWPATH_URL ]] && return
    unset TOWPATH_URL
    [[ -z ${server:-} ]] || { kill $server; wait $server; rm "$SERVER_LOG"; }
    "$(type -P towpath)" "$@" --port 0 > "$SERVER_LOG" 2>&1 &
    server=$!
    until grep -qs 'Serving on' "$SERVER_LOG"; do kill -0 $server || { cat "$SERVER_LOG"; exit 1; }; sleep 0.1; done
}
"""
REFERENCE = [
    "agents",
    "api",
    "checks",
    "commands",
    "files",
    "memory",
    "python",
    "schedules",
    "security",
    "stages",
    "usage",
    "tables",
    "webhooks",
]
FILES = ["README.md", "contracts/lease.md", "reports/march.md", "docs/a.md", "../contracts/lease.pdf"]


def answer(call):
    if is_grader(call):
        return grade(call, ("Leaves out no contract that renews", None))
    if (bound := call.body.get("response_format", {}).get("json_schema", {})).get("name") == "row":
        return say(json.dumps(dict.fromkeys(bound["schema"]["properties"])))
    if "send_notice" in call.tools and not call.tool_results:
        return use("send_notice", to="the landlord", text="We are leaving.")
    return say(json.dumps({"renewing": ["lease.md"]}) if "JSON Schema" in call.text else "It renews each March.")


@pytest.fixture(scope="module")
def model():
    with scripted_model() as endpoint:
        endpoint.script(answer).marker = ""
        yield endpoint


@pytest.fixture(scope="module")
def server(model):
    with towpath_host(ROOT / "langgraph.json", env=model.env) as host:
        yield host


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    with preloaded_commands(tmp_path_factory.mktemp("commands") / "socket") as words:
        yield words


@pytest.fixture
def follow(tmp_path, monkeypatch, preloaded):
    """Follow a page in a folder of its own, with no settings or keys from outside."""
    for name in [name for name in os.environ if name.startswith("TOWPATH_") or name.endswith(("_KEY", "_TOKEN"))]:
        monkeypatch.delenv(name)
    for path in FILES:
        write(tmp_path / "work" / path, "The lease renews each March.")
    monkeypatch.chdir(tmp_path / "work")
    own = {"HOME": tmp_path, "XDG_DATA_HOME": tmp_path, "SERVER_LOG": tmp_path / "server.log"}
    own["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(name, program=preloaded, **env):
        for key, value in {**QUIET, **own, **env}.items():
            monkeypatch.setenv(key, str(value))
        wanted = [block for block in blocks(ROOT / "docs" / name) if "no-run" not in block.marks]
        for block in wanted:
            if block.file:
                write(Path(block.file), block.text)
        examples = [block for block in wanted if not block.file and block.language in ("sh", "python")]
        assert examples
        scripts = [each.text for each in examples if each.language == "sh"]
        printed = stack.enter_context(shell([f"program=({shlex.join(program)})\n", *scripts], tmp_path))
        assert [block.text for block in wanted if "output" in block.marks and block.text.strip() not in printed] == []
        if programs := [each.text for each in examples if each.language == "python"]:
            monkeypatch.setenv("TOWPATH_URL", running_server(env["TOWPATH_DATA_DIR"]) or env["TOWPATH_URL"])
            python(programs, name)

    with contextlib.ExitStack() as stack:
        yield run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@contextlib.contextmanager
def shell(scripts, folder):
    """What the scripts printed. A server that they started stays until the end."""
    out, err = folder / "out", folder / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        command = ["bash", "-c", SHELL + "".join(scripts)]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0)
    try:
        assert process.wait() == 0, out.read_text() + err.read_text()
        yield out.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def python(programs, name):
    namespace = {"__name__": "example"}
    for program in programs:
        ran = eval(compile(program, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if inspect.iscoroutine(ran):
            asyncio.run(ran)


@pytest.mark.parametrize("page", REFERENCE)
def test_a_reference_page(follow, server, page):
    follow(
        f"reference/{page}.md",
        TOWPATH_URL=server.url,
        TOWPATH_DATA_DIR="data",
        TOWPATH_WEBHOOK_SECRET=f"whsec_{'a' * 32}",
    )
    with Client(server.url) as client:
        eventually(lambda: not {job.status for job in client.list_jobs().items} & {"queued", "running"})
        assert {job.status for job in client.list_jobs().items} <= {"succeeded"}


def test_the_quickstart(follow):
    follow("quickstart.md", ["towpath"])


def test_serving_a_team(follow, tmp_path):
    follow("how-to/teams.md", TOWPATH_DATA_DIR=tmp_path / "data")


def test_the_guides(follow, server, model, tmp_path):
    follow("how-to/guides.md", TOWPATH_URL=server.url, TOWPATH_DATA_DIR=tmp_path / "data", **model.env)
    assert "budget_exceeded" in (tmp_path / "err").read_text()
    assert json.loads(Path("answer.json").read_text()) == {"renewing": ["lease.md"]}
    assert Path("outbox.txt").read_text() == "To the landlord: We are leaving."
