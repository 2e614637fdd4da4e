import sys

from towpath_cli.doctor.sandbox import check_sandbox
from towpath_store.graph_info import GraphInfo

GRAPHS = {"coder": GraphInfo(sandbox="bubblewrap"), "plain": None}


def test_doctor_runs_a_command_with_the_chosen_python(monkeypatch):
    assert not list(check_sandbox({"supervisor": GraphInfo()}))
    monkeypatch.setenv("TOWPATH_SANDBOX_PYTHON", sys.executable)
    found = next(check_sandbox(GRAPHS))
    assert (found.level, f"Python {sys.version.split()[0]}" in found.detail) == ("ok", True)


def test_doctor_names_the_programs_that_are_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    git, bwrap = check_sandbox(GRAPHS)
    assert (git.level, "program git" in git.detail) == ("problem", True)
    assert (bwrap.level, "Install the package bubblewrap" in bwrap.detail) == ("problem", True)
