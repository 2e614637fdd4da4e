"""Other libraries' private names are used in one module, which refuses to go on when one stops working."""

import ast
import dataclasses
import inspect
from pathlib import Path

import pytest
from deepagents import FilesystemMiddleware, FilesystemPermission, create_deep_agent
from deepagents.middleware import filesystem
from langchain_openai.chat_models.base import BaseChatOpenAI
from wcmatch import glob

import towpath_api
import towpath_cli
import towpath_common
import towpath_graphs
import towpath_server
from towpath_graphs import AgentOptions, _compat, create_worker
from towpath_graphs.options import Options

DENY = [FilesystemPermission(operations=["read"], paths=["/secret/**"], mode="deny")]
NAMED_TUPLE = {"_asdict", "_replace", "_fields", "_make"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_exit"  # os._exit is documented


def private_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    own = NAMED_TUPLE | {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.module.startswith("towpath"):
            yield from filter(is_private, [*node.module.split("."), *(each.name for each in node.names)])
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            owner = ast.unparse(node.value)
            if owner == "super()" or (owner not in ("self", "cls") and node.attr not in own):
                yield node.attr


def test_only_compat_uses_private_names():
    packages = (towpath_api, towpath_cli, towpath_common, towpath_graphs, towpath_server)
    paths = [path for package in packages for path in Path(package.__path__[0]).rglob("*.py")]
    found = {path: names for path in paths if (names := set(private_names(path)))}
    for package in (towpath_common, towpath_graphs, towpath_server):
        assert found.pop(Path(package.__path__[0], "_compat.py"))
    assert found == {}


def stock_matching(rules, operation, path):
    matches = (rule for rule in rules if glob.globmatch(path, rule.paths, flags=glob.GLOBSTAR))
    return next((rule.mode for rule in matches), "allow")


@pytest.mark.parametrize(
    ("owner", "name", "changed", "cause"),
    [
        (filesystem, "_check_fs_permission", stock_matching, "dotfiles"),
        (FilesystemMiddleware, "_with_permissions", lambda self, rules: self, "file tools"),
    ],
)
def test_an_agent_is_not_built_if_its_deny_rule_would_be_weaker(monkeypatch, owner, name, changed, cause):
    _compat.check_permissions.cache_clear()
    monkeypatch.setattr(owner, name, changed)
    with pytest.raises(_compat.IncompatibleLibrary, match=cause):
        create_worker(permissions=DENY)


def test_an_override_that_would_no_longer_be_called_is_refused(monkeypatch):
    monkeypatch.delattr(BaseChatOpenAI, "_get_request_payload")
    with pytest.raises(_compat.IncompatibleLibrary, match="BaseChatOpenAI has no _get_request_payload"):
        _compat.check_openai_hooks(BaseChatOpenAI)


def test_the_typed_keywords_are_all_that_a_worker_takes():
    ours, theirs = (
        {field.name for field in dataclasses.fields(Options)},
        inspect.signature(create_deep_agent).parameters,
    )
    assert set(AgentOptions.__annotations__) == (ours | set(theirs)) - set(inspect.signature(create_worker).parameters)
