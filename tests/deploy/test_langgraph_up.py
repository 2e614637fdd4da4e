"""What `langgraph up` does with this repository, as far as it goes without Docker."""

import json
import os
import shlex
import sys

from tests.deploy.recipes import BIN, copy_context, installed_versions, instructions, run
from tests.support.hosts import QUIET, ROOT

ENV = {name: value for name, value in os.environ.items() if not name.startswith(("TOWPATH_", "PYTHONPATH"))} | QUIET
LOAD = """
import json, pkgutil, sys
found = {path: pkgutil.resolve_name(path) for path in sys.argv[1:]}
print(json.dumps({path: sys.modules[path.partition(":")[0]].__file__ for path in found}))
"""


def test_the_official_cli_accepts_the_config():
    assert "is valid" in run(BIN / "langgraph", "validate", cwd=ROOT, env=ENV)


def test_the_generated_image_installs_everything_that_it_names(tmp_path):
    dockerfile, venv, pins = tmp_path / "Dockerfile", tmp_path / "venv", tmp_path / "constraints.txt"
    run(BIN / "langgraph", "dockerfile", dockerfile, cwd=ROOT, env=ENV)
    ((source, target),) = map(str.split, instructions(dockerfile, "ADD"))
    project = copy_context(ROOT / source, tmp_path / target.lstrip("/"))
    pins.write_text(installed_versions())
    run(BIN / "uv", "venv", "--python", sys.executable, venv)

    # The other RUN lines restore the official server and remove the installers. They must never run outside an image.
    (install,) = (line for line in instructions(dockerfile, "RUN") if line.startswith("for dep in /deps/*"))
    for theirs, ours in {
        "/deps/": f"{shlex.quote(str(tmp_path))}/deps/",
        "uv pip install --system --no-cache-dir": shlex.join([str(BIN / "uv"), "pip", "install", "-p", str(venv)]),
        "/api/constraints.txt": shlex.quote(str(pins)),
    }.items():
        assert theirs in install
        install = install.replace(theirs, ours)
    run("sh", "-ec", install, env=ENV)

    named = dict(shlex.split(line)[0].split("=", 1) for line in instructions(dockerfile, "ENV"))
    graphs, http, auth = (json.loads(named[name]) for name in ("LANGSERVE_GRAPHS", "LANGGRAPH_HTTP", "LANGGRAPH_AUTH"))
    assert "supervisor" in graphs
    paths = [*graphs.values(), http["app"], auth["path"]]
    loaded = json.loads(run(venv / "bin/python", "-c", LOAD, *paths, cwd=project, env=ENV))
    assert [path for path in paths if not loaded[path].startswith(str(project))] == []


def test_secrets_and_local_state_stay_out_of_an_image(tmp_path):
    names = [".env", "deploy/.env", ".env.production", ".venv/pyvenv.cfg", ".git/config", "api/app.py"]
    for path in (tmp_path / "repo" / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    context = copy_context(tmp_path / "repo", tmp_path / "context")
    assert [name for name in names if (context / name).exists()] == ["api/app.py"]
