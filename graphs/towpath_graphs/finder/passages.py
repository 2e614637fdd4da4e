"""Scored passages: their order, and how they are shown."""

import re
from collections.abc import Iterable
from textwrap import dedent

from towpath.models.result import Passage

BEST = 10
NOTHING = "No passage in the inputs matches the question."


def best_passages(passages: Iterable[Passage], count: int = BEST) -> list[Passage]:
    """The best first, each once. Ties are broken by place, so the order does not depend on who found what."""
    ordered = sorted(passages, key=lambda passage: (-passage.score, passage.path, passage.line, passage.quote))
    distinct = {(passage.path, passage.line, passage.quote): passage for passage in ordered}
    return list(distinct.values())[:count]


def render_passages(passages: Iterable[Passage]) -> str:
    """Markdown that also reads well as it is. Paths and quotes are code, so nothing in them becomes markup."""
    return "\n\n".join(_render(number, passage) for number, passage in enumerate(passages, 1)) or NOTHING


def _render(number: int, passage: Passage) -> str:
    tick, fence = _longer_backticks(passage.path, 1), _longer_backticks(passage.quote, 3)
    pad = " " if "`" in passage.path else ""
    marker = f"{number}. "
    quote = dedent(passage.quote).replace("\r", "\n").split("\n")
    block = "\n".join(" " * len(marker) + line if line else "" for line in (fence, *quote, fence))
    page = f" (page {passage.page})" if passage.page else ""
    return f"{marker}{tick}{pad}{passage.path}:{passage.line}{pad}{tick}{page}\n{block}"


def _longer_backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
