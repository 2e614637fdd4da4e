"""Programs, scripts and configs that were written for the release keep working."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import towpath
from tests.compatibility import python_surface
from tests.compatibility.servers import KEY, RELEASE
from tests.compatibility.surface import SECTIONS, broken, recorded
from tests.support.archives import unpack


@pytest.mark.parametrize("section", SECTIONS)
def test_nothing_that_was_released_has_gone(section, request):
    assert recorded(section)
    assert broken(recorded(section), set(SECTIONS[section](request.getfixturevalue))) == []


def test_the_released_client_works_with_todays_server(project_server, tmp_path):
    unpack(RELEASE / "client.tar.xz", tmp_path / "released")
    program = Path(__file__).with_name("client_program.py").read_text()
    env = os.environ | {"PYTHONPATH": str(tmp_path / "released"), "TOWPATH_API_KEY": KEY}
    command = [sys.executable, "-c", program, project_server.url]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip()).is_relative_to(tmp_path / "released")


def test_the_released_clients_program_works_with_todays_client(project_server, tmp_path):
    program = Path(__file__).with_name("client_program.py").read_text()
    command = [sys.executable, "-c", program, project_server.url]
    env = os.environ | {"TOWPATH_API_KEY": KEY}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_released_config_runs_a_job_on_each_of_its_graphs(packaged_server):
    client, inputs = packaged_server.client, {"note.md": "Moor by the willow."}
    assert {worker.name for worker in client.workers()} >= {"researcher", "writer", "finder"}
    led = client.submit("<<packaged>>", inputs).wait(90)
    assert sorted((task.worker, task.status) for task in led.tasks) == [
        ("researcher", "succeeded"),
        ("writer", "succeeded"),
    ]
    assert "by the willow" in led.result.text
    found = client.submit("Where do I moor?", inputs, each="finder", synthesize=False).wait(90)
    assert [(each.path, each.line) for each in found.result.citations] == [("note.md", 1)]


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "fact"),
    [
        (towpath, "__all__", ["Client"], "name towpath.Job"),
        (towpath.Client, "close", None, "name towpath.Client.close"),
        (towpath.Client, "follow", lambda self, job: None, "keyword towpath.Client.follow job_id"),
        (towpath.Client, "follow", lambda self, *, job_id: None, "position towpath.Client.follow 0 job_id"),
        (towpath.Client, "follow", lambda self, job_id, since: None, "required towpath.Client.follow since"),
        (towpath, "Limits", towpath.Usage, "field towpath.Limits.max_tasks"),
        (towpath, "Invalid", towpath.Conflict, "base towpath.Invalid ValueError"),
    ],
)
def test_the_guard_notices_a_broken_name(owner, name, replacement, fact, monkeypatch):
    monkeypatch.setattr(owner, name, replacement)
    assert fact in broken(recorded("names"), set(python_surface.names()))


def test_an_option_that_does_not_exist_is_not_listed():
    assert list(python_surface.options({"no_such_option": 1})) == []
