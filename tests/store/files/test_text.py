import subprocess
import sys
from datetime import date

import pytest

from tests.support.documents import docx, pdf, xlsx
from towpath_store.files.text import extract

CLAUSE = "The lease renews yearly."
GERMAN = "Der Vertrag verlängert sich jährlich, außer bei Kündigung für größere Schäden.\n"
CHINESE = "本合同每年自动续约，除非一方提前三十天书面通知终止。\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        *((CHINESE, encoding) for encoding in ("utf-8", "utf-16", "gb18030")),
        ("Договор продлевается автоматически каждый год, если не расторгнут.\n", "cp1251"),
        ("この契約は毎年自動的に更新されます。解約は三十日前までに通知してください。\n", "cp932"),
        ("El niño pidió más información según el artículo.\n", "cp1252"),
        *(("id,name\n" * 700 + text, encoding) for text, encoding in ((CHINESE, "gb18030"), (GERMAN, "cp1252"))),
        *((text, "utf-8") for text in ("£5, £10, £20\n", "1,1°C,9°C\n" * 30, "Hyvää päivää\n", "Caf\ufffd\n" * 9)),
        ("The fee is £40 a month.\n" * 20, "cp1252"),
        ("<meta charset=windows-1252> is only quoted here, naïvely.\n", "utf-8"),
    ],
    ids=lambda value: value[:12],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert extract("inputs/a.txt", text.replace("\n", "\r\n").encode(encoding)) == (text, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.PDF", pdf(CLAUSE)),
        ("a.docx", docx(CLAUSE)),
        ("a.xlsx", xlsx([CLAUSE])),
        ("a.html", f"<html><script>var x</script><p>{CLAUSE}</p></html>".encode("utf-16")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_documents_are_read_as_text(name, content):
    text, problem = extract(f"inputs/{name}", content)
    assert problem is None
    assert CLAUSE in text
    assert "<" not in text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.pdf", b"%PDF-1.4 cut", "damaged"), ("a.docx", b"PK", "damaged"), ("a.pdf", pdf(""), "OCR")],
    ids=["pdf", "docx", "scan"],
)
def test_a_document_that_cannot_be_read_says_why(name, content, cause):
    text, problem = extract(f"inputs/{name}", content)
    assert text is None
    assert cause in problem


def test_a_workbooks_cells_keep_their_values():
    rows = [[12345678.91, "02345", "NA"], [None], [1234567890123, None, date(2026, 3, 1)], [0.1 + 0.2, "a|b\nc", 0]]
    assert extract("inputs/a.xlsx", xlsx(*rows)).text.splitlines() == [
        "## Sheet",
        "| Clause |  |  |",
        "| --- | --- | --- |",
        "| 12345678.91 | 02345 | NA |",
        "| 1234567890123 |  | 2026-03-01 |",
        "| 0.3 | a\\|b c | 0 |",
    ]


def test_without_the_extra_a_document_names_the_install_command():
    code = (
        "import sys; sys.modules['markitdown'] = None\n"
        "from towpath.records.extraction import extract; print(extract('inputs/a.pdf', b'x').problem)"
    )
    assert "pip install '.[documents]'" in subprocess.check_output([sys.executable, "-c", code], text=True)
