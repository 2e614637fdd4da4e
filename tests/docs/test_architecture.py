"""The architecture's map of modules and its state diagram agree with the code."""

import re
from typing import get_args

import pytest

from tests.docs.pages import blocks
from tests.support.hosts import ROOT
from towpath_store.task_record import Phase

pytestmark = pytest.mark.unit
PAGE = ROOT / "docs/design/architecture.md"
PACKAGES = sorted(path.parent for path in ROOT.glob("[!.]*/towpath*/__init__.py"))


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_the_map_has_each_folder_and_only_files_that_exist(package):
    section = PAGE.read_text().split(f"### `{package.relative_to(ROOT)}`\n")[1].split("\n#")[0]
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", section))
    assert [name for name in named if not (package / name).exists()] == []
    assert {f"{path.parent.name}/" for path in package.glob("*/__init__.py")} - named == set()


def test_the_state_diagram_has_each_phase():
    [diagram] = [block.text for block in blocks(PAGE) if block.language == "mermaid"]
    assert set(re.findall(r"--> (\w+)", diagram)) == set(get_args(Phase))
