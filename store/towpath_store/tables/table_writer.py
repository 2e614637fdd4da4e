"""Writes a table as CSV, XLSX or JSON Lines. No cell becomes a formula. All of it blocks, so use a thread."""

import codecs
import csv
import io
import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Protocol

import orjson

from towpath.models.result import Citation
from towpath.models.table import Row, TableFormat
from towpath.models.usage import UsageRow
from towpath_store.tables.records import Manifest
from towpath_store.tables.row_files import unique_names

FORMATS: tuple[TableFormat, ...] = ("csv", "xlsx", "jsonl")
TABLE = "table"
"""The files' name, before the suffix."""
PENDING = "Not done yet."
XLSX_CELL_CHARS = 32_767
CUT = " [Cut short. table.jsonl has all of it.]"
_STARTS_A_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HARMLESS = re.compile(r"[+-]?[\d.,]*(?:\d[eE][+-]?\d+)?%?")


class TableWriter(Protocol):
    def add(self, rows: Iterable[Row]) -> None: ...

    def finish(self) -> bytes: ...


def table_writer(manifest: Manifest, kind: TableFormat) -> TableWriter:
    return _Csv(manifest) if kind == "csv" else _Xlsx(manifest) if kind == "xlsx" else _JsonLines(manifest)


def usage_csv(rows: Iterable[UsageRow]) -> bytes:
    return _csv_file([_csv_lines([UsageRow.model_fields, *(row.model_dump(mode="json").values() for row in rows)])])


class _Layout:
    """The input's columns, the fields, each field's quote and its place, and the error."""

    def __init__(self, manifest: Manifest) -> None:
        self._fields = manifest.fields
        self._cited = self._fields if manifest.request.spec.cite else []
        evidence = [f"{name}_{part}" for name in self._cited for part in ("quote", "source")]
        self.header = unique_names([*manifest.columns, *self._fields, *evidence, "error"])

    def cells(self, row: Row) -> list[Any]:
        cells = [*row.cells.values(), *((row.data or {}).get(name) for name in self._fields)]
        for citations in (row.evidence.get(name, []) for name in self._cited):
            cells += ["\n".join(each.quote for each in citations), "\n".join(map(_place, citations))]
        return [*cells, _error(row)]


class _Csv:
    def __init__(self, manifest: Manifest) -> None:
        self._layout = _Layout(manifest)
        self._parts = [_csv_lines([self._layout.header])]

    def add(self, rows: Iterable[Row]) -> None:
        self._parts.append(_csv_lines(map(self._layout.cells, rows)))

    def finish(self) -> bytes:
        return _csv_file(self._parts)


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(_text(cell)) for cell in cells] for cells in rows)
    return text.getvalue().encode()


def _csv_file(parts: list[bytes]) -> bytes:
    """Excel reads a file with no byte order mark in the system's code page."""
    return b"".join(parts if all(map(bytes.isascii, parts)) else [codecs.BOM_UTF8, *parts])


class _Xlsx:
    def __init__(self, manifest: Manifest) -> None:
        import xlsxwriter  # slow to import

        self._layout, self._saved, self._rows = _Layout(manifest), io.BytesIO(), 0
        folder = tempfile.mkdtemp(prefix="towpath-table-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)  # a cancelled job never calls `finish`
        self._book = xlsxwriter.Workbook(self._saved, {"constant_memory": True, "tmpdir": folder})
        self._book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})  # so the same rows have the same hash
        self._sheet = self._book.add_worksheet("Table")
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, len(self._layout.header) - 1, 24)
        self._write(self._layout.header, self._book.add_format({"bold": True}))

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._write(self._layout.cells(row))

    def finish(self) -> bytes:
        self._sheet.autofilter(0, 0, self._rows - 1, len(self._layout.header) - 1)
        self._book.close()
        return self._saved.getvalue()

    def _write(self, cells: list[Any], style: Any = None) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self._sheet.write_boolean(self._rows, column, cell)
            elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):  # it keeps 15 digits
                self._sheet.write_number(self._rows, column, cell)
            elif text := _text(cell):
                if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would write it as markup
                    text += " "
                whole = len(text) <= XLSX_CELL_CHARS
                self._sheet.write_string(
                    self._rows, column, text if whole else text[: XLSX_CELL_CHARS - len(CUT)] + CUT, style
                )
        self._rows += 1


class _JsonLines:
    """Values keep their types, and the evidence is one object of citations by field."""

    def __init__(self, manifest: Manifest) -> None:
        self._fields, self._cite, self._parts = manifest.fields, manifest.request.spec.cite, list[bytes]()
        self._keys = unique_names([*manifest.columns, *self._fields, *(["evidence"] if self._cite else []), "error"])

    def add(self, rows: Iterable[Row]) -> None:
        self._parts.append(b"".join(map(self._line, rows)))

    def finish(self) -> bytes:
        return b"".join(self._parts)

    def _line(self, row: Row) -> bytes:
        values = [*row.cells.values(), *((row.data or {}).get(name) for name in self._fields)]
        if self._cite:
            values.append({name: [each.model_dump() for each in cited] for name, cited in row.evidence.items()})
        return orjson.dumps(dict(zip(self._keys, [*values, _error(row)], strict=True))) + b"\n"


def _error(row: Row) -> str | None:
    return PENDING if row.status == "pending" else row.error


def _place(citation: Citation) -> str:
    return f"{citation.path}:{citation.line}" + (f" (page {citation.page})" if citation.page else "")


def _text(cell: Any) -> str:
    if isinstance(cell, str) or cell is None:
        return cell or ""
    if isinstance(cell, list) and all(isinstance(each, str) and ";" not in each for each in cell):
        return "; ".join(cell)
    return json.dumps(cell, ensure_ascii=False)


def _inert(text: str) -> str:
    """A spreadsheet that opens a CSV file takes what follows an apostrophe as text."""
    return f"'{text}" if _STARTS_A_FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
