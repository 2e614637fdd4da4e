"""What `langgraph up` does with this repository and with a new project, as far as it goes without Docker."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.deploy.recipes import BIN, copy_context, instructions, reads_documents, reuse_bytecode, run, serving_from
from tests.support.hosts import QUIET, ROOT
from towpath import Client
from towpath_server import ServerSettings

ENV = {name: value for name, value in os.environ.items() if not name.startswith(("TOWPATH_", "PYTHONPATH"))} | QUIET


def test_the_official_cli_accepts_the_config():
    assert "is valid" in run(BIN / "langgraph", "validate", cwd=ROOT, env=ENV)


def install_steps(project, root):
    """Do the generated Dockerfile's steps with `root` as the image's `/`. Returns its variables and working folder."""
    dockerfile, venv, pins = root / "Dockerfile", root / "venv", root / "api/constraints.txt"
    pins.parent.mkdir(parents=True)
    pins.write_text(f"langgraph=={version('langgraph')}\n")  # the base image's own list is not at hand
    run(BIN / "langgraph", "dockerfile", dockerfile, cwd=project, env=ENV)
    context = copy_context(project, root / "context", project / ".dockerignore")
    run(BIN / "uv", "venv", "--python", sys.executable, venv)

    def inside(text):
        return re.sub(r"(?<![\w/.])/(?=(deps|opt|api)/)", f"{root}/", text)

    # The lines after these restore the official server and remove the installers. They must never run outside an image.
    steps, _ = dockerfile.read_text().replace("\\\n", " ").split("# -- End of local dependencies install --")
    for word, arguments in re.findall(r"^(ADD|RUN) (.*)$", inside(steps), re.MULTILINE):
        if arguments.startswith("apt-get "):
            continue  # it would change this machine's own packages
        if word == "RUN":
            command = arguments.replace("uv pip install --system --no-cache-dir", f"{BIN}/uv pip install -p {venv}")
            assert "--system" not in command
            run("sh", "-ec", command, cwd=root, env=ENV)
        else:
            add(context, *arguments.split())
    variables = dict(shlex.split(inside(line))[0].split("=", 1) for line in instructions(dockerfile, "ENV"))
    return variables, inside(instructions(dockerfile, "WORKDIR")[-1])


def add(context, *paths):
    *names, target = paths
    for source in (context / name for name in names):
        if source.is_dir():
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            Path(target.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


@pytest.fixture(params=["repository", "init"])
def project(request, tmp_path):
    if request.param == "repository":
        return ROOT
    run(sys.executable, "-m", "towpath_cli", "init", folder := tmp_path / "mine", env=ENV)
    copy_context(ROOT, folder / "vendor/towpath")
    return folder


@pytest.mark.timeout(600)
def test_the_generated_image_has_the_pinned_versions_and_reads_documents(project, tmp_path):
    variables, folder = install_steps(project, root := tmp_path / "image")
    assert int(variables["N_JOBS_PER_WORKER"]) >= ServerSettings.model_fields["concurrency"].default
    assert not Path(folder, ".env").exists()

    reuse_bytecode(root / "venv")
    python = root / "venv/bin/python"
    installed = run(BIN / "uv", "pip", "freeze", "-p", python).splitlines()
    pinned = {line.partition(" ;")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    unpinned = [line for line in installed if line not in pinned]
    assert [line for line in unpinned if f"file://{root}/" not in line] == []

    graphs, http, auth = (
        json.loads(variables[key]) for key in ("LANGSERVE_GRAPHS", "LANGGRAPH_HTTP", "LANGGRAPH_AUTH")
    )
    config = root / "langgraph.json"
    config.write_text(json.dumps({"dependencies": [folder], "graphs": graphs, "http": http, "auth": auth}))
    with serving_from(python, config, root) as host, Client(host.url) as client:
        reads_documents(client)


def test_secrets_and_local_state_stay_out_of_an_image(tmp_path):
    names = [".env", "deploy/.env", ".env.production", ".venv/pyvenv.cfg", ".git/config", "api/app.py"]
    for path in (tmp_path / "repo" / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    context = copy_context(tmp_path / "repo", tmp_path / "context")
    assert [name for name in names if (context / name).exists()] == ["api/app.py"]
