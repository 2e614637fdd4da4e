"""The lines of a PDF page.

PDFium gives text in the order in which it was drawn, which keeps columns of prose apart. It does not keep a table's
shape, so cells are put back into their rows here, and under their headings with spaces.
"""

import re
import unicodedata
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Any

import pypdfium2.raw as raw

LINE = re.compile("[^\\s\x02\ufffe][^\r\n\x02\ufffe]*[\x02\ufffe]?")
"""PDFium puts one of these two codes in place of a hyphen and the line end after it."""
WORD = re.compile(r"\S+")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
SURROGATE = re.compile("[\ud800-\udfff]")
CHARACTER_WIDTH = 0.42
"""The width of a character in prose, as a share of the line's height."""
CELL_WORDS = 3
MOST_SPACES = 200


@dataclass
class Line:
    cells: list[tuple[float, str]]
    """The left edge and the text of each stretch between wide gaps."""
    right: float
    middle: float
    height: float

    @property
    def text(self) -> str:
        return " ".join(text for _, text in self.cells)

    def is_level_with(self, other: "Line") -> bool:
        return abs(self.middle - other.middle) < max(self.height, other.height) / 2

    def is_left_of(self, other: "Line") -> bool:
        return self.is_level_with(other) and self.right < other.cells[0][0]


def page_text(page: Any, notes: list[Line]) -> str:
    """The page's text, with each note on the line that it stands beside."""
    with closing(page.get_textpage()) as characters:
        text = characters.get_text_range()
        if len(text) != (count := characters.count_chars()):  # Positions in the text must be those of the boxes.
            text = "".join(chr(min(raw.FPDFText_GetUnicode(characters, at), 0x10FFFF)) for at in range(count))
        lines = [_line(characters.raw, found[0].rstrip(), found.start()) for found in LINE.finditer(text)]
    lines = _join_columns(_join_pieces(lines))
    for note in notes:
        _place(note, lines)
    text = _lay_out(lines).replace("\x02", "-").replace("\ufffe", "-")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if SURROGATE.search(text) else text


def _box(characters: Any, index: int) -> Any:
    raw.FPDFText_GetLooseCharBox(characters, index, box := raw.FS_RECTF())
    return box


def _line(characters: Any, text: str, start: int) -> Line:
    first, last = _box(characters, start), _box(characters, start + len(text) - 1)
    height = max(first.top - first.bottom, last.top - last.bottom, 1)
    line = Line([(min(first.left, last.left), text)], max(first.right, last.right), first.top - height / 2, height)
    if RIGHT_TO_LEFT.search(text):
        line.cells = [(line.cells[0][0], _mend_right_to_left(characters, text, start))]
    elif abs(first.top - last.top) < height and last.right - first.left > (len(text) + 4) * height * CHARACTER_WIDTH:
        # Only a line that is wide for its characters can have a gap. Looking at every word of prose is slow.
        starts, right = [(first.left, 0)], first.left
        for word in WORD.finditer(text):
            if (left := _box(characters, start + word.start()).left) - right > height:
                starts.append((left, word.start()))
            right = _box(characters, start + word.end() - 1).right
        ends = [at for _, at in starts[1:]] + [len(text)]
        line.cells = [(left, text[at:end].rstrip()) for (left, at), end in zip(starts, ends, strict=True)]
    return line


def _mend_right_to_left(characters: Any, text: str, start: int) -> str:
    """PDFium reverses the letters of a ligature, which share one box, and sets a vowel mark ahead of its letter."""

    def glyph(at: int) -> tuple[float, float] | int:
        box = _box(characters, start + at)
        return (box.left, box.right) if RIGHT_TO_LEFT.match(text[at]) and text[at].isalpha() else at

    letters = [text[at] for _, run in groupby(range(len(text)), glyph) for at in reversed(list(run))]
    for at in range(1, len(letters) - 1):
        if letters[at - 1] == " " and unicodedata.combining(letters[at]):
            letters[at - 1 : at + 2] = ["", letters[at + 1], letters[at]]
    return "".join(letters)


def _join_pieces(lines: list[Line]) -> list[Line]:
    """PDFium breaks a line at raised text, and at each letter of a line that the page's edge cuts."""
    joined = lines[:1]
    for piece in lines[1:]:
        line, (left, text) = joined[-1], piece.cells[0]
        gap = (left - line.right) / line.height
        if -0.3 < gap < 1 and line.is_level_with(piece):
            raised = text.isdigit() and piece.middle - line.middle > line.height / 10
            start, before = line.cells[-1]
            line.cells[-1:] = [
                (start, before + (" " if gap > 0.12 else "^" if raised else "") + text),
                *piece.cells[1:],
            ]
            line.right = piece.right
        else:
            joined.append(piece)
    return joined


def _join_columns(lines: list[Line]) -> list[Line]:
    """Make rows of a table that was drawn column by column."""
    joined: list[Line] = []
    at = 0
    while at < len(lines):
        pairs = _column_at(lines, at, joined) if at and lines[at].middle > lines[at - 1].middle else []
        for row, cell in pairs:
            row.cells, row.right = row.cells + cell.cells, cell.right
        if not pairs:
            joined.append(lines[at])
        at += len(pairs) or 1
    return joined


def _column_at(lines: list[Line], start: int, rows: list[Line]) -> list[tuple[Line, Line]]:
    """The short lines from `start` downwards, each with the row of short cells that it continues."""
    pairs: list[tuple[Line, Line]] = []
    for at in range(start, len(lines)):
        cell = lines[at]
        row = next((row for row in reversed(rows) if row.is_left_of(cell)), None)
        if row is None or (pairs and cell.middle > pairs[-1][1].middle - cell.height / 2):
            break
        pairs.append((row, cell))
    if len(pairs) < 2:
        return []
    left = median(len(row.cells[-1][1].split()) for row, _ in pairs)
    right = median(len(cell.text.split()) for _, cell in pairs)
    # Prose in Chinese or Japanese has few spaces, but more characters than a cell.
    wide = median(len(cell.text.encode()) for _, cell in pairs) > CELL_WORDS * 12
    return [] if wide or max(left, right) > CELL_WORDS else pairs


def _place(note: Line, lines: list[Line]) -> None:
    left = note.cells[0][0]
    if level := [line for line in lines if line.is_level_with(note)]:
        line = min(level, key=lambda line: max(line.cells[0][0] - note.right, left - line.right, 0))
        line.cells = sorted(line.cells + note.cells)
        return
    above = [at for at, line in enumerate(lines) if line.middle > note.middle]
    nearest = min(above, key=lambda at: lines[at].middle + abs(lines[at].cells[0][0] - left) / 10, default=-1)
    lines.insert(nearest + 1, note)


def _lay_out(lines: list[Line]) -> str:
    if not lines:
        return ""
    margin = min(line.cells[0][0] for line in lines)
    width = median(line.height for line in lines) * CHARACTER_WIDTH
    laid_out = []
    for line in lines:
        text = ""
        for left, cell in line.cells:
            spaces = min(round((left - margin) / width) - len(text), MOST_SPACES) if len(line.cells) > 1 else 0
            text += " " * max(spaces, 2 if text else 0) + cell
        laid_out.append(text)
    return "\n".join(laid_out)
