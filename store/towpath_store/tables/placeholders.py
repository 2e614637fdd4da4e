"""`{column}` in a map's prompt. `{{column}}` is the text itself, and so is any JSON."""

import json
import re
from collections.abc import Sequence
from typing import Any

LISTED_COLUMNS = 50
_BRACES = re.compile(r"\{\{([^{}\n]{1,200})\}\}|\{([^{}\n]{1,200})\}")
_NAME = re.compile(r"""\w[^"':,]*""")


def cell_text(cell: Any) -> str:
    """A cell as a model reads it."""
    return cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)


def named_columns(prompt: str) -> list[str]:
    """What the prompt names between braces."""
    return [name for found in _BRACES.finditer(prompt) if _NAME.fullmatch(name := (found[2] or "").strip())]


def same_name(name: str) -> str:
    """A spelling in which two names are equal if they differ only in case or spaces."""
    return " ".join(name.casefold().split())


class Template:
    """A prompt for rows with these columns. Raises `ValueError` if it names another."""

    def __init__(self, prompt: str, columns: Sequence[str]) -> None:
        places = {same_name(name): place for place, name in reversed(list(enumerate(columns)))}
        self._pieces: list[str | int] = []
        self._columns, end = columns, 0
        for found in _BRACES.finditer(prompt):
            name = found[2] or ""
            place = columns.index(name) if name in columns else places.get(same_name(name))
            if place is None and _NAME.fullmatch(name.strip()):
                listed = ", ".join(columns[:LISTED_COLUMNS]) + (" and more" if len(columns) > LISTED_COLUMNS else "")
                raise ValueError(
                    f"The prompt names {{{name}}}, and there is no such column. The columns are: {listed}. "
                    f"To mean the text itself, write {{{{{name}}}}}."
                )
            literal = f"{{{found[1]}}}" if found[1] else found[0]
            self._pieces += [prompt[end : found.start()], literal if place is None else place]
            end = found.end()
        self._pieces.append(prompt[end:])
        self.named = sorted({piece for piece in self._pieces if isinstance(piece, int)})
        self.shown = self.named or list(range(len(columns)))
        """The places of the columns that the model sees."""

    def filled(self, cells: Sequence[Any]) -> str:
        return "".join(cell_text(cells[piece]) if isinstance(piece, int) else piece for piece in self._pieces)

    def unfilled(self) -> str:
        """The prompt for a row that is given beside it."""
        return self.filled([f"(the item's {name})" for name in self._columns])

    def as_text(self, cells: Sequence[Any]) -> str:
        """The cells that are shown, each after its column's name."""
        return "\n".join(f"{self._columns[place]}: {cell_text(cells[place])}" for place in self.shown)
