"""Matches paths against a glob. A pair of braces can expand to a thousand patterns, so the work is `bounded`."""

from collections.abc import Mapping

from wcmatch import glob

from towpath_store import bounded

SECONDS = 2.0


async def matching(pattern: str, paths: Mapping[str, str]) -> list[str]:
    """The keys whose relative paths match, by deepagents' rules. A pattern that cannot be used raises `ValueError`."""
    if ".." in pattern.replace("\\", "/").split("/"):
        raise ValueError(f"Path traversal not allowed in glob pattern {pattern!r}")
    try:
        return await bounded.acall(SECONDS + len(paths) / 10_000, _matching, pattern, paths)
    except bounded.TooCostly as error:
        raise ValueError(f"Matching the glob pattern {pattern[:200]!r} {error}. Use fewer wildcards.") from None


def _matching(pattern: str, paths: Mapping[str, str]) -> list[str]:
    compiled = glob.compile(pattern.lstrip("/"), flags=glob.BRACE | glob.GLOBSTAR)
    return [key for key, path in paths.items() if compiled.match(path if "/" in pattern else path.rpartition("/")[2])]
