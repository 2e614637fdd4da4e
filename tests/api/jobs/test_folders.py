"""A server's folder gives only what lies inside it, within the limits of a submission."""

import shutil

import pytest
from pydantic import ValidationError

from towpath.settings import ApiSettings
from towpath_api.errors import Invalid, TooLarge
from towpath_api.jobs.folders import FolderReader


@pytest.fixture
def folder(tmp_path):
    for name in ("in/sub/a.txt", "in/b.txt", "out/a.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path / "in"


def listed(folder, **limits):
    reader = FolderReader(ApiSettings(folders=f"f={folder}", **limits), [])
    reader.add("f")
    return reader


def paths(reader):
    return [path for batch in reader.batches() for path in batch]


def test_a_link_that_replaces_a_folder_after_the_listing_is_not_followed(folder):
    reader = listed(folder)
    shutil.rmtree(folder / "sub")
    (folder / "sub").symlink_to(folder.parent / "out")
    assert paths(reader) == ["inputs/f/b.txt"]
    assert reader.warnings() == ["Left out (cannot be opened: it leads out of the folder): f/sub/a.txt."]


def test_a_large_file_or_a_bad_name_costs_a_warning(folder):
    (folder / "new\nline").touch()
    reader = listed(folder, max_file_bytes=10)
    assert paths(reader) == ["inputs/f/b.txt"]
    assert reader.warnings() == [
        "Left out (names that a job cannot hold): 'f/new\\nline'.",
        "Left out (larger than TOWPATH_MAX_FILE_BYTES): f/sub/a.txt.",
    ]


@pytest.mark.parametrize("limit", ["max_files", "max_upload_bytes"])
def test_a_folder_past_a_limit_is_refused_before_a_file_is_read(folder, limit):
    with pytest.raises(TooLarge, match=limit.upper()):
        listed(folder, **{limit: 1})


def test_a_missing_folder_is_refused_without_its_path(folder):
    with pytest.raises(Invalid, match=r"^The folder 'f' cannot be listed on the server: No such file or directory\.$"):
        listed(folder / "gone")


@pytest.mark.parametrize("given", ["/srv/a", "a=", "a/b=/srv", "a=/x,a=/y"])
def test_a_bad_setting_says_how_to_write_it(given):
    with pytest.raises(ValidationError, match="contracts=/srv/contracts"):
        ApiSettings(folders=given)
