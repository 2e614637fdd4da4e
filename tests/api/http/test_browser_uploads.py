"""A folder from the form gives the files that it gives on the command line."""

import pytest

from tests.support.stored_job import uploads
from towpath.local_files import collect_inputs
from towpath_api.errors import Invalid
from towpath_api.http.browser_uploads import chosen

FOLDER = {
    "app/.gitignore": "*.log\r\nbuild/\r\n/top.txt\r\n",
    "app/sub/.gitignore": "!keep.log\n",
    **dict.fromkeys(("app/a.log", "app/build/keep.log", "app/top.txt", "app/.env", "app/.git/config"), "x"),
    **dict.fromkeys(("app/sub/keep.log", "app/sub/b.log", "app/sub/top.txt", "app/sub/build"), "x"),
}


def test_hidden_and_ignored_files_are_left_out(tmp_path):
    for name, text in FOLDER.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    taken = sorted(upload.path for upload in chosen(uploads(FOLDER)))
    assert taken == list(collect_inputs([tmp_path / "app"]).files)
    assert taken == ["app/sub/build", "app/sub/keep.log", "app/sub/top.txt"]


def test_rules_that_cannot_be_applied_are_refused_with_the_cause(monkeypatch):
    monkeypatch.setattr("towpath_api.http.browser_uploads.SECONDS", 0.2)
    rules = "".join(f"*a{number}*.l*g\n" for number in range(20_000))
    with pytest.raises(Invalid, match=r"cannot be taken: .*\.gitignore"):
        chosen(uploads({"app/.gitignore": rules, "app/a.md": "x"}))


def test_a_file_that_was_chosen_keeps_its_name():
    assert [each.path for each in chosen(uploads({"Q3 %22final%22.txt": "x", ".env": "x"}))] == [
        'Q3 "final".txt',
        ".env",
    ]
