"""A coding assistant drives `towpath mcp` through the SDK's client on stdio."""

import hashlib
import json
import os
import sys
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.hosts import server_process
from tests.support.jobs import PROJECT, Step, eventually
from tests.support.maps import LABEL, Labeller, tickets
from towpath import FileInfo
from towpath_cli.mcp import saving
from towpath_server import running_server


@asynccontextmanager
async def assistant(*words):
    arguments = ["-m", "towpath_cli", "mcp", *map(str, words)]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with stdio_client(command, sys.__stderr__) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments)
            return result.content[0].text if result.isError else result.structuredContent

        assert {"submit_job", "save_outputs", "get_job"} < {tool.name for tool in (await session.list_tools()).tools}
        yield call


async def settled(call, job):
    """One call waits for at most 50 seconds."""
    while (now := await call("get_job", job_id=job["id"], wait_seconds=50))["status"] in ("queued", "running"):
        pass
    return now


async def test_local_files_go_in_and_outputs_come_out_and_answers_stay_small(keyless, model, home):
    (project := home / "project" / "docs").mkdir(parents=True)
    (project / "a.txt").write_text("Some text.")
    (project / ".env").write_text("KEY=secret")
    (rows := home / "project" / "tickets.csv").write_text(tickets(range(4)))
    (home / "private.txt").write_text("No.")
    async with assistant("--url", keyless.host.url, "--root", "project") as call:
        asking = {"prompt": "ask Which year?\nbig 200000", "each": "stub", "synthesize": False}
        job = await call("submit_job", paths=["project/docs"], **asking)
        assert (job["files_sent"], job["files_left_out"]) == (1, ["Left out (hidden): project/docs/.env."])
        [request] = (await settled(call, job))["requests"]
        await call("answer_request", job_id=job["id"], request_id=request["id"], value="x" * 20_000)
        done = await settled(call, job)
        assert (done["status"], done["shortened"], len(json.dumps(done)) < 20_000) == ("succeeded", ["result"], True)
        parts = [await call("read_job_part", job_id=job["id"], key="result")]
        while offset := parts[-1]["next_offset"]:
            parts.append(await call("read_job_part", job_id=job["id"], key="result", offset=offset))
        assert json.loads("".join(part["text"] for part in parts)) == keyless.get(job)["result"]

        table = await call("submit_job", prompt=Labeller(model).prompt, map={"rows": str(rows), "schema": LABEL})
        assert (await settled(call, table))["rows"]["done"] == 4
        (out := home / "project" / "out").mkdir()
        (out / "table.jsonl").write_text("Mine.")
        saved = await call("save_outputs", job_id=table["id"], folder="project/out")
        assert (saved["saved"], saved["left_out_count"]) == (["table.csv", "table.xlsx"], 1)
        assert ((out / "table.jsonl").read_text(), "odd" in (out / "table.csv").read_text()) == ("Mine.", True)

        assert "--root allows" in await call("submit_job", prompt="Go.", paths=["project/../private.txt"])
        assert "--root allows" in await call("submit_job", prompt="Go.", map={"rows": "private.txt", "schema": LABEL})
        assert "--root allows" in await call("save_outputs", job_id=table["id"], folder=".")
        assert "does not exist" in await call("submit_job", prompt="Go.", paths=["project/none"])
        assert "promt" in await call("submit_job", promt="Go.")


async def test_its_own_server_starts_when_needed_and_leaves_a_live_job_stored(model, home, towpath):
    os.environ.update(model.env, JOURNAL=str(home))
    step = Step(home)
    async with assistant("--config", PROJECT) as call:
        assert running_server(home / "data") is None
        tasks = [{"worker": "stub", "description": f"wait {step}\nsay later"}]
        job = await call("submit_job", prompt="Go.", tasks=tasks, synthesize=False)
        assert "only while this assistant's session lasts" in job["note"]
        step.begun()
    eventually(lambda: running_server(home / "data") is None)
    step.open()
    with server_process(PROJECT, env=model.env, data_dir=home / "data"):
        assert towpath("watch", job["id"]).out == "later\n"


def test_saving_writes_nothing_hidden_through_a_link_or_over_other_contents(home):
    (home / "link").symlink_to(home.parent)
    (home / "dangling").symlink_to(home / "none")
    (home / "folder").mkdir()
    for name in ("same", "other"):
        (home / name).write_text(name)
    obstacles = {".git/hooks/pre-commit": saving.HIDDEN, "link/a": saving.LINK, "dangling": saving.LINK}
    obstacles |= {"folder": saving.IN_THE_WAY, "same/a": saving.IN_THE_WAY, "other": saving.EXISTS}
    sha256 = hashlib.sha256(b"same").hexdigest()
    files = [FileInfo(path=f"outputs/{name}", size=4, sha256=sha256) for name in (*obstacles, "same", "new/a")]

    careful, bold = (saving.plan_saving(files, home, overwrite=overwrite) for overwrite in (False, True))

    assert careful.left_out == {f"outputs/{name}": reason for name, reason in obstacles.items()}
    assert (careful.unchanged, list(careful.to_write.values())) == (["same"], ["new/a"])
    assert list(bold.to_write.values()) == ["other", "new/a"]
