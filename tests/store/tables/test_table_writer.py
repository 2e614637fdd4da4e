"""No cell of a table becomes a formula."""

import csv
import io
import json
import tempfile
import zipfile

from towpath import MapSpec, Row
from towpath_store.map_request import MapRequest
from towpath_store.tables.records import Manifest
from towpath_store.tables.row_files import parse_rows
from towpath_store.tables.table_writer import table_writer

RISKY = ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =1", "\t=1", "{=A1}"]
PLAIN = ["00501", "-5", "+1.5e3", "-", "http://example.com", "Café", "a\nb"]


def filled(kind):
    request = MapRequest(prompt="?", spec=MapSpec(schema={"properties": {"error": {}}}))
    manifest = Manifest(request=request, question="", columns=["text"], items=1, total=1, starts=[0], pending=[1])
    writer = table_writer(manifest, kind)
    writer.add(Row(index=0, key=1, status="succeeded", cells={"text": t}, data={"error": t}) for t in RISKY + PLAIN)
    return writer


def written(kind):
    return filled(kind).finish()


def test_a_csv_cell_that_could_be_a_formula_gets_an_apostrophe():
    header, *rows = csv.reader(io.StringIO(written("csv").decode("utf-8-sig"), newline=""))
    assert header == ["text", "error", "error_2"]
    assert rows == [[text, text, ""] for text in [*(f"'{each}" for each in RISKY[:-1]), RISKY[-1], *PLAIN]]


def test_a_workbook_holds_text_as_text():
    content = written("xlsx")
    assert b"<f" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert [cells[:2] for _, cells in parse_rows("t.xlsx", content).rows] == [[text, text] for text in RISKY + PLAIN]


def test_json_lines_hold_every_cell_unchanged():
    assert [json.loads(line)["text"] for line in written("jsonl").splitlines()] == RISKY + PLAIN


def test_a_workbook_that_is_never_finished_leaves_no_rows_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    writer = filled("xlsx")
    assert list(tmp_path.iterdir())
    del writer
    assert not list(tmp_path.iterdir())
