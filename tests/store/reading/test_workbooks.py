import io
import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter
import xlwt

from tests.store.reading.samples import lines, odf, saved, warned, zipped


def xlsx(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book.save)


def with_sheet(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped(parts | {"xl/worksheets/sheet1.xml": change(parts["xl/worksheets/sheet1.xml"])})


@pytest.mark.parametrize("name", ["a.xlsx", "a.xlsm", "a.xls"])
async def test_cells_keep_their_values(pool, name):
    rows = [[12345678.91, "02345", "NA"], [None], [1234567890123, None, date(2026, 3, 1)], [0.1 + 0.2, "a|b\nc", 0]]
    assert lines(await pool.read(name, xlsx(["Clause"], *rows, [True, "#DIV/0!"]))) == [
        "## Sheet",
        "| Clause |  |  |",
        "| --- | --- | --- |",
        "| 12345678.91 | 02345 | NA |",
        "| 1234567890123 |  | 2026-03-01 |",
        "| 0.3 | a\\|b c | 0 |",
        "| True | #DIV/0! |  |",
    ]


async def test_formulas_without_a_result_are_shown_under_one_warning(pool):
    reading = await pool.read("a.xlsx", xlsx(*([40, f"=A{row}*3"] for row in range(1, 31))))
    assert lines(reading)[1] == "| 40 | =A1*3 |"
    [warning] = reading.warnings
    assert "Sheet!B10 and 20 more: A formula has no saved result" in warning.message


async def test_hidden_sheets_comments_charts_and_stand_in_zeros_show(pool):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet, hidden, chart = book.add_worksheet("Fees"), book.add_worksheet("Old"), book.add_chart({"type": "pie"})
        sheet.write("B2", 40)
        sheet.write_formula("C2", "=B2*2", value=80)
        sheet.write_formula("D2", "=B2*3")
        sheet.write_comment("B2", "Too high.", {"author": "Ann"})
        sheet.insert_textbox("F1", "Draft")
        chart.add_series({"values": "=Fees!B2:C2"})
        book.add_chartsheet("Pie").set_chart(chart)
        hidden.write("A1", 30)
        hidden.hide()
    reading = await pool.read("a.xlsx", stream.getvalue())
    assert [line for line in lines(reading) if "---" not in line] == [
        *("## Fees", "| 40 | 80 | =B2*3 |", "[Comment by Ann on B2: Too high.]", "[Text box: Draft]"),
        *("## Old (hidden)", "| 30 |", "## Pie"),
    ]
    assert warned(reading) == {"formula": ("Fees!D2",), "chart": ("Pie",)}


async def test_a_damaged_sheet_is_named(pool):
    reading = await pool.read("a.xlsx", with_sheet(xlsx(["a"], ["b"]), lambda sheet: sheet[: sheet.index(b"</row>")]))
    assert warned(reading) == {"damaged": ("Sheet",)}


async def test_an_xls_keeps_its_values(pool):
    sheet = (book := xlwt.Workbook()).add_sheet("Fees")
    sheet.write(0, 0, 1234.5678, xlwt.easyxf(num_format_str="0.0"))
    sheet.write(0, 1, date(2026, 3, 1), xlwt.easyxf(num_format_str="D-MMM"))
    sheet.row(0).set_cell_error(2, "#DIV/0!")
    reading = await pool.read("a.xls", saved(book.save))
    assert (lines(reading)[:2], reading.warnings) == (["## Fees", "| 1234.5678 | 2026-03-01 | #DIV/0! |"], ())
    sheet.write(1, 0, xlwt.Formula("A1*2"))
    assert warned(await pool.read("a.xls", saved(book.save))) == {"formula": ("Fees!A2",)}


async def test_an_ods_keeps_its_values(pool):
    note = "<office:annotation><text:p>Too high.</text:p></office:annotation>"
    cells = f'<table:table-cell office:value-type="float" office:value="1234.5678">{note}<text:p>1,235</text:p>'
    cells += '</table:table-cell><table:table-cell table:formula="of:=[.A1]*2"/>'
    table = f'<table:table table:name="Fees"><table:table-row>{cells}</table:table-row></table:table>'
    reading = await pool.read("a.ods", odf("spreadsheet", table))
    assert lines(reading) == ["## Fees", "| 1234.5678 | =[.A1]*2 |", "| --- | --- |", "[Comment on A1: Too high.]"]
    assert warned(reading) == {"formula": ("Fees!B1",)}


async def test_a_workbook_that_expands_is_refused(pool):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        book.add_worksheet().write_column("A1", ["x" * 32_000] * 3000)
    reading = await pool.read("a.xlsx", stream.getvalue())
    assert (reading.text, warned(reading)) == (None, {"too_large": ()})


async def test_a_stray_cell_far_from_the_rest_is_read(pool):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["C50000"] = "first", "last"
    assert lines(await pool.read("a.xlsx", saved(book.save)))[-1] == "|  |  | last |"
