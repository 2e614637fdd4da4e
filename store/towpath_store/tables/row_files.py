"""The rows of a CSV, TSV, workbook or JSON Lines file, as people save them. Cells are kept as they are."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import orjson

from towpath_store import bounded
from towpath_store.reading.formats import HEAD_BYTES, format_of, suffix_of
from towpath_store.reading.result import Unreadable
from towpath_store.reading.text import BAD_BYTES, decode
from towpath_store.tables.placeholders import same_name

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 500_000, 2_000, 20_000_000
SECONDS = 120
LOOKED_AT = 200
"""The separator and the header are told from this many rows."""
SEPARATORS = ",;\t|"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_CODE_BLOCK = re.compile(r"```\w*(\r?\n.*\n)```\s*", re.DOTALL)

T = TypeVar("T")
Line = tuple[int, list[Any]]
"""A row's cells, after the number of its first line."""


class RowFile(NamedTuple):
    """Every row has one cell for each column. `notes` say what was left out."""

    columns: list[str]
    rows: list[Line]
    notes: Sequence[str] = ()
    cells_span_lines: bool = False


async def read_rows(name: str, content: bytes, wanted: Sequence[str] = ()) -> RowFile:
    """`wanted` are the columns that the prompt names, which help to find the header. Raises `ValueError`."""
    return await _bounded(parse_rows, name, content, wanted)


async def read_columns(name: str, content: bytes, wanted: Sequence[str] = ()) -> list[str]:
    """The columns of a file whose rows can all be read. Raises `ValueError`."""
    return await _bounded(_parse_columns, name, content, wanted)


async def _bounded(parse: Callable[..., T], name: str, content: bytes, wanted: Sequence[str]) -> T:
    try:
        return await bounded.acall(SECONDS, parse, name, content, wanted)
    except bounded.TooCostly as error:
        raise ValueError(f"The rows of {name} cannot be read: that {error}.") from None


def _parse_columns(name: str, content: bytes, wanted: Sequence[str]) -> list[str]:
    return parse_rows(name, content, wanted).columns


def parse_rows(name: str, content: bytes, wanted: Sequence[str] = ()) -> RowFile:
    """As `read_rows`, in this process."""
    try:
        found = _parse(name, content, {same_name(column) for column in wanted})
    except (ValueError, Unreadable) as error:
        raise ValueError(f"The rows of {name} cannot be read. {error}") from None
    if not found.rows:
        raise ValueError(f"{name} has no rows{' below its header' if found.columns else ''}.")
    return found


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, of which one that is repeated gets `_2`, `_3` and so on."""
    taken: dict[str, None] = {}
    for name in names:
        spellings = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
        taken[next(each for each in spellings if each not in taken)] = None
    return list(taken)


def _parse(name: str, content: bytes, wanted: set[str]) -> RowFile:
    kind = format_of(name, content[:HEAD_BYTES]) if content else "text"
    if kind in ("zip", "ole"):
        return _workbook(content, wanted)
    if kind != "text":
        raise ValueError("It is not CSV, TSV, XLSX or JSON Lines.")
    text, warnings = decode(content)
    if fenced := _CODE_BLOCK.fullmatch(text):  # as when it was copied from a chat
        text = fenced[1]
    is_json = suffix_of(name) in JSON_SUFFIXES or re.match(r'\s*\{\s*"', text)
    found = _json_rows(text) if is_json else _delimited(text, wanted, "\t" if suffix_of(name) == ".tsv" else ",")
    return found._replace(notes=[*found.notes, BAD_BYTES.message]) if BAD_BYTES in warnings else found


def _workbook(content: bytes, wanted: set[str]) -> RowFile:
    from towpath_store.tables.workbook_reader import sheets_of  # its libraries are slow to import

    sheets = {name: lines for name, every in sheets_of(content) if (lines := _filled(every))}
    if not sheets:
        return RowFile([], [])
    name = next((name for name, lines in sheets.items() if _naming(lines, wanted) is not None), next(iter(sheets)))
    found = _under_header(sheets.pop(name), wanted)
    return found._replace(notes=[*found.notes, *(f"The sheet {other} was not read." for other in sheets)])


def _delimited(text: str, wanted: set[str], usual: str) -> RowFile:
    if stated := _SEPARATOR_LINE.match(text):
        text, separator = text[stated.end() :], stated[1]
    else:
        separator = max(dict.fromkeys(usual + SEPARATORS), key=lambda each: _fit(text, each, wanted))
    first = _first_lines(text, separator)
    header = first[_header_place(first, wanted)][1] if first else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    try:
        lines = _filled(_lines(text, separator, strict=True, skipinitialspace=spaced))
    except ValueError:
        if separator != "\t":
            raise
        lines = _filled(_lines(text, separator, quoting=csv.QUOTE_NONE))  # many programs write tabs with no quoting
    return _under_header(lines, wanted)._replace(cells_span_lines=True)


def _lines(text: str, separator: str, **dialect: Any) -> Iterator[Line]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader, number = csv.reader(io.StringIO(text, newline=""), delimiter=separator, **dialect), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f'A quoted cell in the row on line {number} is not closed properly. Inside a quoted cell, write " as "".'
        ) from None


def _first_lines(text: str, separator: str) -> list[Line]:
    return _filled(islice(_lines(text[:1_000_000], separator), LOOKED_AT))


def _fit(text: str, separator: str, wanted: set[str]) -> tuple[bool, float, int]:
    """The right separator gives the prompt's columns, and gives most rows the same number of cells."""
    lines = _first_lines(text, separator)
    widths = Counter(len(cells) for _, cells in lines)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    share = widths[width] / len(lines) if width > 1 else 0
    return _naming(lines, wanted) is not None, share, width


def _filled(lines: Iterable[Line]) -> list[Line]:
    found = list(islice((line for line in lines if _extent(line[1])), MOST_ROWS + LOOKED_AT))
    _check_size(len(found) - LOOKED_AT + 1, 1)
    return found


def _check_size(rows: int, columns: int) -> None:
    for count, most, what in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise ValueError(f"It has more than {most:,} {what}, the most that one map takes.")
    if rows * columns > MOST_CELLS:
        raise ValueError(f"It has more than {MOST_CELLS:,} cells, the most that one map takes.")


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _extent(cells: Sequence[Any]) -> int:
    """How far the row reaches."""
    end = len(cells)
    while end and _is_blank(cells[end - 1]):
        end -= 1
    return end


def _naming(lines: Sequence[Line], wanted: set[str]) -> int | None:
    """The place of the first row that has every column which the prompt names."""
    named = ({same_name(str(cell)) for cell in cells} for _, cells in lines[:LOOKED_AT])
    return next((place for place, names in enumerate(named) if wanted <= names), None) if wanted else None


def _header_place(lines: Sequence[Line], wanted: set[str]) -> int:
    """A title is narrower than the table, and is either half as wide at most or set apart by an empty row."""
    extents = [_extent(cells) for _, cells in lines[:LOOKED_AT]]
    width = sorted(extents)[len(extents) * 3 // 4]
    first_wide = next(place for place, extent in enumerate(extents) if extent >= width)
    place = max((at for at in range(1, first_wide + 1) if lines[at][0] > _last_line(lines[at - 1]) + 1), default=0)
    while place < first_wide and 2 * sum(not _is_blank(cell) for cell in lines[place][1]) <= width:
        place += 1
    named = _naming(lines, wanted)
    return place if named is None or _naming(lines[place : place + 1], wanted) == 0 else named


def _last_line(line: Line) -> int:
    return line[0] + sum(cell.count("\n") for cell in line[1] if isinstance(cell, str))


def _under_header(lines: list[Line], wanted: set[str]) -> RowFile:
    if not lines:
        return RowFile([], [])
    place = _header_place(lines, wanted)
    (header_line, header), rows = lines[place], lines[place + 1 :]
    _check_size(len(rows), len(header))
    for number, cells in rows:
        if len(cells) > len(header) and (extent := _extent(cells)) > len(header):
            raise ValueError(
                f"Line {number} has {extent} cells, and the header on line {header_line} has {len(header)}. "
                "Put a cell that holds the separator in double quotes."
            )
        cells += [""] * (len(header) - len(cells))
    used = [at for at, name in enumerate(header) if not (_is_blank(name) and all(_is_blank(r[at]) for _, r in rows))]
    columns = unique_names(str(header[at]).strip() or f"column_{at + 1}" for at in used)
    notes = [f"The header is on line {header_line}. What stands above it was left out."] if place else []
    return RowFile(columns, [(number, [cells[at] for at in used]) for number, cells in rows], notes)


def _json_rows(text: str) -> RowFile:
    objects = list(islice(_json_objects(text), MOST_ROWS + 1))
    columns = list(dict.fromkeys(name for _, each in objects for name in each))
    _check_size(len(objects), len(columns))
    return RowFile(columns, [(number, [each.get(name) for name in columns]) for number, each in objects])


def _json_objects(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Objects one after another, each on any number of lines, or in one array."""
    decoder = json.JSONDecoder(parse_int=_whole_number, parse_constant=str)
    between = re.compile(r"[\s,\[\]\ufeff]*" if text.lstrip().startswith("[") else r"[\s,\ufeff]*")
    line, counted, at = 1, 0, 0
    while (gap := between.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, at = decoder.raw_decode(text, start)
            orjson.dumps(value)
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"The row on line {line} is not valid JSON: {getattr(error, 'msg', error)}.") from None
        if not isinstance(value, dict):
            raise ValueError(f'Line {line} is not a JSON object, such as {{"text": "..."}}.')
        yield line, value


def _whole_number(digits: str) -> int | str:
    """A number that is too large to be stored is kept as its digits."""
    with suppress(ValueError):
        if abs(number := int(digits)) < 2**63:
            return number
    return digits
