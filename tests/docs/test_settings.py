"""The page of settings has every field of every settings class, with its default, and nothing else."""

import importlib
import re
from pathlib import Path

import pytest
from platformdirs import user_data_path

from tests.docs.pages import PAGES
from tests.support.hosts import ROOT

pytestmark = pytest.mark.unit
ROW = re.compile(r"^\| `(TOWPATH_\w+)` \|([^|]*)\|([^|]*)\|$", re.MULTILINE)
UNITS = [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")]
ROWS = ROW.findall((ROOT / "docs/reference/settings.md").read_text())


def fields():
    """Each variable's name and default, from every class of every `settings.py` that reads the environment."""
    for path in ROOT.glob("[!.]*/towpath*/**/settings.py"):
        if "BaseSettings" in path.read_text():
            module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts[1:]))
            for each in vars(module).values():
                if isinstance(each, type) and (prefix := getattr(each, "model_config", {}).get("env_prefix")):
                    for name, field in each.model_fields.items():
                        yield prefix + name.upper(), field.get_default(call_default_factory=True)


def shown(default):
    match default:
        case None | "" | tuple() | dict() | frozenset() if not default:
            return ""
        case bool():
            return f"`{str(default).lower()}`"
        case int() | float():
            for size, unit in UNITS:
                if default % size == 0:
                    return f"{default // size} {unit}"
            return str(default)
        case tuple():
            return f"`{','.join(map(str, default))}`"
        case Path() if default == user_data_path("towpath"):
            return "The user's data folder"
    return f"`{default}`"


def test_each_setting_is_listed_once_with_its_default():
    listed = sorted((name, re.sub(r"(?<=\d),(?=\d{3} )", "", default).strip()) for name, default, _ in ROWS)
    assert listed == sorted({(name, shown(default)) for name, default in fields()})


def test_no_page_names_a_setting_that_does_not_exist():
    named = {name for page in PAGES for name in re.findall(r"TOWPATH_[A-Z_]*[A-Z]", page.read_text())}
    assert named == {name for name, _ in fields()}
