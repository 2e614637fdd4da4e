"""The routes against what the installed SDK calls, and against generated input."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import langgraph_sdk._async as sdk
import pytest

from tests.support.hosts import ROOT, towpath_host
from tests.support.protocol import PROJECT

RESOURCES = {"assistants": "assistants", "threads": "threads", "runs": "runs", "crons": "cron", "store": "store"}


def paths_in(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from paths_in(child)


def sdk_operations():
    """(name, method, path) of each request in the source of the SDK's async clients."""
    for resource, module in RESOURCES.items():
        tree = ast.parse(inspect.getsource(getattr(sdk, module)))
        for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
            calls = [
                n
                for n in ast.walk(function)
                if isinstance(n, ast.Call) and ast.unparse(n.func).startswith("self.http.")
            ]
            for call in calls:
                method = call.args[1].value if len(call.args) > 1 else call.func.attr.upper()
                paths = paths_in(function if isinstance(call.args[0], ast.Name) else call.args[0])
                found = [path for path in paths if re.fullmatch(r"/\S+", path)]
                assert found, f"Cannot tell what {resource}.{function.name} calls."
                yield from ((f"{resource}.{function.name}", method, path) for path in found)


async def test_every_operation_of_the_sdk_is_routed_and_documented(client):
    document = await client.http.get("/openapi.json")
    routed = {
        (method.upper(), re.sub(r"\{\w+\}", "{}", path)) for path, item in document["paths"].items() for method in item
    }
    operations = set(sdk_operations())
    assert len(operations) > 50
    assert [each for each in operations if each[1:] not in routed] == []
    assert set(vars(client)) == {"http", *RESOURCES}
    manual = (ROOT / "docs" / "reference" / "compatibility.md").read_text()
    assert sorted({name for name, _, _ in operations if f"`{name}`" not in manual}) == []


@pytest.fixture
def fresh_host():
    with towpath_host(PROJECT / "small.json", env={"TOWPATH_LEASE_SECONDS": 30}) as running:
        yield running


def test_generated_requests_get_no_server_error(fresh_host, tmp_path):
    """Most requests name a real thread, run and graph, so that they get past the first check."""
    with httpx.Client(base_url=fresh_host.url, trust_env=False, timeout=60) as http:
        thread = http.post("/threads", json={}).json()["thread_id"]
        run = http.post(f"/threads/{thread}/runs", json={"assistant_id": "plain", "input": {"todo": ["a"]}}).json()[
            "run_id"
        ]
    (tmp_path / "hooks.py").write_text(HOOKS.format(thread=thread, run=run))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{fresh_host.url}/openapi.json", "--seed=1"]
    command += ["--checks=not_a_server_error", "--phases=fuzzing", f"--max-examples={EXAMPLES}", "--no-shrink"]
    command += ["--suppress-health-check=all", "--exclude-operation-id=get_threads_by_thread_id_stream"]
    env = fresh_host.env | {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + fresh_host.log[-3000:]
    assert "A request failed" not in fresh_host.log


EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
HOOKS = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if case.method != "DELETE":
        real = dict(thread_id="{thread}", run_id="{run}", assistant_id="plain")
        case.path_parameters.update((name, real[name]) for name in real.keys() & case.path_parameters.keys())
    for body in case.body if isinstance(case.body, list) else [case.body]:
        if isinstance(body, dict):
            body.update((name, "plain") for name in body.keys() & ("assistant_id", "graph_id", "agent_id"))
            # A generated webhook could name any host, and a generated delay would hold the request.
            for name in ("webhook", "after_seconds"):
                body.pop(name, None)
"""
