"""Finds a quote in a text. Typography may differ; a word or a number may not."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

import regex

from towpath_store.citations.typography import compile_pattern, encode, fold, literal_pattern

MOST_CANDIDATES = 500
"""Places that are tried for one quote on each side of its line."""
LONGEST = 10_000
"""A longer quote must be exact."""
SHORT_PART, NEAR_LINES, MOST_PARTS = 12, 5, 20
"""A part with fewer characters than `SHORT_PART` could be anywhere, so it counts only near a longer one."""

_BLOCK = re.compile(r".{1,1000}[^ ]{0,1000}", re.DOTALL)
_LINE_END = re.compile("\n")
_IN_LINK = re.compile(r"[^\[\]\n]{0,500}\]\(")
_ELLIPSIS = re.compile(r"[\[(]?(?:\.(?: ?\.){2,}|\u2026)[\])]?")
_MARKS = regex.compile(r"[\p{M}\u1160-\u11ff]+")
_AROUND = 40
_WHOLE = regex.compile(
    r"""
    \p{Cased}[\p{Cased}\p{M}]*(?:'t\b)?
    | (?:(?<![^\s(])-)? (?:
        (?<![\d,]) (?:\d{1,3}(?:[,.']\d{2,3})+(?:[.,]\d+)? | \d+,\d+) (?!,\S|\d)  # but not the fields of a CSV row
        | (?:(?<![\w.])\.)? \d+(?:\.\d+)*
    )
    """,
    regex.VERBOSE,
)
"""A word or a number. Scripts without case have no word ends that a pattern could find."""

Span = tuple[int, int]


class Match(NamedTuple):
    """A quote in the source's own words, which are `text[start:end]`. Lines count from 1."""

    quote: str
    line: int
    last_line: int
    page: int | None
    start: int
    end: int


class Parts(NamedTuple):
    """The parts of a shortened quote: those that the source has, in the quote's order, and the others."""

    found: list[Match]
    missing: list[str]


class Source:
    """A text to find quotes in. Make one for each text, and use a large one off the event loop.

    `page_starts` has the first line of each page or slide.
    """

    def __init__(self, text: str, page_starts: Sequence[int] = ()) -> None:
        self.text = text
        self._page_starts = page_starts

    @property
    def line_count(self) -> int:
        return bisect_left(self._line_starts, len(self.text))

    def page_of(self, line: int) -> int | None:
        return bisect_right(self._page_starts, line) or None

    def find(self, quote: str, line: int = 1, *, whole_words: bool = True) -> Match | None:
        """The place of a quote that is nearest to `line`, or None if the text does not have it.

        With `whole_words`, it may not begin or end inside a word or a number: "pay 100" is not in "pay 1000".
        """
        if not fold(quote := quote.strip()).strip():
            return None
        line = min(max(line, 1), len(self._line_starts))
        at = self._line_starts[line - 1]
        found: list[Match] = []
        for spans in (self._exact, self._folded, self._linked):
            for candidates in (spans(quote, at), spans(quote, 0)):
                for start, end in islice(candidates, MOST_CANDIDATES):
                    if whole_words and (self._splits(start) or self._splits(end)):
                        continue
                    found.append(self._match(start, end))
                    if found[-1].line == line:
                        return found[-1]
                    if start >= at:
                        break
        return min(found, key=lambda each: max(each.line - line, line - each.last_line, 0), default=None)

    def find_parts(self, quote: str, line: int = 1) -> Parts:
        """As `find`, for a quote that a model may have shortened with "..." or set in a sentence of its own.

        What was left out can change the meaning, so show the parts as separate quotes and never join them.
        """
        if whole := self._find_loosely(quote, line):
            return Parts([whole], [])
        parts = [part.strip() for part in _ELLIPSIS.split(quote) if any(map(str.isalnum, part))]
        matches: dict[str, Match] = {}
        for part in sorted(parts[:MOST_PARTS], key=len, reverse=True):
            longest = next(iter(matches.values()), None)
            if not (match := self._find_loosely(part, longest.line if longest else line)):
                continue
            near = (max(each.line - match.last_line, match.line - each.last_line) for each in matches.values())
            if len(part) >= SHORT_PART or len(parts) == 1 or any(lines <= NEAR_LINES for lines in near):
                matches[part] = match
        missing = [part for part in parts if part not in matches]
        return Parts([matches[part] for part in dict.fromkeys(parts) if part in matches], missing)

    def _find_loosely(self, quote: str, line: int) -> Match | None:
        bare = fold(quote).strip().lstrip("\"' ").rstrip("\"'.,;: ")
        spellings = dict.fromkeys([quote, bare, bare[:1].swapcase() + bare[1:]] if " " in bare else [quote, bare])
        return next(filter(None, (self.find(spelling, line) for spelling in spellings)), None)

    def _exact(self, quote: str, at: int) -> Iterator[Span]:
        while (at := self.text.find(quote, at)) >= 0:
            yield at, at + len(quote)
            at += 1

    def _linked(self, quote: str, at: int) -> Iterator[Span]:
        """A quote of a web page may leave out the marks and addresses of its links."""
        if self._has_links:
            for start, end in islice(self._folded(quote, at, links=True), MOST_CANDIDATES):
                if "](" in self.text[start:end] or _IN_LINK.match(self.text, end):
                    yield start, end

    def _folded(self, quote: str, at: int, *, links: bool = False) -> Iterator[Span]:
        if len(quote) > LONGEST:
            return
        try:
            pattern = compile_pattern(literal_pattern(fold(quote).strip(), links=links))
        except ValueError:
            return
        folded = self._folded_text
        at = folded.offset_of(at)
        while found := pattern.search(folded.content, at):
            yield folded.span_of(*found.span())
            at = found.start() + 1

    def _splits(self, at: int) -> bool:
        before, after = fold(self.text[max(at - _AROUND, 0) : at]), fold(self.text[at : at + _AROUND])
        return any(unit.start() < len(before) < unit.end() for unit in _WHOLE.finditer(before + after))

    def _match(self, start: int, end: int) -> Match:
        first, last = bisect_right(self._line_starts, start), bisect_right(self._line_starts, end - 1)
        return Match(self.text[start:end], first, last, self.page_of(first), start, end)

    @cached_property
    def _has_links(self) -> bool:
        return "](" in self.text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_END.finditer(self.text))]

    @cached_property
    def _folded_text(self) -> "_FoldedText":
        return _FoldedText(self.text)


class _FoldedText:
    """A text folded and encoded block by block, so that a place in it can be traced back within one block."""

    def __init__(self, text: str) -> None:
        self._blocks = _BLOCK.findall(text) or [""]
        folded = [encode(fold(block)) for block in self._blocks]
        self.content = b"".join(folded)
        self._starts = list(accumulate(map(len, self._blocks[:-1]), initial=0))
        self._offsets = list(accumulate(map(len, folded[:-1]), initial=0))

    def offset_of(self, at: int) -> int:
        index = bisect_right(self._starts, at) - 1
        return self._offsets[index] + self._size(index)(at - self._starts[index])

    def span_of(self, start: int, end: int) -> Span:
        first = bisect_right(self._offsets, start) - 1
        last = bisect_left(self._offsets, end) - 1
        left = bisect_right(range(len(self._blocks[first]) + 1), start - self._offsets[first], key=self._size(first))
        block, size = self._blocks[last], self._size(last)
        right = bisect_left(range(len(block) + 1), end - self._offsets[last], key=size)
        # An accent that stands apart belongs to its letter, and need not make the folded letter longer.
        right += len(marks[0]) if (marks := _MARKS.match(block, right)) else 0
        return self._starts[first] + left - 1, self._starts[last] + right

    def _size(self, index: int) -> Callable[[int], int]:
        block = self._blocks[index]
        return lambda length: len(encode(fold(block[:length])))
