"""The cells of a workbook's visible sheets. Numbers stay numbers, and dates become ISO text."""

import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any
from zipfile import BadZipFile

from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from towpath_store.reading.output import Output
from towpath_store.reading.readers.package import Package, target_of
from towpath_store.reading.readers.workbook import xlsx_cells, xlsx_special_cells
from towpath_store.reading.settings import DEFAULTS

_PADDED = re.compile(r"0[0 \\-]*0")
"""A number format such as 00000, with which a spreadsheet shows 501 as 00501."""


def sheets_of(content: bytes) -> Iterator[tuple[str, list[tuple[int, list[Any]]]]]:
    """Each sheet's name, and its rows with their numbers. Raises `ValueError`."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                values = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                rows = [list(map(_value, row)) for row in values]
                if content.startswith(b"PK"):
                    _restore_shown_text(content, sheet.name, rows)
                width = max(map(len, rows), default=0)
                yield sheet.name, [(number, row + [""] * (width - len(row))) for number, row in enumerate(rows, 1)]
    except (CalamineError, BadZipFile, etree.XMLSyntaxError, KeyError) as error:
        raise ValueError(f"It is not a workbook, or it is damaged or encrypted ({error}).") from None


def _value(cell: object) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else float(f"{cell:.15g}")
    if isinstance(cell, datetime) and cell.time() == time.min:
        return str(cell.date())
    return cell if isinstance(cell, str | int) else str(cell)


def _restore_shown_text(content: bytes, name: str, rows: list[list[Any]]) -> None:
    """Put in what calamine leaves out of an XLSX: error values, formulas with no result, and leading zeros."""
    package = Package(content, output := Output(DEFAULTS))
    if not (main := package.main_part("xl/workbook.xml")).endswith(".xml") or main not in package.names:
        return
    listed = next(sheet for sheet in package.xml(main).iter("{*}sheet") if sheet.get("name") == name)
    sheet = package.read(target_of(listed, package.relationships(main)))
    for (number, column), text in xlsx_special_cells(sheet, name, False, output).items():
        rows += [[] for _ in range(number + 1 - len(rows))]
        rows[number] += [""] * (column + 1 - len(rows[number]))
        rows[number][column] = text
    if formats := _padded_styles(package, main):
        for (number, column), cell in xlsx_cells(sheet):
            if (pattern := formats.get(cell.get("s"))) and cell.find("{*}v") is not None:
                rows[number][column] = _padded(rows[number][column], pattern)


def _padded_styles(package: Package, main: str) -> dict[str, str]:
    found = {}
    for styles in map(package.xml, package.related(main, "styles")):
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iter("{*}numFmt")}
        for place, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            if _PADDED.fullmatch(code := codes.get(style.get("numFmtId"), "")):
                found[str(place)] = code.replace("\\", "")
    return found


def _padded(value: Any, pattern: str) -> Any:
    if type(value) is not int or not 0 <= value < 10 ** pattern.count("0"):
        return value
    digits = iter(str(value).zfill(pattern.count("0")))
    return "".join(next(digits) if mark == "0" else mark for mark in pattern)
