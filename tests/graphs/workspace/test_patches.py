import pytest

from tests.support.sandbox import git_apply
from towpath_graphs.sandbox.base import File
from towpath_graphs.workspace import git
from towpath_graphs.workspace.patches import NoPatch, merge

BEFORE = {
    "src/plain.py": File(b"a = 1\n"),
    "windows.txt": File(b"\xef\xbb\xbfone\r\ntwo \r\n"),
    "latin.txt": File("K\u00fcndigung".encode("latin-1")),
    'caf\u00e9 "old" name.txt': File(b"moved\n"),
    "image.bin": File(bytes(range(256))),
    "run.sh": File(b"true\n"),
    "becomes-a-folder": File(b"x"),
}
AFTER = {
    "src/plain.py": File(b"a = 2"),
    "windows.txt": File(b"\xef\xbb\xbfone\r\nthree \r\n"),
    "latin.txt": File("K\u00fcndigungen".encode("latin-1")),
    "-new name.txt": File(b"moved\n"),
    "image.bin": File(bytes(range(255, -1, -1))),
    "run.sh": File(b"true\n", executable=True),
    "becomes-a-folder/empty": File(b""),
}
LINES = File(b"1\n2\n3\n4\n5\n")


def contents(tree):
    return {name: file.content for name, file in tree.items()}


def test_a_patch_gives_the_same_bytes_here_and_with_a_users_git(tmp_path):
    patch = git.diff(BEFORE, AFTER)
    assert git.apply(BEFORE, patch) == AFTER
    assert git_apply(tmp_path, contents(BEFORE), patch) == contents(AFTER)
    assert git.diff(BEFORE, BEFORE) == b""


def test_tasks_that_change_different_lines_or_make_the_same_change_are_merged():
    edits = {
        "t1": {"a": File(b"one\n2\n3\n4\n5\n"), "new": File(b"same"), "b": None},
        "t2": {"a": File(b"1\n2\n3\n4\nfive\n", executable=True), "new": File(b"same")},
    }
    merged = {"a": File(b"one\n2\n3\n4\nfive\n", executable=True), "new": File(b"same"), "b": None}
    assert merge({"a": LINES, "b": LINES}, edits) == merged


@pytest.mark.parametrize(
    ("before", "ours", "theirs"),
    [
        ({"a": LINES}, File(b"one\n2\n3\n4\n5\n"), File(b"uno\n2\n3\n4\n5\n")),
        ({"a": LINES}, File(b"one\n2\n3\n4\n5\n"), None),
        ({"a": File(b"\0a")}, File(b"\0b"), File(b"\0c")),
        ({}, File(b"ours"), File(b"theirs")),
    ],
)
def test_a_conflict_names_its_file_and_its_tasks(before, ours, theirs):
    with pytest.raises(NoPatch, match="The tasks t1 and t2 changed a in ways that conflict"):
        merge(before, {"t1": {"a": ours}, "t2": {"a": theirs}})


def test_ignore_rules_are_gits_own():
    rules = {".gitignore": b"build/\n*.log\n!keep.log\n", "sub/.gitignore": b"/local*\n"}
    ignored = {"build/a/b.o", "x.log", ":odd [name].log", "sub/local.txt"}
    assert git.ignored([*ignored, "keep.log", "local.txt", "build.py"], rules) == ignored
