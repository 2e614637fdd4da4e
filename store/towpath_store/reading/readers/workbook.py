"""Workbooks: a table for each sheet, with the values as they are stored."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from typing import Any

import xlrd
from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from towpath_store.reading.output import CHARTS, ENCRYPTED, OBJECTS, Output, table_row
from towpath_store.reading.readers.package import (
    Element,
    Package,
    attribute,
    comment,
    odf_comment,
    target_of,
    text_of,
)
from towpath_store.reading.result import Unreadable

Cells = dict[tuple[int, int], str]
"""Text by row and column, counted from 0, for the cells that calamine gives as empty."""

NO_RESULT = "A formula has no saved result, so it is shown itself. Open the file in a spreadsheet and save it."
EMPTY_RESULT = "A formula's saved result is empty, which can mean that it was never calculated."
FORMULA_OR_ERROR = re.compile(rb"""<(?:\w+:)?f[ >/]|t=["']e["']""")
ROOT_RELATIONSHIPS = """<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
<Relationship Id="main" Target="xl/workbook.xml"
Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>"""
"""calamine needs this part, which some programs leave out."""
XLS_CHART = b"\x09\x08\x10\x00\x00\x06\x20\x00"
"""The record that opens a chart: BOF in Microsoft's [MS-XLS]."""
XLS_DRAWINGS = "Pictures, shapes and text boxes were not read."


def read_xlsx(content: bytes, output: Output) -> None:
    package = Package(content, output)
    main = package.main_part("xl/workbook.xml")
    if main.endswith(".bin"):
        raise Unreadable("unsupported", "XLSB is not read. Save it as XLSX.")
    relationships = package.relationships(main)
    parts = {sheet.get("name"): target_of(sheet, relationships) for sheet in package.xml(main).iter("{*}sheet")}
    # A program that cannot calculate asks for that on opening, and may write a zero in place of each result.
    uncalculated = package.xml(main).find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    if "_rels/.rels" not in package.names:
        package.add("_rels/.rels", etree.fromstring(ROOT_RELATIONSHIPS))
        content = package.to_bytes()
    for name, rows in _sheets(content, output):
        part = parts[name]
        _write_table(rows, xlsx_special_cells(package.read(part), name, uncalculated, output), output)
        for text in _xlsx_comments(package, part):
            output.paragraph(text)
        package.warn_of_objects(part, name)
        for drawing in package.related(part, "drawing"):
            package.warn_of_objects(drawing, name)
            for text in filter(None, map(text_of, package.xml(drawing).iter("{*}txBody"))):
                output.paragraph(f"[Text box: {text}]")


def read_ods(content: bytes, output: Output) -> None:
    package = Package(content, output)
    tables = {attribute(table, "name"): table for table in package.xml("content.xml").iter("{*}table")}
    for name, rows in _sheets(content, output):
        cells: Cells = {}
        notes = []
        for place, cell in _ods_cells(tables[name]):
            notes += [odf_comment(each, _reference(*place)) for each in cell.iterchildren("{*}annotation")]
            formula, shown = attribute(cell, "formula"), text_of(cell)
            if formula and "error" in cell.values():
                cells[place] = shown
            elif formula and not shown and not attribute(cell, "value-type"):
                cells[place] = formula.removeprefix("of:")
                output.warn("formula", NO_RESULT, f"{name}!{_reference(*place)}")
        _write_table(rows, cells, output)
        boxes = filter(None, map(text_of, tables[name].iter("{*}text-box", "{*}custom-shape")))
        for text in (*notes, *(f"[Text box: {text}]" for text in boxes)):
            output.paragraph(text)
        package.warn_of_odf_objects(tables[name], name)


def read_xls(content: bytes, output: Output) -> None:
    """xlrd reads these, as calamine gives neither their error values nor their comments."""
    try:
        book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable("encrypted", ENCRYPTED) from None
        raise
    for sheet in book.sheets():
        _write_title(sheet.name, bool(sheet.visibility), output)
        _write_table([[_xls_value(cell, book.datemode) for cell in row] for row in sheet.get_rows()], {}, output)
        for number, row in enumerate(sheet.get_rows()):
            for column, cell in enumerate(row):
                if cell.ctype == xlrd.XL_CELL_TEXT and not cell.value:
                    output.warn("formula", EMPTY_RESULT, f"{sheet.name}!{_reference(number, column)}")
        for place, note in sheet.cell_note_map.items():
            output.paragraph(comment(note.author, note.text, _reference(*place)))
    if XLS_CHART in content:
        output.warn("chart", CHARTS)
    if "MBD".encode("utf-16-le") in content:  # The storages of embedded objects have such names.
        output.warn("object", OBJECTS)
    if re.search(rb"(?s)\xeb\x00..\x0f\x00\x00\xf0", content):  # The record MsoDrawingGroup.
        output.warn("picture", XLS_DRAWINGS)


def _sheets(content: bytes, output: Output) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    """Write each sheet's title, and yield its name and its rows from A1 on."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        _write_title(sheet.name, sheet.visible != SheetVisibleEnum.Visible, output)
        try:
            found = book.get_sheet_by_name(sheet.name)
        except CalamineError:
            output.warn("damaged", "A sheet is damaged, and was not read.", sheet.name)
            continue
        # A shared string is copied for each cell that uses it, so the size is checked before all rows are made.
        size = 0
        for row in found.iter_rows() if found.start else ():
            size += sum(len(value) for value in row if isinstance(value, str))
            output.check_room(size)
        yield sheet.name, found.to_python(skip_empty_area=False)


def _write_title(name: str, hidden: bool, output: Output) -> None:
    output.paragraph(f"## {name}{' (hidden)' if hidden else ''}")


def _write_table(values: Iterable[Sequence[object]], cells: Mapping[tuple[int, int], str], output: Output) -> None:
    """Empty rows are left out, and so are empty columns at either side."""
    rows = {number: texts for number, row in enumerate(values) if any(texts := list(map(_cell, row)))}
    for (number, column), text in cells.items():
        row = rows.setdefault(number, [])
        row += [""] * (column + 1 - len(row))
        row[column] = text
    used = {column for row in rows.values() for column, text in enumerate(row) if text}
    if not used:
        return
    first, end = min(used), max(used) + 1
    for index, number in enumerate(sorted(rows)):
        output.write(table_row((rows[number] + [""] * end)[first:end]))
        if index == 0:
            output.write(table_row(["---"] * (end - first)))


def _cell(value: object) -> str:
    if isinstance(value, float):
        # A spreadsheet keeps 15 digits of a fraction.
        return str(int(value)) if value.is_integer() and abs(value) <= 2**53 else f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time.min:
        return str(value.date())
    return str(value).strip()


def _reference(row: int, column: int) -> str:
    return f"{xlrd.colname(column)}{row + 1}"


def xlsx_cells(sheet: bytes) -> Iterator[tuple[tuple[int, int], Element]]:
    """Each cell of a sheet's XML, after its row and column."""
    number = -1
    for _, row in etree.iterparse(io.BytesIO(sheet), tag="{*}row", resolve_entities=False):
        number, column = int(row.get("r", number + 2)) - 1, -1
        for cell in row.iterchildren("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = (
                sum((ord(each) - 64) * 26**at for at, each in enumerate(letters[::-1])) - 1 if letters else column + 1
            )
            yield (number, column), cell
        row.clear()


def xlsx_special_cells(sheet: bytes, name: str, uncalculated: bool, output: Output) -> Cells:
    """Error values, and formulas that have no saved result."""
    cells: Cells = {}
    for place, cell in xlsx_cells(sheet) if FORMULA_OR_ERROR.search(sheet) else ():
        formula, value = cell.findtext("{*}f"), cell.findtext("{*}v")
        value = None if uncalculated and value == "0" else value
        if cell.get("t") == "e" and value:
            cells[place] = value
        elif formula is not None and (value is None or (not value and cell.get("t") != "str")):
            cells[place] = f"={formula or '(a formula filled from another cell)'}"
            output.warn("formula", NO_RESULT, f"{name}!{_reference(*place)}")
    return cells


def _xlsx_comments(package: Package, sheet: str) -> Iterator[str]:
    for part in package.related(sheet, "comments"):
        authors = {str(at): author.text or "" for at, author in enumerate(package.xml(part).iter("{*}author"))}
        for each in package.xml(part).iter("{*}comment"):
            yield comment(authors.get(each.get("authorId"), ""), text_of(each), each.get("ref"))


def _ods_cells(table: Element) -> Iterator[tuple[tuple[int, int], Element]]:
    number = 0
    for row in table.iter("{*}table-row"):
        column = 0
        for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
            yield (number, column), cell
            column += int(attribute(cell, "number-columns-repeated") or 1)
        number += int(attribute(row, "number-rows-repeated") or 1)


def _xls_value(cell: Any, date_mode: int) -> object:
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_900_000:
        moment = xlrd.xldate_as_datetime(cell.value, date_mode)
        return moment.time() if cell.value < 1 else moment
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#ERROR")
    return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
