"""The commands with no standing server."""

import json
import os
import signal

import pytest

from tests.support.jobs import PROJECT, Step, eventually
from towpath_cli.local_server.settings import server_settings
from towpath_server import running_server


@pytest.fixture
def run(spawn, model, home):
    """Start a job of the test project that waits for a step."""
    os.environ.update(model.env, JOURNAL=str(home))
    (home / "a.txt").write_text("Some text.")

    def start(step, *more):
        options = ("-i", "a.txt", "--each", "stub", "--no-synthesize", "--config", PROJECT, *more)
        return spawn("run", f"wait {step}\nsay {step}", *options)

    return start


def test_a_run_keeps_the_server_that_another_started_and_the_last_one_ends_it_once_it_has_told(
    run, home, channels, mailbox
):
    os.environ["TOWPATH_NOTIFY"] = channels
    early, late = Step(home), Step(home)
    starter = run(early)
    eventually((home / "data/server.log").exists)
    guest = run(late, "--notify", "mail", "--notify", "down")
    early.begun()
    late.begun()
    early.open()
    assert starter.end().out == f"{early}\n"
    late.open()
    assert guest.end().out == f"{late}\n"
    assert late.times == 1
    assert any(f"Result: {late}" in mail.get_body().get_content() for _, mail in mailbox.received)
    assert ("down has not been told" in guest.err, "mail has not" in guest.err) == (True, False)
    eventually(lambda: running_server(home / "data") is None)


def test_ctrl_c_leaves_the_job_stored_and_its_hint_carries_it_on(run, towpath, home):
    step = Step(home)
    running = run(step)
    step.begun()
    running.says(" running: ")  # the job may begin before the command follows it
    running.process.send_signal(signal.SIGINT)
    hint = running.end(130).err.split("Get back to it with `towpath ")[1].split("`")[0]
    assert running_server(home / "data") is None
    step.open()
    assert towpath(*hint.split()).out == f"{step}\n"


def test_a_job_submitted_to_no_server_says_so_and_runs_from_a_backup(towpath, spawn, home):
    towpath("init")
    (home / ".env").write_text("TOWPATH_PUBLIC_URL=https://example.invalid/towpath")
    assert "anyone who can reach https://example.invalid" in towpath("serve", "--port", "0", code=2).err
    submitted = towpath("submit", "Count the words", "-i", "samples", "--each", "counter", "--json")
    job = json.loads(submitted.out)
    assert job["url"].startswith("http://127.0.0.1:")  # no proxy leads to a temporary server
    (home / ".env").unlink()
    del os.environ["TOWPATH_PUBLIC_URL"]
    assert "No server is running" in submitted.err
    assert "No model is in use" in submitted.err
    towpath("backup", "copy")

    os.environ["TOWPATH_DATA_DIR"] = "copy"
    server = spawn("serve", "--port", "0")
    server.says("Serving on")
    assert "samples/locks.md: 25 words" in towpath("watch", job["id"]).out
    assert json.loads(towpath("list", "--json").out)["items"][0]["url"] == f"{running_server('copy')}/jobs/{job['id']}"
    server.process.terminate()
    server.end()


def test_the_shell_wins_over_the_projects_env_and_that_over_the_dotenv_beside_it(home):
    (home / "langgraph.json").write_text('{"graphs": {"g": "./g.py:graph"}, "env": ".env.dev"}')
    (home / ".env").write_text("FIRST=dotenv\nSECOND=dotenv\nTHIRD=dotenv")
    (home / ".env.dev").write_text("FIRST=project\nSECOND=project\nTOWPATH_CONCURRENCY=7")
    os.environ["FIRST"] = "shell"
    assert server_settings().concurrency == 7
    assert [os.environ[name] for name in ("FIRST", "SECOND", "THIRD")] == ["shell", "project", "dotenv"]
