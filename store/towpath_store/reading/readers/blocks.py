"""Turns anydoc's model of a document into lines.

anydoc's own Markdown puts emphasis marks and escapes inside sentences, where they would spoil a true quote.
"""

import re
from collections.abc import Iterable, Iterator

import anydoc

from towpath_store.reading.output import ENCRYPTED, Output, table_row
from towpath_store.reading.result import Unreadable

ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
ROMAN |= {"v": 5, "iv": 4, "i": 1}
WORD = re.compile(r"\w+")


def parse(content: bytes, format_name: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(content, format_name)
    except anydoc.EncryptedError:
        raise Unreadable("encrypted", ENCRYPTED) from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable("too_large", f"It is too large or too deeply nested to be read ({error.limit}).") from None


def paragraphs(document: anydoc.Document) -> list[str]:
    """The text of each block, then of each footnote and endnote."""
    writer = BlockWriter(document.notes)
    return [*writer.blocks(document.blocks), *writer.notes(document.notes)]


def write_all(texts: list[str], source: Iterable[str], output: Output) -> None:
    """Write the texts, then each paragraph of the source that they lack, such as one from an unusual text box."""
    for text in texts:
        output.paragraph(text)
    known = set(WORD.findall("\n".join(texts)))
    for text in dict.fromkeys(source):
        words = WORD.findall(text)
        if sum(word not in known for word in words) > len(words) / 2:
            output.paragraph(f"[Other text: {text}]")


class BlockWriter:
    def __init__(self, notes: list[anydoc.Note]) -> None:
        self.marks = {note.id: f"[^{number}]" for number, note in enumerate(notes, 1)}
        """What stands in the text where a note is referred to."""

    def blocks(self, blocks: list[anydoc.Block]) -> Iterator[str]:
        return (text for block in blocks if (text := self._block(block)).strip())

    def notes(self, notes: list[anydoc.Note]) -> list[str]:
        return [f"{self.marks[note.id]}: {self.one_line(note.blocks)}" for note in notes]

    def one_line(self, blocks: list[anydoc.Block]) -> str:
        return " ".join(" ".join(self.blocks(blocks)).split())

    def _block(self, block: anydoc.Block) -> str:
        if (items := block.list) is not None:
            return "\n".join(self._items(items))
        if (table := block.table) is not None:
            return "\n".join(self._rows(table))
        if (inner := block.blocks) is not None:
            return "> " + "\n".join(self.blocks(inner)).replace("\n", "\n> ")
        if block.kind == "math":
            return f"$${block.text}$$"
        text = block.text or self._inlines(block.content or []).strip()
        return f"{'#' * block.level} {text}" if block.level and text else text

    def _items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            label = item.marker_label or _label(items.marker, number)
            yield f"{label} " + "\n".join(self.blocks(item.blocks)).replace("\n", "\n   ")

    def _rows(self, table: anydoc.Table) -> Iterator[str]:
        for number, row in enumerate(table.grid):
            cells = [
                self.one_line(cell.blocks) if (cell := slot.cell) else "←" if slot.origin_row == number else "↑"
                for slot in row
            ]
            yield table_row(cells)
            if number == 0:
                yield table_row(["---"] * len(cells))

    def _inlines(self, inlines: list[anydoc.Inline]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                text, target = self._inlines(inline.content or []), inline.target
                return (
                    f"{text} <{target.value}>"
                    if target and target.kind == "external" and target.value != text
                    else text
                )
            case "image":
                return f"[Picture: {' '.join(inline.alt.split())}]" if inline.alt else ""
            case "note_ref":
                return self.marks.get(inline.note_id or "", "")
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "[x]" if inline.checked else "[ ]"
        text = inline.text or ""
        return f"~~{text}~~" if inline.style and inline.style.strike and text.strip() else text


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = str(number)
    if marker.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif marker.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, value in ROMAN.items():
            count, number = divmod(number, value)
            label += letters * count
    return f"{label.upper() if marker.startswith('upper') else label}."
