import io

import pytest
from PIL import Image

from tests.store.reading.samples import drawn, lines, pdf, saved, scan, stream, warned
from towpath_store.reading import ReaderPool, ReaderSettings, Unreadable

SCANNED = "q 595 0 0 842 0 0 cm /Im Do Q\n"
LEFT = ["The tenant may end this lease at any time by giving", "ninety days of notice in writing to the owner."]
RIGHT = ["The owner may not raise the fee before the third", "year, and must then give six months of warning."]
NOTICE = "The mooring ends in March.\nThe fee is 650 pounds a year."


def column(x, texts):
    return "".join(drawn(x, 780 - 12 * index, text) for index, text in enumerate(texts) if text)


async def test_each_line_knows_its_page(pool):
    reading = await pool.read("a.PDF", pdf(column(60, LEFT), "", drawn(60, 780, "[Page 9]")))
    assert reading.text.split("\n") == ["[Page 1]", *LEFT, "[Page 2]", "[Page 3]", "[Page 9]", ""]
    assert [reading.page_of(line) for line in range(1, 7)] == [1, 1, 1, 2, 3, 3]
    assert reading.warnings == ()


async def test_columns_of_prose_are_read_one_after_the_other(pool):
    assert lines(await pool.read("a.pdf", pdf(column(60, LEFT) + column(310, RIGHT))))[1:] == LEFT + RIGHT


async def test_words_that_only_a_gap_parts_stay_apart(pool):
    page = "BT /F 10 Tf 60 780 Td [(giving) -230 (ninety) -230 (da) 15 (ys)] TJ ET"
    assert lines(await pool.read("a.pdf", pdf(page)))[1:] == ["giving ninety days"]


async def test_raised_letters_stay_in_their_line(pool):
    raised = "BT /F 6 Tf 106.1 785 Td (th) Tj ET "
    page = drawn(58, 780, "December 9") + raised + drawn(110.8, 780, ", 2014")
    assert lines(await pool.read("a.pdf", pdf(page)))[1:] == ["December 9th, 2014"]


async def test_a_page_with_only_a_background_is_not_a_scan(pool):
    assert (await pool.read("a.pdf", pdf(column(60, LEFT), "1 g 0 0 595 842 re f"))).warnings == ()


async def test_a_word_broken_at_a_line_end_keeps_its_hyphen_and_its_lines(pool):
    broken = ["The lease ends on termi-", "nation of the mooring."]
    assert lines(await pool.read("a.pdf", pdf(column(60, broken))))[1:] == broken


@pytest.mark.parametrize("order", ["rows", "columns"])
async def test_cells_stay_under_their_headings(pool, order):
    table = [("Berth", "Length", "Fee"), ("A1", "12 m", "900"), ("A2", "", "1100"), ("B1", "18 m", "1400")]
    cells = [(y, x) for y in range(4) for x in range(3) if table[y][x]]
    cells.sort(key=lambda cell: cell if order == "rows" else cell[::-1])
    page = "".join(drawn(60 + 120 * x, 780 - 12 * y, table[y][x]) for y, x in cells)
    rows = lines(await pool.read("a.pdf", pdf(page)))[1:]
    assert [row.split() for row in rows] == [" ".join(row).split() for row in table]
    assert rows[2].index("1100") == rows[0].index("Fee")


@pytest.mark.parametrize(
    ("glyphs", "text"),
    [({"a": "ץ", "b": "ר", "c": "מ"}, "מרץ"), ({"a": "م", "b": "لا", "c": "س"}, "سلام")],
    ids=["hebrew", "arabic-ligature"],
)
async def test_right_to_left_text_is_in_reading_order(pool, glyphs, text):
    assert lines(await pool.read("a.pdf", pdf(drawn(60, 780, "abc", "U"), glyphs=glyphs)))[1:] == [text]


@pytest.mark.parametrize("catalog", ["/AcroForm<</Fields[7 0 R]>>", ""], ids=["form", "merged"])
async def test_a_form_value_stands_beside_its_label(pool, catalog):
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(boat)/V(Marigold)/Rect[130 776 280 790]>>"
    content = pdf(column(60, ["Name of boat:", "Thank you."]), catalog=catalog, page="/Annots[7 0 R]", extra=[field])
    assert lines(await pool.read("a.pdf", content))[1:] == ["Name of boat:  [boat: Marigold]", "Thank you."]


async def test_boxes_comments_and_attached_files_are_read(pool):
    box = "<</Subtype/Widget/FT/Btn/T({0})/V/{1}/AS/{1}/AP<</N<</Yes 10 0 R>>>>/Rect[60 {2} 70 {3}]>>"
    extra = [
        box.format("insured", "Yes", 700, 710),
        box.format("pets", "Off", 680, 690),
        "<</Subtype/Text/T(Ann)/Contents(Too high.)/Rect[60 600 70 610]>>",
        stream("fee,650"),
    ]
    files = "/Names<</EmbeddedFiles<</Names[(a)<</Type/Filespec/F(fees.csv)/EF<</F 10 0 R>>>>]>>>>"
    catalog, page = f"/AcroForm<</Fields[7 0 R 8 0 R]>>{files}", "/Annots[7 0 R 8 0 R 9 0 R]"
    reading = await pool.read("a.pdf", pdf(drawn(60, 780, "Form"), catalog=catalog, page=page, extra=extra))
    notes = ["[insured: checked]", "[pets: not checked]", "[Comment by Ann: Too high.]", "[Attachment: fees.csv]"]
    assert lines(reading)[2:] == notes
    assert reading.members == (("fees.csv", b"fee,650"),)


async def test_without_tesseract_one_warning_names_the_scanned_pages_and_the_command(pool):
    stamped = SCANNED + drawn(60, 20, "Filed 3 March")
    reading = await pool.read("a.pdf", pdf(drawn(60, 780, "Cover"), SCANNED, stamped, SCANNED))
    [warning] = reading.warnings
    assert warning.message.startswith("Pages 2-4: ")
    assert "apt install tesseract-ocr" in warning.message
    assert "Filed 3 March" in reading.text


async def test_a_scan_alone_has_no_text_but_can_be_shown(pool):
    for content in (pdf(SCANNED), saved(scan(NOTICE).save, "PNG")):
        reading = await pool.read("scan", content)
        assert (reading.text, warned(reading), reading.can_render) == (None, {"needs_ocr": (1,)}, True)


async def test_a_font_that_does_not_name_its_characters_needs_ocr(pool):
    content = pdf(drawn(60, 780, "abab", "U"), glyphs={"a": "\ue001", "b": "\ue002"})
    assert warned(await pool.read("a.pdf", content)) == {"needs_ocr": (1,)}


async def test_pictures_and_charts_beside_text_are_warned_of(pool):
    curve = "60 400 m " + " ".join(f"{60 + 5 * step} {400 + step**2 % 90} l" for step in range(40)) + " S"
    content = pdf(column(60, LEFT) + "q 200 0 0 100 60 400 cm /Im Do Q", column(60, LEFT) + curve)
    assert warned(await pool.read("a.pdf", content)) == {"picture": (1,), "chart": (2,)}


async def test_a_missing_page_is_named(pool):
    content = pdf(column(60, LEFT), column(60, RIGHT)).replace(b" 9 0 R]", b" 0 0 R]")
    assert warned(await pool.read("a.pdf", content)) == {"damaged": (2,)}


async def test_an_encrypted_pdf_is_called_so(pool):
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
    assert warned(await pool.read("a.pdf", pdf(column(60, LEFT), trailer=lock))) == {"encrypted": ()}


async def test_scanned_pages_are_read_whichever_way_up(ocr_pool):
    first, *rest = (scan(NOTICE, angle) for angle in (0, 90, 180, 270))
    reading = await ocr_pool.read("a.pdf", saved(first.save, "PDF", save_all=True, append_images=rest, resolution=200))
    assert lines(reading) == [line for page in range(1, 5) for line in (f"[Page {page}, OCR]", *NOTICE.split("\n"))]
    assert (reading.ocr_pages, reading.warnings) == ((1, 2, 3, 4), ())


async def test_images_are_read_by_ocr(ocr_pool):
    clear = Image.new("RGBA", scan(NOTICE).size)
    clear.putalpha(scan(NOTICE).point(lambda value: 255 - value))
    assert lines(await ocr_pool.read("a.png", saved(clear.save, "PNG")))[1:] == NOTICE.split("\n")
    fax = await ocr_pool.read("a.tif", saved(scan("").save, "TIFF", save_all=True, append_images=[scan(NOTICE)]))
    assert (fax.ocr_pages, warned(fax)) == ((2,), {"no_text": (1,)})


@pytest.mark.usefixtures("ocr_pool")
@pytest.mark.parametrize(
    ("setting", "kind"), [({"ocr_seconds": 0}, "timeout"), ({"ocr_languages": "zz"}, "ocr_failed")]
)
async def test_pages_that_ocr_cannot_do_are_named_and_the_rest_is_kept(setting, kind):
    async with ReaderPool(ReaderSettings(**setting)) as limited:
        reading = await limited.read("a.pdf", pdf(SCANNED, drawn(60, 780, "Cover")))
    assert (lines(reading)[-1], warned(reading), reading.cacheable) == ("Cover", {kind: (1,)}, False)


async def test_a_page_is_rendered(pool):
    content = pdf("", "1 0 0 rg 0 0 595 842 re f")
    page = Image.open(io.BytesIO(await pool.render(content, 2, pixels=400)))
    assert (page.format, page.height, page.getpixel((50, 50))) == ("PNG", 400, (255, 0, 0))
    photo = Image.open(io.BytesIO(await pool.render(saved(scan("a").save, "JPEG"), pixels=350)))
    assert (photo.format, photo.size) == ("PNG", (350, 100))
    with pytest.raises(Unreadable, match="no page 3"):
        await pool.render(content, 3)
    with pytest.raises(Unreadable, match="Only a PDF or an image"):
        await pool.render(b"words")
