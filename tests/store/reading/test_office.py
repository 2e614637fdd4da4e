import io

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.store.reading.samples import doc, docx, lines, odf, ole, paragraph, saved, scan, warned

ODF_COMMENT = "<office:annotation><dc:creator>Ann</dc:creator><text:p>Too high.</text:p></office:annotation>"


async def test_clauses_keep_their_numbers_across_paragraphs(pool):
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for level, (form, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "%3.")])
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    at = '<w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr></w:pPr>'.format
    body = [("Term", at(0)), ("One year.", ""), ("Fee", at(0)), ("Amount", at(1)), ("Tax", at(2)), ("Duty", at(2))]
    reading = await pool.read(
        "a.docx", docx("".join(paragraph(*each) for each in body), numbering=("numbering", numbering))
    )
    expected = ["1. Term", "One year.", "2. Fee", "2.1 Amount", "i. Tax", "ii. Duty"]
    assert [line.strip() for line in lines(reading)] == expected


async def test_a_cell_beside_a_merged_one_stays_in_its_column(pool):
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("Year") + cell("Income"),
        cell("2025", '<w:vMerge w:val="restart"/>') + cell("100"),
        cell("", "<w:vMerge/>") + cell("200"),
        cell("None", '<w:gridSpan w:val="2"/>'),
    ]
    reading = await pool.read("a.docx", docx(f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"))
    assert lines(reading) == ["| Year | Income |", "| --- | --- |", "| 2025 | 100 |", "| ↑ | 200 |", "| None | ← |"]


async def test_a_docx_gives_its_header_footer_note_and_comment(pool):
    more = "<w:del><w:r><w:delText>500</w:delText></w:r></w:del><w:ins><w:r><w:t>650</w:t></w:r></w:ins>"
    more += '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:commentReference w:id="0"/></w:r>'
    content = docx(
        paragraph("The fee is ", more=more),
        header=("hdr", paragraph("Draft")),
        footer=("ftr", paragraph("K-2291")),
        footnotes=("footnotes", f'<w:footnote w:id="2">{paragraph("Tax is extra.")}</w:footnote>'),
        comments=("comments", f'<w:comment w:id="0" w:author="Ann">{paragraph("Too high.")}</w:comment>'),
    )
    reading = await pool.read("a.docx", content)
    assert lines(reading) == [
        "[Header: Draft]",
        "The fee is 650[^1][^c1]",
        "[^1]: Tax is extra.",
        "[Footer: K-2291]",
        "[^c1]: [Comment by Ann: Too high.]",
    ]
    assert "tracked changes" in reading.warnings[0].message


async def test_a_sentence_is_read_as_shown_with_its_powers_and_equations(pool):
    more = "<w:r><w:rPr><w:b/></w:rPr><w:t>&lt;10</w:t></w:r>"
    more += '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>2</w:t></w:r>'
    more += '<oMath xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math"><r><t>x=1</t></r></oMath>'
    assert lines(await pool.read("a.docx", docx(paragraph("a_b * ", more=more)))) == ["a_b * <10²$x=1$"]


async def test_text_in_an_unknown_wrapper_is_kept_and_objects_are_named(pool):
    body = paragraph("Body") + f"<w:unheardOf>{paragraph('Sign here please')}</w:unheardOf>"
    reading = await pool.read("a.docx", docx(body, chart=("x", ""), oleObject=("x", ""), image=("x", "")))
    assert reading.text.count("Sign here please") == 1
    assert warned(reading) == {"chart": ("chart.xml",), "object": ("oleObject.xml",), "picture": ("image.xml",)}


async def test_an_odt_gives_its_header_footer_note_and_comment(pool):
    note = '<text:note text:id="n" text:note-class="footnote"><text:note-body><text:p>Tax</text:p></text:note-body>'
    frame = '<draw:frame draw:name="Plan"><draw:object xlink:href="./Object 1"/></draw:frame>'
    master = "<style:header><text:p>Draft</text:p></style:header><style:footer><text:p>K-1</text:p></style:footer>"
    reading = await pool.read(
        "a.odt", odf("text", f"<text:p>Fee{note}</text:note>{ODF_COMMENT} due{frame}</text:p>", master)
    )
    expected = [
        "[Header: Draft]",
        "Fee[^1][^c1] due",
        "[^1]: Tax",
        "[Footer: K-1]",
        "[^c1]: [Comment by Ann: Too high.]",
    ]
    assert (lines(reading), warned(reading)) == (expected, {"object": ("Plan",)})


async def test_a_doc_gives_its_header_and_comment(pool):
    reading = await pool.read("a.doc", doc("Die Kündigung gilt.\r", "Draft\r\rK-1\r", "\x05Too high.\r"))
    margins = ["[Header or footer: Draft]", "[Header or footer: K-1]", "[Comment: Too high.]"]
    assert (lines(reading), reading.warnings) == (["Die Kündigung gilt.", *margins], ())


@pytest.mark.parametrize("name", ["a.rtf", "a.doc"])
async def test_an_rtf_gives_its_header_footer_note_and_comment(pool, name):
    content = rb"{\rtf1\ansi{\header\pard Draft\par}{\footerr K-1\par}K\'fcndigung{\footnote Tax} {\deleted 5}6"
    reading = await pool.read(name, content + rb"{\*\annotation Too high.}{\pict\pngblip 8950}\par}")
    expected = [
        "[Header: Draft]",
        "Kündigung[^1] ~~5~~6[^c1]",
        "[^1]: Tax",
        "[Footer: K-1]",
        "[^c1]: [Comment: Too high.]",
    ]
    assert (lines(reading), warned(reading)) == (expected, {"picture": ()})


async def test_a_pptx_is_read_by_slide_with_its_notes(pool):
    deck = pptx.Presentation()
    first, _, third, fourth = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 6, 5, 6))
    first.shapes.title.text, first.notes_slide.notes_text_frame.text = "Fees", "Mention the rise."
    third.shapes.title.text = "Spare"
    third.element.set("show", "0")
    third.shapes.add_picture(io.BytesIO(saved(scan("a").save, "PNG")), 0, 0)
    data = CategoryChartData()
    data.categories = ["North"]
    data.add_series("Boats", [7])
    fourth.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    reading = await pool.read("a.pptx", saved(deck.save))
    start = ["[Slide 1]", "## Fees", "[Speaker notes]", "> Mention the rise.", "[Slide 2]", "[Slide 3]"]
    assert lines(reading)[:8] == [*start, "[Hidden slide]", "## Spare"]
    assert (reading.unit, reading.page_of(reading.text.split("\n").index("## Spare") + 1)) == ("slide", 3)
    assert warned(reading) == {"picture": (3,), "chart": (4,)}
    assert reading.warnings[0].message.startswith("Slide 3: ")


async def test_an_odp_is_read_by_slide_with_its_notes(pool):
    box = "<draw:frame {}><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>".format
    notes = f"""<presentation:notes>{box('presentation:class="notes"', "Mention the rise.")}</presentation:notes>"""
    pages = f"<draw:page>{box('', 'Fees')}{notes}</draw:page><draw:page>{box('', 'End')}{ODF_COMMENT}</draw:page>"
    expected = ["[Slide 1]", "Fees", "[Speaker notes]", "> Mention the rise.", "[Slide 2]", "End"]
    assert lines(await pool.read("a.odp", odf("presentation", pages))) == [*expected, "[Comment by Ann: Too high.]"]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.docx", ole({"EncryptedPackage": b"x", "EncryptionInfo": b"x"}), "encrypted"),
        ("a.doc", doc("Secret\r", flags=0x100), "encrypted"),
        ("a.odt", odf("text", "", manifest="<encryption-data/>"), "encrypted"),
        ("a.docx", docx(paragraph("Cut"))[:-40], "damaged"),
        ("a.docx", b"PK", "damaged"),
        ("a.pdf", b"%PDF-1.4 cut", "damaged"),
        ("a.pdf", b"<html>404</html>", "damaged"),
        ("a.png", saved(scan("a").save, "PNG")[:99], "damaged"),
        ("a.ipynb", b"{", "damaged"),
        ("a.docx", docx(""), "no_text"),
        ("a.docx", docx("<w:sdt>" * 5000 + "</w:sdt>" * 5000), "too_deep"),
        ("a.ipynb", b"[" * 100_000, "too_deep"),
        ("a.vsd", ole({"VisioDocument": b"x"}), "unsupported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_cannot_be_read_says_why(pool, name, content, kind):
    reading = await pool.read(name, content)
    assert (reading.text, warned(reading)) == (None, {kind: ()})
