"""The `grep` tool: deepagents' arguments, and also regular expressions, context and true counts."""

import asyncio
from collections import Counter
from typing import Any, cast

from deepagents.backends.protocol import GrepMatch
from deepagents.backends.utils import format_grep_matches, validate_path
from deepagents.middleware.filesystem import GrepSchema
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import Field

from towpath_graphs._compat import FileTools
from towpath_graphs.files.grep import MOST_LINES, Found, Query
from towpath_graphs.files.mounts import JOB_FOLDERS
from towpath_graphs.model.tokens import clip
from towpath_graphs.runtime.context import job_has_web
from towpath_store.files.job_path import JobPath

MOST_CONTEXT = 20
NAMED_UNREAD = 5
REGEX_SIGNS = ("|", ".*", ".+", "\\", "(?i)")


class GrepArguments(GrepSchema):
    regex: bool = False
    context: int = Field(default=0, ge=0)


def grep_tool(stock: BaseTool, owner: FileTools, tokens: int, *, own_backend: bool) -> BaseTool:
    async def grep(**given: Any) -> str:
        asked = GrepArguments(**given)
        path = None if asked.path is None else readable_path(owner, asked.path)
        folders = (*JOB_FOLDERS, JobPath.WEB) if await job_has_web() else JOB_FOLDERS
        if asked.regex and own_backend and (path or "").strip("/").partition("/")[0] not in folders:
            raise ToolException("Error: regex works only with a path in /inputs/, /tasks/ or /outputs/.")
        mode = "content" if asked.context and asked.output_mode != "count" else asked.output_mode
        limit = min(asked.max_count or MOST_LINES, MOST_LINES)
        context = min(asked.context, MOST_CONTEXT)
        query = Query(asked.pattern, regex=asked.regex, context=context, limit=limit if mode == "content" else 0)
        result = await owner.backend.agrep(query, path, asked.glob)
        if result.error and not result.matches:
            raise ToolException(result.error)
        matches = await asyncio.to_thread(owner.without_denied, result.matches or [])
        report = await asyncio.to_thread(_report, matches, query, mode, limit, tokens)
        cut_short = result.error or ("The search stopped early, so there may be more." if result.truncated else None)
        return f"{report}\n\n{cut_short}" if cut_short else report

    return StructuredTool(
        name=stock.name,
        description=stock.description,
        args_schema=GrepArguments,
        coroutine=grep,
        handle_tool_error=True,
    )


def readable_path(owner: FileTools, given: str) -> str:
    """The path in its normal form. Raises `ToolException` as the stock tools would refuse it."""
    try:
        path = validate_path(given)
    except ValueError as error:
        raise ToolException(f"Error: {error}") from None
    if refusal := owner.read_refusal(path):
        raise ToolException(refusal)
    return path


def unread_note(paths: list[str]) -> str:
    more = f" and {len(paths) - NAMED_UNREAD:,} more" if len(paths) > NAMED_UNREAD else ""
    return f"Not searched, for lack of text: {', '.join(paths[:NAMED_UNREAD])}{more}."


def _report(found: list[GrepMatch], query: Query, mode: str, limit: int, tokens: int) -> str:
    counts = Counter(match["path"] for match in found)  # Another backend gives every line, and no count.
    for match in cast(list[Found], found):
        counts[match["path"]] = match.get("count", counts[match["path"]])
    unread, counts = sorted(path for path, count in counts.items() if not count), +counts
    if mode == "content":
        entries = [match for match in found if match["path"] in counts]
        whole = format_grep_matches(entries[:limit], "content")
        complete = min(len(entries), limit) == counts.total()
    else:
        rows = [f"{path}: {count}" if mode == "count" else path for path, count in sorted(counts.items())]
        whole, complete = "\n".join(rows[:limit]) or "No matches found", len(rows) <= limit
    shown = clip(whole, tokens)
    parts = [whole if shown == whole else shown.rpartition("\n")[0]]
    total = f"In all: {counts.total():,} matching line(s) in {len(counts):,} file(s)."
    if shown != whole or not complete:
        parts.append(f"{total} Not all are shown; narrow the pattern or the path.")
    elif mode == "count" and len(counts) > 1:
        parts.append(total)
    if not counts and not query.regex and any(sign in query for sign in REGEX_SIGNS):
        parts.append("The pattern was taken literally. Set regex to true for a regular expression.")
    return "\n\n".join([*parts, *([unread_note(unread)] if unread else [])])
