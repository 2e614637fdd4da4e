"""Cuts a file into passages at the places where a reader would."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARS = 800
ENOUGH_CHARS = 300
"""A passage of this length takes no further paragraph."""

MARKDOWN = (
    *(".md", ".markdown", ".mdx", ".txt", ".html", ".htm", ".pdf", ".epub", ".eml", ".msg"),
    *(".docx", ".doc", ".odt", ".rtf", ".pptx", ".odp", ".xlsx", ".xlsm", ".xls", ".ods"),
)
PAGE_MARK = re.compile(r"\[(?<!.\[)(?:Page|Slide) \d+(?:, OCR)?\]\n")
MARKDOWN_HEADING = re.compile(r"(?P<level>#{1,6}) +(?P<title>.{1,200})")
DEFINITION = re.compile(
    r"(?:[ \t]*@.*\n){0,5}(?P<level>[ \t]*)(?:(?:async|export|default|pub|public) )*"
    r"(?:def|class|function|func|fn|interface|struct|impl) +(?P<title>\w{1,200}) ?[(:<{\[]"
)
UNDERLINED = re.compile(r"(?P<level>)(?P<title>\w.{0,200}+)\n(?:={3,}|-{3,}|~{3,})$", re.MULTILINE)
FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)

# From the best place to cut a long block to the worst.
SEAMS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t]*\n",
        r"\n(?=[-*+|] |\d+[.)] )",
        r"[.!?:]\n",
        r"(?<!-)\n",
        r"\n",
        r"[.!?] |[\u3002\uff01\uff1f]",
        r"\s",
    )
]


class Excerpt(NamedTuple):
    """A passage before it is scored. `headings` are those that it stands under."""

    line: int
    start: int
    quote: str
    headings: str


def cut(path: str, text: str) -> Iterator[Excerpt]:
    """The passages of a text, in order. Each is a slice of one page. Only blank space and page marks are left out."""
    line, counted, markdown = 1, 0, path.lower().endswith(MARKDOWN)
    edges = [0, *(edge for mark in PAGE_MARK.finditer(text) for edge in mark.span()), len(text)]
    for top, bottom in zip(edges[::2], edges[1::2], strict=True):
        page = text[top:bottom]
        for start, end, headings in _spans(page, markdown=markdown):
            line += text.count("\n", counted, top + start)
            counted = top + start
            if quote := page[start:end].rstrip():
                yield Excerpt(line, counted, quote, headings)


def _spans(text: str, *, markdown: bool) -> Iterator[tuple[int, int, str]]:
    trail: list[tuple[int, str]] = []
    start = end = 0
    bare = False  # The passage so far is only headings, or leads into what follows.
    for left, right in _blocks(text, markdown=markdown):
        heading = (MARKDOWN_HEADING if markdown else DEFINITION).match(text, left) or UNDERLINED.match(text, left)
        full = heading or end - start >= ENOUGH_CHARS or right - start > MAX_CHARS
        if end > start and full and not (bare and left - start < MAX_CHARS * 3 // 4):
            yield start, end, _titles(trail)
            start = end
        start = left if start == end else start
        if heading:
            level = len(heading["level"])
            trail = [*(above for above in trail if above[0] < level), (level, heading["title"])]
        while right - start > MAX_CHARS:
            end, following = _seam(text, start)
            yield start, end, _titles(trail)
            start = following
        end = right
        bare = bool(heading and heading.end() >= right) or (markdown and text[right - 1] == ":")
    yield start, end, _titles(trail)


def _titles(trail: list[tuple[int, str]]) -> str:
    return " ".join(title for _, title in trail)


def _blocks(text: str, *, markdown: bool) -> Iterator[tuple[int, int]]:
    """Paragraphs and whole fenced code blocks. A heading starts a block even with no blank line above it."""
    start = end = -1
    fence = ""
    for line in LINE.finditer(text):
        if start < 0:
            start = line.start()
        elif not fence and (line.start() > end + 1 or (markdown and MARKDOWN_HEADING.match(line[0]))):
            yield start, end
            start = line.start()
        end = line.end()
        if markdown and (mark := FENCE.match(line[0])):
            if fence:
                fence = "" if mark[1].startswith(fence) else fence
            elif mark[1][0] == "`" or line.start() == start:  # Tildes below a line of text underline it.
                fence = mark[1]
    if start >= 0:
        yield start, end


def _seam(text: str, start: int) -> tuple[int, int]:
    """Where to end a passage that would be too long, and where the next begins."""
    at = start + MAX_CHARS
    for seam in SEAMS:
        if found := list(seam.finditer(text, start + MAX_CHARS // 4, start + MAX_CHARS)):
            at = found[-1].end()
            break
    following = at
    while text[following] == "\n":
        following += 1
    return at, following
