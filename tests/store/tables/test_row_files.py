"""Files of rows as people save them."""

import io
from datetime import date

import pytest
import xlsxwriter

from towpath_store.tables.placeholders import Template, named_columns
from towpath_store.tables.row_files import parse_rows

COLUMNS = ["zip", "text", "price"]
ROWS = [["00501", "Café, locks; weirs", "1,5"], ["02134", 'He said "no"\nand left', ""]]
CLEAN = 'zip,text,price\n00501,"Café, locks; weirs","1,5"\n02134,"He said ""no""\nand left",\n'
SEMICOLONS = 'zip;text;price\n00501;"Café, locks; weirs";1,5\n02134;"He said ""no""\nand left";\n'


def cells(found):
    return [row for _, row in found.rows]


@pytest.mark.parametrize("wanted", [(), ("text",)])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        SEMICOLONS.encode(),
        SEMICOLONS.replace(";", "\t").replace("locks\t", "locks;").encode("utf-16"),
        f"```csv\n{CLEAN}```\n".encode(),
        f"sep=;\n{SEMICOLONS}".encode(),
        f"Tickets of May\n\n{CLEAN}\n\n".encode(),
        f"Tickets of May,,\nExported,Monday,\n,,\n{CLEAN},,\n".encode(),
        CLEAN.replace("price\n", "price,,\n\n").encode(),
    ],
)
def test_every_way_to_save_a_table_gives_the_same_cells(content, wanted):
    found = parse_rows("t.csv", content, wanted)
    assert (found.columns, cells(found)) == (COLUMNS, ROWS)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("text\nOne; two\nThree\nFour\n", ["text"], [["One; two"], ["Three"], ["Four"]]),
        (",text\n0,One\n1,Two\n", ["column_1", "text"], [["0", "One"], ["1", "Two"]]),
        ("a,a,\n1,2,3\n", ["a", "a_2", "column_3"], [["1", "2", "3"]]),
        ("a,b,c\n1\n2\n", ["a", "b", "c"], [["1", "", ""], ["2", "", ""]]),
        ('a\tb\n"Hi" he said\t x \n', ["a", "b"], [['"Hi" he said', " x "]]),
        ('a, b\n1, "x, y"\n', ["a", "b"], [["1", "x, y"]]),
        ('{"a": 1}\n\n{"b": [2], "a": 99999999999999999999}\n', ["a", "b"], [[1, None], ["99999999999999999999", [2]]]),
    ],
)
def test_odd_tables_keep_every_cell(text, columns, rows):
    found = parse_rows("t.txt", text.encode())
    assert (found.columns, cells(found)) == (columns, rows)


def test_a_workbook_gives_its_cells_as_they_are_shown():
    book = xlsxwriter.Workbook(saved := io.BytesIO())
    book.add_worksheet("Read me").write(0, 0, "The tickets are on the next sheet.")
    sheet = book.add_worksheet("Tickets")
    sheet.write(0, 1, "Tickets of May")
    sheet.write_row(2, 1, ["zip", "text", "day", "count", "found"])
    sheet.write(3, 1, 501, book.add_format({"num_format": "00000"}))
    sheet.write_string(3, 2, "007")
    sheet.write(3, 3, date(2026, 5, 1), book.add_format({"num_format": "d mmm"}))
    sheet.write(3, 4, 12)
    sheet.write_formula(3, 5, "=NA()", None, "#N/A")
    book.close()
    found = parse_rows("t.xlsx", saved.getvalue(), ["text"])
    assert found.rows == [(4, ["00501", "007", "2026-05-01", 12, "#N/A"])]
    assert "The sheet Read me was not read." in found.notes


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("t.csv", b"", "has no rows"),
        ("t.csv", b"a,b\n", "no rows below its header"),
        ("t.csv", b'a,b\n1,"open\n2,x\n', "row on line 2 is not closed"),
        ("t.csv", b"a,b\n1,x\n2,y\n3,z\n4,x,y\n", "Line 5 has 3 cells"),
        ("t.jsonl", b'{"a": 1}\n{"a": \n', "line 2 is not valid JSON"),
        ("t.jsonl", b'{"a": 1}\n"text"\n', "Line 2 is not a JSON object"),
        ("t.pdf", b"%PDF-1.7", "not CSV, TSV, XLSX or JSON Lines"),
        ("t.xlsx", b"PK\x03\x04broken", "damaged or encrypted"),
        ("t.csv", b"a\n" + b"1\n" * 500_001, "more than 500,000 rows"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(name, content, saying):
    with pytest.raises(ValueError, match=saying):
        parse_rows(name, content)


def test_a_prompt_takes_cells_and_leaves_other_braces_alone():
    prompt = 'Is {Ticket text} like {{id}}? Say {"a": 1} or {}. {id}'
    assert named_columns(prompt) == ["Ticket text", "id"]
    filled = Template(prompt, ["id", "ticket text"]).filled([7, "{id}"])
    assert filled == 'Is {id} like {id}? Say {"a": 1} or {}. 7'
