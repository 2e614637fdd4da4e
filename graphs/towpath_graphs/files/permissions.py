"""Makes deepagents' file permissions mean what they seem to say."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from deepagents import FilesystemPermission

from towpath_graphs._compat import with_dotfiles
from towpath_graphs.files.access import SCRATCH


def rules_of(permissions: Sequence[FilesystemPermission] | None) -> list[FilesystemPermission]:
    """The user's rules, matching dotfiles too.

    What was moved out of an agent's context stays readable. So do the folders above an allowed path, because a search
    that starts in a denied folder is refused outright; the names that it finds are still filtered one by one.
    """
    if not permissions:
        return []
    rules = [_readable([f"/{folder}/**" for folder in SCRATCH]), *permissions]
    reads = [rule for rule in permissions if "read" in rule.operations]
    above = {folder for rule in reads if rule.mode == "allow" for path in rule.paths for folder in _above(path)}
    if above and (denial := next((rule for rule in reads if rule.mode == "deny"), None)):
        rules.insert(rules.index(denial), _readable(sorted(above)))
    return with_dotfiles(rules)


def _readable(paths: list[str]) -> FilesystemPermission:
    return FilesystemPermission(operations=["read"], paths=paths)


def _above(pattern: str) -> list[str]:
    literal = re.split(r"[*?\[{]", pattern)[0]
    return [str(folder) for folder in PurePosixPath(literal + "x").parents]
