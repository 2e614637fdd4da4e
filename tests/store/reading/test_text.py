import gzip
import json
import random

import pytest

from tests.store.reading.samples import lines, pdf, warned, zipped
from towpath_store.reading import ReaderSettings, Reading, ReadWarning, needs_reader, read_text, summarize

GERMAN = "Der Vertrag verlängert sich jährlich, außer bei Kündigung für größere Schäden.\n"
CHINESE = "本合同每年自动续约，除非一方提前三十天书面通知终止。\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        *((CHINESE, encoding) for encoding in ("utf-8", "utf-16", "gb18030")),
        ("Договор продлевается автоматически каждый год, если не расторгнут.\n", "cp1251"),
        ("この契約は毎年自動的に更新されます。解約は三十日前までに通知してください。\n", "cp932"),
        ("El niño pidió más información según el artículo.\n", "cp1252"),
        *(("id,name\n" * 40_000 + GERMAN, encoding) for encoding in ("utf-8", "cp1252")),
        *((text, "cp1252") for text in ("name,city\nJosé,Málaga\n", "id;preis\n1;5 €\n", "n,fee\na,£40\n", "Müller\n")),
        *(("a,b\n", encoding) for encoding in ("utf-8-sig", "utf-16")),
        ("\x1b[31mFAIL\x1b[0m\n" * 9, "utf-8"),
        *((text, "utf-8") for text in ("£5, £10, £20\n", "1,1°C,9°C\n" * 30, "Hyvää päivää\n", "Caf\ufffd\n" * 9)),
        *((text, "utf-8") for text in ("", "plain\n", "\x1b[31m✗\x1b[0m\n" * 9, CHINESE * 9000)),
        ("The fee is £40 a month.\n" * 20, "cp1252"),
        ("<meta charset=windows-1252> is only quoted here, naïvely.\n", "utf-8"),
    ],
    ids=lambda value: value[:12],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    reading = read_text(text.replace("\n", "\r\n").encode(encoding))
    assert (reading.text, warned(reading)) == (text, {} if encoding.startswith("utf") else {"encoding": ()})


@pytest.mark.parametrize("text", [GERMAN, CHINESE], ids=["german", "chinese"])
def test_utf8_with_a_cut_off_character_is_read_and_warned_of(text):
    reading = read_text(cut := f"{text}€".encode()[:-1])
    assert (reading.text, warned(reading)) == (f"{text}\ufffd", {"characters": ()})
    reading = read_text(cut + b"\nThe log goes on.\n")
    assert (lines(reading)[-1], warned(reading)) == ("The log goes on.", {"encoding": ()})


def test_binary_and_oversized_files_are_refused():
    assert warned(read_text(random.Random(1).randbytes(5000))) == {"unsupported": ()}
    assert warned(read_text(gzip.compress(b"hi", mtime=0))) == {"unsupported": ()}
    assert warned(read_text(b"\xde\xad\xbe\xef", path="blob.bin")) == {"unsupported": ()}
    assert warned(read_text(b"x" * 11, ReaderSettings(file_bytes=10))) == {"too_large": ()}


def test_documents_are_told_from_plain_text_by_content_and_name():
    assert not any(needs_reader(*each) for each in [("a.md", b"About %PDF-1.4"), ("a.html", b""), ("a.xls", b"a\tb")])
    assert all(
        needs_reader(*each) for each in [("a", pdf("")), ("a.txt", zipped({})), ("a.HTML", b"x"), ("a.pdf", b"x")]
    )


@pytest.mark.parametrize(("name", "encoding"), [("a.html", "utf-8"), ("a.htm", "utf-16"), ("a.xls", "cp1252")])
async def test_a_web_page_is_read_whole_and_without_markup(pool, name, encoding):
    page = f"""<html><script>var x</script><nav>Menu</nav><div>{GERMAN}</div><div>a <b>bold</b> 10<sup>2</sup></div>
    <form><p>In a form</p></form><img src="a.png"><table><tr><th>Year<th>Income
    <tr><td rowspan=2>2025<td>100<tr><td>200</table>"""
    reading = await pool.read(name, page.encode(encoding))
    table = ["| Year | Income |", "| --- | --- |", "| 2025 | 100 |", "|  | 200 |"]
    assert lines(reading) == ["Menu", GERMAN.strip(), "a bold 10^2^", "In a form", *table]
    assert warned(reading) == {"picture": ()} | ({"encoding": ()} if encoding == "cp1252" else {})


async def test_a_page_nested_too_deeply_is_warned_of(pool):
    reading = await pool.read("a.html", b"<p>Top</p>" + b"<div>" * 5000 + b"Bottom")
    assert "Bottom" not in (reading.text or "")
    assert reading.warnings


async def test_an_epub_is_read_in_the_order_of_its_spine(pool):
    items = "".join(f'<item id="{name}" href="{name}.xhtml"/>' for name in "abc")
    spine = "".join(f'<itemref idref="{name}"/>' for name in "bac")
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="o/p.opf"/></rootfiles></container>',
        "o/p.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        "o/a.xhtml": '<?xml version="1.0"?><html><head><title/></head><body><p>Second</p></body></html>',
        "o/b.xhtml": "<html><body><h1>First</h1></body></html>",
    }
    reading = await pool.read("a.epub", zipped(parts))
    assert (lines(reading), warned(reading)) == (["# First", "Second"], {"damaged": ("o/c.xhtml",)})


async def test_a_notebook_gives_its_cells_and_outputs(pool):
    outputs = [
        {"text": ["3\n"]},
        {"data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"traceback": ["\x1b[31mBad"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": "# Fees"},
        {"cell_type": "code", "source": ["a\n", "b"], "outputs": outputs},
    ]
    reading = await pool.read("a.ipynb", json.dumps({"cells": cells}).encode())
    expected = ["[Cell 1, markdown]", "# Fees", "[Cell 2, code]", "a", "b", "3", "<Figure>", "Bad"]
    assert [line for line in lines(reading) if line != "[Output of cell 2]"] == expected
    assert warned(reading) == {"picture": ("cell 2",)}


def test_a_reading_survives_storage():
    reading = Reading("[Slide 1]\n", (ReadWarning("chart", "No.", (1,), ("a",), "slide"),), "pptx", "slide", (1,), (1,))
    assert Reading.from_json(reading.text, json.loads(json.dumps(reading.to_json()))) == reading


def test_the_warnings_of_many_files_make_one_line_for_each_reason():
    warnings = {f"{number}.pdf": [ReadWarning("needs_ocr", "Scans.", (number,))] for number in range(1, 13)}
    warnings["1.pdf"].append(ReadWarning("chart", "Charts.", (1, 2, 3, 7, 8)))
    first, second = summarize(warnings)
    assert first.endswith("9.pdf, 10.pdf and 2 more: Scans.")
    assert second == "1.pdf: Pages 1-3, 7, 8: Charts."


def test_the_version_changes_with_ocr():
    choices = [{"tesseract": None}, {"tesseract": "t"}, {"tesseract": "t", "ocr_languages": "eng+deu"}]
    assert len({ReaderSettings(**choice).version for choice in choices}) == 3
