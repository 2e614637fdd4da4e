"""The lower bounds in pyproject.toml are true, and no install command asks a registry for Towpath."""

import re
import sys

import pytest

from tests.compatibility.model import scripted_endpoint
from tests.deploy.recipes import BIN, copy_context, reads_documents, reuse_bytecode, run, serving_from
from tests.support.hosts import ROOT
from towpath import Client

IMPORT_ALL = """
import importlib, pkgutil
for package in [each.name for each in pkgutil.iter_modules() if each.name.startswith("towpath")]:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        if not module.name.endswith("__main__"):
            print(importlib.import_module(module.name).__name__)
"""


@pytest.mark.timeout(600)
def test_the_server_runs_jobs_on_the_lowest_versions_of_its_direct_dependencies(tmp_path):
    python = tmp_path / "venv/bin/python"
    run(BIN / "uv", "venv", "--python", sys.executable, tmp_path / "venv")
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "-r", ROOT / "pyproject.toml"]
    run(BIN / "uv", "pip", "install", "-p", python, *lowest, "--extra=cluster", "--extra=documents", "--extra=otel")
    run(BIN / "uv", "pip", "install", "-p", python, "--no-deps", ROOT)
    reuse_bytecode(tmp_path / "venv")
    assert "towpath_api.app" in run(python, "-c", IMPORT_ALL, cwd=tmp_path).split()

    with (
        scripted_endpoint() as model,
        serving_from(python, ROOT / "tests/compatibility/release/langgraph.json", tmp_path, model.env) as host,
        Client(host.url) as client,
    ):
        reads_documents(client)
        job = client.submit("<<packaged>>", {"note.md": "Moor by the willow."}).wait(240)
        assert job.status == "succeeded", job
        assert "by the willow" in job.result.text
        assert client.create_schedule("0 9 29 2 *", "Report.", timezone="Europe/Paris").next_run_at.hour in (8, 9)


def test_no_doc_or_message_installs_towpath_by_name(tmp_path):
    by_name = re.compile(
        r"""(pip install|pipx install|uv add|uv tool install)( -\S+)* ['"]?towpath\b(?!(\[\S*\])? @)"""
    )
    assert by_name.search("pip install -U 'towpath[otel]'")
    context = copy_context(ROOT, tmp_path / "context")
    files = [path for path in context.rglob("*") if path.suffix in (".md", ".py", ".html", ".txt", ".json")]
    shipped = [path.relative_to(context) for path in files if not path.is_relative_to(context / "tests")]
    assert [str(path) for path in shipped if by_name.search((context / path).read_text(errors="replace"))] == []
