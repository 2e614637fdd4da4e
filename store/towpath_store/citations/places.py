"""Finds each `path:line` in a text, and the input that it names."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

_LINES = re.compile(r":(\d{1,9})(?:[-\u2013](\d{1,9}))?(?!\d)")
_START = regex.compile(r"(?<![\p{Cased}\d_./-])(?=\S)")
_TOKEN = regex.compile(r"(?r)[\w./-]*")


class Place(NamedTuple):
    """`text[start:end]` is the whole of it. `name` is None if `written` names no input."""

    name: str | None
    written: str
    line: int
    last_line: int
    start: int
    end: int


class InputNames:
    """The ways to write each input's path: as submitted, under /inputs/, or by a file name that only it has."""

    def __init__(self, names: frozenset[str]) -> None:
        files = Counter(name.rpartition("/")[2] for name in names)
        self._names = {file: name for name in names if files[file := name.rpartition("/")[2]] == 1}
        self._names |= {f"{name}.txt": name for name in names if name.lower().endswith(".pdf")}
        for prefix in ("/", "./", "inputs/", "/inputs/", ""):
            self._names |= {prefix + name: name for name in names}
        self._longest = max(map(len, self._names), default=0)

    def get(self, written: str) -> str | None:
        return self._names.get(written)

    def places(self, text: str) -> Iterator[Place]:
        """The longest name wins, so `old lease.txt:2` is not taken for `lease.txt:2`."""
        after = 0
        for lines in _LINES.finditer(text):
            colon, line = lines.start(), int(lines[1])
            starts = (each.start() for each in _START.finditer(text, max(after, colon - self._longest), colon))
            start = next((at for at in starts if text[at:colon] in self._names), None)
            if start is None:
                token = _TOKEN.match(text, max(after, colon - 300), colon)
                start = token.start() if token else colon
            if written := text[start:colon]:
                yield Place(self.get(written), written, line, max(line, int(lines[2] or 0)), start, lines.end())
                after = lines.end() if written in self._names else after


@lru_cache(maxsize=8)
def input_names(names: frozenset[str]) -> InputNames:
    return InputNames(names)
