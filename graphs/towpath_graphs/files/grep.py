"""Finds the lines of texts that hold some words or match a regular expression. Typography is ignored."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NotRequired, Self

from deepagents.backends.protocol import ContextLine, GrepMatch, GrepResult

from towpath_store.citations.typography import compile_pattern, encode, expression_pattern, fold, literal_pattern

MOST_LINES = 1000
LINE_CHARS = 400


class Query(str):
    """A pattern with the options that deepagents' backends have no argument for. To those it is plain text.

    Towpath's backends answer it with `Found` for every file that matches, but with more than its first line only
    until `limit` lines are found.
    """

    regex: bool
    context: int
    limit: int

    def __new__(cls, pattern: str, *, regex: bool = False, context: int = 0, limit: int = MOST_LINES) -> Self:
        query = super().__new__(cls, pattern)
        query.regex, query.context, query.limit = regex, context, limit
        return query


class Found(GrepMatch):
    """`count` is that of all the file's matching lines. It is 0 for a file that could not be searched."""

    count: NotRequired[int]


class Grep:
    """One search, given its texts a few at a time. Raises `ValueError` for a bad pattern."""

    def __init__(self, pattern: str, max_count: int | None = None) -> None:
        self._counts = isinstance(pattern, Query)
        limit = MOST_LINES if max_count is None else max(0, min(max_count, MOST_LINES))
        self._query = pattern if isinstance(pattern, Query) else Query(pattern, limit=limit)
        try:
            source = expression_pattern(pattern) if self._query.regex else literal_pattern(pattern)
            self._pattern = compile_pattern(source, within_lines=self._query.regex)
        except ValueError as error:
            raise ValueError(f"The pattern cannot be used: {error}. The syntax is RE2's.") from None
        self._found: list[GrepMatch] = []
        self._truncated = False

    @property
    def done(self) -> bool:
        """Whether more texts would change nothing."""
        return self._truncated and not self._counts

    def add(self, texts: Mapping[str, str]) -> None:
        """This blocks."""
        for path, text in texts.items():
            spans = self._spans(encode(fold(text)))
            room = max(self._query.limit - len(self._found), self._counts)
            shown = [span for _, span in zip(range(room), spans, strict=False)]
            more = sum(1 for _ in spans) if self._counts else int(next(spans, None) is not None)
            self._truncated |= more > 0
            lines = text.removesuffix("\n").split("\n") if shown else []
            for span in shown:
                found = _found(path, lines, span, self._query.context)
                self._found.append(Found(**found, count=len(shown) + more) if self._counts else found)

    def skip(self, paths: Iterable[str]) -> None:
        """Note files that have no text."""
        if self._counts:
            self._found += [Found(path=path, line=0, text="", count=0) for path in paths]

    def result(self) -> GrepResult:
        return GrepResult(matches=self._found, truncated=self.done)

    def _spans(self, content: bytes) -> Iterator[tuple[int, int, float]]:
        """For each line on which a match begins: its number, the match's last line, and how far along it begins."""
        line, at = 1, 0
        while at < len(content) and (match := self._pattern.search(content, at)):
            start, end = match.span()
            left = max(content.rfind(b"\n", at, start) + 1, at)
            if left == len(content):
                return
            line += content.count(b"\n", at, left)
            at = content.find(b"\n", start) + 1 or len(content)
            yield line, line + content.count(b"\n", start, max(end - 1, 0)), (start - left) / (at - left)
            line += 1


def grep_texts(texts: Mapping[str, str], pattern: str, max_count: int | None) -> GrepResult:
    """A whole search at once. This blocks."""
    try:
        grep = Grep(pattern, max_count)
    except ValueError as error:
        return GrepResult(error=str(error))
    grep.add(texts)
    return grep.result()


def _found(path: str, lines: list[str], span: tuple[int, int, float], context: int) -> GrepMatch:
    first, last, along = span
    found = GrepMatch(path=path, line=first, text=_clipped(lines[first - 1], along))
    if context or last > first:
        found["context_before"] = _context(lines, max(first - context, 1), first - 1)
        found["context_after"] = _context(lines, first + 1, last + context)
    return found


def _context(lines: list[str], first: int, last: int) -> list[ContextLine]:
    return [
        ContextLine(line=number, text=_clipped(text, 0)) for number, text in enumerate(lines[first - 1 : last], first)
    ]


def _clipped(line: str, along: float) -> str:
    """Of a long line, the part around the match."""
    left = max(0, min(int(along * len(line)) - LINE_CHARS // 4, len(line) - LINE_CHARS))
    return ("…" if left else "") + line[left : left + LINE_CHARS] + ("…" if left + LINE_CHARS < len(line) else "")
