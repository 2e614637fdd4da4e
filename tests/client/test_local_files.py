import os
import subprocess
from pathlib import Path

import pytest

from towpath.local_files import collect_inputs

pytestmark = pytest.mark.unit


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def make(*names, text="x"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def test_job_paths_follow_the_spelling(tmp_path):
    make("docs/a.md", "docs/深い/b c.md", "../x/y.md", "../z.md")
    gathered = collect_inputs(["./docs/", "docs/a.md", "../x", tmp_path / "z.md"])
    assert list(gathered.files) == ["docs/a.md", "docs/深い/b c.md", "x/y.md", "z.md"]
    assert gathered.files["z.md"] == tmp_path / "z.md"
    assert gathered.notes == []
    assert list(collect_inputs(["."]).files) == ["docs/a.md", "docs/深い/b c.md"]


@pytest.mark.parametrize("folder", [".", "src", "src/deep"])
def test_ignore_rules_agree_with_git(folder):
    subprocess.run(["git", "init", "-q"], check=True)
    make("a.log", "top.txt", "build/keep.md", "src/top.txt", "src/a.log", "src/keep.log", "src/build/x", "src/secret")
    make("src/deep/keep.log", "src/deep/b.log", "src/deep/build", "src/deep/gen/a.py", "src/deep/c.py")
    make(".gitignore", text="\ufeff*.log\r\n/top.txt\r\nbuild/\r\n!build/keep.md\r\n!\r\nbad\\\n")
    make("src/.gitignore", text="!keep.log\ndeep/gen\n[z-a]\nkey[[:digit:]]\n")
    make("src/key1", "src/keys")
    make(".git/info/exclude", text="secret\n")
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", folder], text=True).split()
    assert list(collect_inputs([folder]).files) == sorted(name for name in listed if not name.endswith(".gitignore"))


def test_what_is_left_out_is_said_and_can_be_named():
    make("d/a.md", "d/.env", "d/b.log", "outside.md", "build/c.log", ".git/HEAD")
    make(".gitignore", text="*.log\nbuild\n")
    Path("d/out.md").symlink_to("../outside.md")
    Path("d/in.md").symlink_to("a.md")
    Path("d/loop").symlink_to(".")
    os.mkfifo("d/pipe")
    gathered = collect_inputs(["d"])
    assert list(gathered.files) == ["d/a.md", "d/in.md"]
    assert gathered.notes == [
        "Left out (hidden): d/.env.",
        "Left out (ignored by .gitignore): d/b.log.",
        "Left out (symlinks to folders): d/loop.",
        "Left out (symlinks that leave the folder): d/out.md.",
        "Left out (not regular files): d/pipe.",
    ]
    named = collect_inputs(["d", "d/.env", "d/b.log", "d/out.md", "build"])
    assert {"d/.env", "d/b.log", "d/out.md", "build/c.log"} <= set(named.files)
    assert len(named.notes) == 2


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["gone"], "'gone' does not exist"),
        ([""], "does not exist"),
        (["bare"], r"'bare' has no files.*hidden.*bare/\.env"),
        (["a.md", "../other/a.md"], "would both be 'a.md'"),
    ],
)
def test_bad_inputs_get_one_message(paths, cause):
    make("a.md", "../other/a.md", "bare/.env")
    with pytest.raises(ValueError, match=cause):
        collect_inputs(paths)
