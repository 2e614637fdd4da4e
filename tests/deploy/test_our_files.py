"""The Dockerfile, the Compose file and the systemd unit: their validators, and their commands as plain processes."""

import configparser
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from tests.deploy.recipes import BIN, DEPLOY, copy_context, exec_form, instructions, reuse_bytecode, run
from tests.support.hosts import ROOT, Host, free_port, running
from tests.support.jobs import eventually
from tests.support.services import shared_services
from towpath import Client

DOCKERFILE, COMPOSE, UNIT = (DEPLOY / name for name in ("Dockerfile", "compose.yaml", "towpath.service"))
KEY = "a-key-for-the-deployment-tests"


def assignments(line):
    return dict(each.split("=", 1) for each in shlex.split(line))


def does_a_job(url, folder):
    (folder / "locks.md").write_text("A lock lifts a boat.\n")
    with Client(url, api_key=KEY) as client:
        assert "lifts a boat" in client.submit("What does a lock do?", inputs=[folder / "locks.md"]).wait().result.text


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The `bin` folder of what the Dockerfile installs from the files that it copies. uv stands in for pip."""
    folder = tmp_path_factory.mktemp("image")
    context, source, venv = copy_context(ROOT, folder / "context"), folder / "src", folder / "venv"
    source.mkdir()
    for *names, target in (line.split() for line in instructions(DOCKERFILE, "COPY") if "--from" not in line):
        for name in names:
            (shutil.copytree if (context / name).is_dir() else shutil.copy)(context / name, source / target)
    wanted = shlex.split(instructions(DOCKERFILE, "RUN")[0].partition("pip install --no-cache-dir")[2])
    run(BIN / "uv", "venv", "--python", sys.executable, venv)
    run(BIN / "uv", "pip", "install", "-p", venv, *wanted, cwd=source)
    reuse_bytecode(venv)
    return venv / "bin"


def test_the_compose_file_and_the_workflow_fit_their_schemas():
    for schema, path in (("compose-spec", COMPOSE), ("github-workflows", ROOT / ".github/workflows/ci.yml")):
        assert "ok" in run(BIN / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", path)


@pytest.mark.services
def test_the_compose_files_processes_become_healthy_and_do_a_job(image, tmp_path):
    assert re.fullmatch(r"[1-9]\d*:\d+", instructions(DOCKERFILE, "USER")[-1])
    services, ours = yaml.safe_load(COMPOSE.read_text())["services"], shared_services().new_cluster()
    assert services["runner"]["deploy"]["replicas"] >= 1
    with contextlib.ExitStack() as stack:
        hosts = []
        for name in ("api", "runner"):
            given = {
                "TOWPATH_PORT": str(port := free_port()),
                "TOWPATH_API_KEYS": f"ops:{KEY}",
                "POSTGRES_PASSWORD": "x",
            }
            text = re.sub(r"\$\{(\w+)[^}]*\}", lambda match, given=given: given.get(match[1], ""), COMPOSE.read_text())
            service = yaml.safe_load(text)["services"][name]
            assert [urlsplit(service["environment"][url]).hostname for url in ours] == ["postgres", "redis"]
            env = assignments(instructions(DOCKERFILE, "ENV")[-1]) | given | service["environment"] | ours
            env |= {"PATH": f"{image}:{os.defpath}", "TOWPATH_DATA_DIR": tmp_path, "PYTHONPATH": ""}
            command = [part.replace("0.0.0.0", "127.0.0.1") for part in service["command"]]
            (folder := tmp_path / str(port)).mkdir()
            host = Host([*exec_form(DOCKERFILE, "ENTRYPOINT"), *command], port=port, folder=folder, env=env)
            hosts.append(stack.enter_context(running(host, wait=False)))

        def healthy(host):
            return not subprocess.run(
                exec_form(DOCKERFILE, "HEALTHCHECK"), env=host.env, capture_output=True
            ).returncode

        for host in hosts:
            host.wait_until_up()
            eventually(lambda host=host: healthy(host))  # as Docker does, since one check may time out
        does_a_job(hosts[0].url, tmp_path)
        assert [host.terminate(120) for host in hosts] == [0, 0]
        assert not healthy(hosts[0])


@pytest.mark.skipif(not (shutil.which("systemd-analyze") or os.environ.get("CI")), reason="systemd is not installed")
def test_systemd_accepts_the_unit_and_its_command_does_a_job(tmp_path):
    text = UNIT.read_text().replace("/opt/towpath/bin", str(BIN)).replace("/var/lib/towpath", str(tmp_path))
    (unit := tmp_path / UNIT.name).write_text(text + (DEPLOY / "towpath-sandbox.conf").read_text())
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if UNIT.name in line]) == (0, [])

    (parsed := configparser.ConfigParser()).read_string(text)
    service, port = parsed["Service"], free_port()
    env = assignments(service["Environment"]) | {"TOWPATH_PORT": port, "TOWPATH_API_KEYS": f"ops:{KEY}"}
    with running(
        Host(shlex.split(service["ExecStart"]), port=port, folder=service["WorkingDirectory"], env=env)
    ) as host:
        does_a_job(host.url, tmp_path)
        assert host.terminate(120) == 0
    assert (tmp_path / "towpath.db").exists()
