"""The sandbox's walls and limits, tried against files, variables and a server that the tests make."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.jobs import eventually
from tests.support.sandbox import processes_with
from towpath.settings import SandboxSettings
from towpath_graphs.sandbox.base import File, SandboxUnavailable
from towpath_graphs.sandbox.bubblewrap import Bubblewrap
from towpath_graphs.sandbox.limits import MIB


@pytest.fixture
async def opened(tmp_path):
    made = []

    async def open_one(**settings):
        settings = {"sandbox_dir": tmp_path / "sandboxes", "sandbox_python": sys.executable, **settings}
        made.append(await Bubblewrap.open(SandboxSettings(**settings)))
        return made[-1]

    yield open_one
    for sandbox in made:
        await sandbox.close()
    assert not list(tmp_path.glob("sandboxes/*"))


async def run(sandbox, command, seconds=60, disk_bytes=50 * MIB):
    return await sandbox.run(command, seconds, disk_bytes)


async def test_a_command_has_its_files_its_python_and_its_exit_status(opened):
    sandbox = await opened()
    await sandbox.write({"/workspace/src/a.txt": File(b"one\n"), "/workspace/go": File(b"#!/bin/sh\necho went", True)})
    outcome = await run(sandbox, "cat src/a.txt; ./go >/dev/stderr; python -c 'import pytest'; whoami; exit 3")
    assert outcome == ("one\nwent\nsandbox\n", 3, ())


async def test_a_command_sees_nothing_of_the_server_or_of_another_task(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "made-up-secret")
    (secret := tmp_path / "secret.txt").write_text("made-up-secret")
    other, sandbox = await opened(), await opened()
    await other.write({"/workspace/theirs.txt": File(b"made-up-secret")})
    tries = f"env; cat /proc/*/environ {secret} {tmp_path}/sandboxes/*/workspace/*; ls {Path.cwd()}/README.md"
    output = (await run(sandbox, tries)).output
    assert "HOME=/tmp" in output
    assert "made-up-secret" not in output
    assert "README.md': No such file" in output


async def test_a_command_reaches_no_server_of_the_host(opened):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        outcome = await run(await opened(), f"echo hello >/dev/tcp/127.0.0.1/{port}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "Connection refused" in outcome.output


async def test_further_folders_are_read_only_and_leave_out_the_project(opened, tmp_path, monkeypatch):
    (project := tmp_path / "shared" / "project").mkdir(parents=True)
    (project / ".env").write_text("made-up-secret")
    (tmp_path / "shared" / "rates.csv").write_text("1.25")
    monkeypatch.chdir(project)
    sandbox = await opened(sandbox_folders=str(project.parent))
    await sandbox.write({"/inputs/a": File(b"a")})
    output = (await run(sandbox, f"cd {project.parent}; cat rates.csv project/.env; tee rates.csv /inputs/a /b")).output
    assert output.startswith("1.25cat: project/.env: No such file")
    assert output.count("Read-only file system") == 3


async def test_a_link_leads_neither_out_nor_in(opened, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept.txt").write_text("made-up-secret")
    sandbox = await opened()
    await run(sandbox, f"ln -s {outside} folder; ln -s {outside} gone; ln -s {outside}/kept.txt file; mkfifo pipe")
    assert {found.kind for path, found in (await sandbox.listing()).items() if "/workspace/" in path} == {"other"}
    for path in ("/workspace/file", "/workspace/folder/kept.txt", "/workspace/pipe"):
        with pytest.raises(SandboxUnavailable, match="not a regular file"):
            await sandbox.read([path])
    await sandbox.remove(["/workspace/gone/kept.txt"])
    await sandbox.write({"/workspace/file": File(b"new"), "/workspace/folder/kept.txt": File(b"new")})
    assert await sandbox.read(["/workspace/file", "/workspace/folder/kept.txt"]) == [b"new", b"new"]
    assert [path.read_text() for path in outside.iterdir()] == ["made-up-secret"]


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("python -c 'import time; held = b\"x\" * (150 << 20); time.sleep(60)'", "100 MiB of memory"),
        ("for n in $(seq 30); do sleep 60 & done; wait", "20 processes and threads"),
        ("for n in 1 2 3; do head -c 1M /dev/zero >/tmp/$n; done; sleep 60", "2 MiB of disk"),
        ("head -c 70M /dev/zero; sleep 60", "64 MiB of output"),
    ],
)
async def test_a_command_that_passes_a_limit_is_stopped_and_told_which(opened, command, limit):
    sandbox = await opened(sandbox_memory_bytes=100 * MIB, sandbox_processes=20, sandbox_disk_bytes=2 * MIB)
    outcome = await run(sandbox, command, disk_bytes=2 * MIB)
    assert (outcome.exit_code, outcome.notes) == (137, (f"The command was stopped: it passed the limit of {limit}.",))


async def test_long_output_keeps_its_start_and_its_end(opened):
    output = (await run(await opened(sandbox_output_bytes=100), "seq 10000")).output
    assert output.startswith("1\n2\n")
    assert output.endswith("9999\n10000\n")
    assert "bytes are left out here: the limit on output is 100 bytes" in output


@pytest.mark.parametrize("ending", ["exit", "deadline", "cancel"])
async def test_no_process_outlasts_its_command(opened, ending):
    mark, sandbox = uuid.uuid4().hex, await opened()
    command = f"setsid bash -c 'exec -a {mark} sleep 300' >/dev/null 2>&1 & sleep 0.3"
    running = asyncio.create_task(
        run(sandbox, command + ("" if ending == "exit" else "; sleep 60"), 1 if ending == "deadline" else 60)
    )
    if ending == "cancel":
        await asyncio.to_thread(eventually, lambda: processes_with(mark, named=True))
        running.cancel()
    await asyncio.wait([running])
    if ending == "exit":  # bubblewrap reports the exit without waiting for the processes that it kills
        await asyncio.to_thread(eventually, lambda: not processes_with(mark), 60)
    assert not processes_with(mark)
    if ending == "deadline":
        assert "the limit of 1 seconds" in running.result().text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sandbox_python": "/no/such/python"}, "TOWPATH_SANDBOX_PYTHON is not a Python"),
        ({"sandbox_folders": "relative"}, "TOWPATH_SANDBOX_FOLDERS names relative"),
        ({"sandbox_folders": "/"}, "cannot show /,"),
    ],
)
async def test_a_wrong_setting_is_named(opened, settings, cause):
    with pytest.raises(SandboxUnavailable, match=cause):
        await opened(**settings)


async def test_nothing_runs_when_bubblewrap_cannot_start(opened, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    sandbox = await opened(sandbox_folders=str(shared))
    shared.rmdir()
    with pytest.raises(SandboxUnavailable, match=r"cannot start: bwrap: .*shared"):
        await run(sandbox, f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


AS_A_USER = """
import asyncio, concurrent.futures.thread, os, sys
from towpath.settings import SandboxSettings
from towpath_graphs.sandbox.base import File
from towpath_graphs.sandbox.bubblewrap import Bubblewrap

async def main(settings):
    sandbox = await Bubblewrap.open(settings)
    await sandbox.run("mkdir shut; echo inside >shut/a; chmod 0 shut/a shut .", 60, 2**20)
    print(sorted(await sandbox.listing()), await sandbox.read(["/workspace/shut/a"]))
    await sandbox.write({"/workspace/shut/b": File(b"b")})
    print((await sandbox.run("cat shut/b; chmod 0 shut", 60, 2**20)).output)
    await sandbox.close()

settings = SandboxSettings(sandbox_dir=sys.argv[1])
os.chdir(sys.argv[1])
if os.getuid() == 0:
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
asyncio.run(main(settings))
"""


def test_it_works_for_an_ordinary_user_whose_command_takes_permissions_away():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        done = subprocess.run([sys.executable, "-c", AS_A_USER, folder], capture_output=True, text=True, check=False)
        assert done.stdout == "['/workspace/shut', '/workspace/shut/a'] [b'inside\\n']\nb\n", done.stderr
        assert not os.listdir(folder)  # noqa: PTH208
