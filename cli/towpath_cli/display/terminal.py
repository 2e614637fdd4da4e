"""All output goes through this module. Text loses its control sequences here, and is never read as Rich markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache

from pydantic_core import to_jsonable_python
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

PIPE_WIDTH = 240
CONTROLS = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)"  # titles, links, the clipboard
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def clean(text: str) -> str:
    """Without anything that a terminal would obey, but for line feeds and tabs."""
    return CONTROLS.sub("", text)


def one_line(text: str, width: int = 200) -> str:
    """Clean, on one line, and cut to a width."""
    line = " ".join(clean(text[: width * 20]).split())
    return line if cell_len(line) <= width else f"{set_cell_size(line, width - 1)}…"


@cache
def console(*, stderr: bool) -> Console:
    """Rich's console on one of the two streams."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str, style: str = "dim") -> None:
    """Tell the user something, on stderr."""
    console(stderr=True).print(Text(clean(message), style))


def warn(message: str) -> None:
    """Give a warning, on stderr."""
    say(f"Warning: {message}", "yellow")


def print_error(message: str) -> None:
    """Say why the command failed."""
    console(stderr=True).print(Text.assemble(("Error: ", "bold red"), clean(message)))


def emit(text: str) -> None:
    """Print what was asked for, on stdout, neither wrapped nor styled."""
    print(clean(text).rstrip("\n"), flush=True)


def emit_json(value: object, *, indent: int | None = 2) -> None:
    """Print JSON on stdout. Control characters are escaped, so nothing is lost."""
    text = json.dumps(to_jsonable_python(value), indent=indent, ensure_ascii=False)
    print(CONTROLS.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text), flush=True)


def emit_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """Print aligned columns, one line a row. On a terminal the last column is cut to fit."""
    out = console(stderr=False)
    cells = [[Text(heading, "bold") for heading in headings]]
    cells += [[cell if isinstance(cell, Text) else Text(one_line(cell)) for cell in row] for row in rows]
    widths = [max(row[column].cell_len for row in cells) for column in range(len(headings) - 1)]
    for row in cells:
        for cell, width in zip(row, widths, strict=False):
            cell.align("left", width)
        line = Text("  ").join(row)
        if out.is_terminal:
            line.truncate(out.width, overflow="ellipsis")
        out.print(line)


def interactive() -> bool:
    """Whether a person can be asked."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()
