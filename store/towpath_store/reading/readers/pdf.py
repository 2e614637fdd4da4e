"""PDF, through PDFium."""

import re
from collections.abc import Iterator
from contextlib import closing
from ctypes import c_float
from typing import TYPE_CHECKING, Any, cast

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from towpath_store.reading.output import CHARTS, ENCRYPTED, PICTURES, Output
from towpath_store.reading.readers.ocr import Ocr
from towpath_store.reading.readers.pdf_annotations import annotations
from towpath_store.reading.readers.pdf_lines import page_text
from towpath_store.reading.result import Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

UNMAPPED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")
PRIVATE = re.compile("[\ue000-\uf8ff]")
STAMP_CHARACTERS = 300
"""A scan can carry this much real text, such as a page number or a filing stamp."""
SCAN_SHARE, VISIBLE_SHARE = 0.3, 0.005
"""The share of a page that pictures must cover to make it a scan, and to be more than a rule or a bullet."""
DRAWING_SEGMENTS = 24
"""A path with more segments is not a box or a table's rule."""
OCR_DPI, OCR_PIXELS = 300, 5000


def read_pdf(content: bytes, output: Output) -> None:
    with closing(_open(content)) as document:
        ocr = Ocr(output)
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            output.warn("object", "It is an XFA form, whose fields were not read. Print it to a new PDF.")
        for index in range(len(document)):
            try:
                with closing(document[index]) as page:
                    text, scanned = _read_page(page, index + 1, ocr, output)
            except pdfium.PdfiumError:
                text, scanned = "", False
                output.warn("damaged", "Damaged, and not read.", index + 1)
            output.start_page(ocr=scanned)
            if text:
                output.write(text)
        for index in range(document.count_attachments()):
            attachment = document.get_attachment(index)
            try:
                output.write(f"[Attachment: {output.add_member(attachment.get_name(), bytes(attachment.get_data()))}]")
            except pdfium.PdfiumError:
                output.warn("attachment", "Damaged, and not read.", attachment.get_name())


def render_page(content: bytes, number: int, pixels: int) -> "Image":
    with closing(_open(content)) as document:
        if not 1 <= number <= len(document):
            raise Unreadable("unsupported", f"It has no page {number}. The last is {len(document)}.")
        return _draw(document[number - 1], pixels)


def _open(content: bytes) -> Any:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("encrypted", ENCRYPTED) from None
        raise Unreadable("damaged", "It cannot be opened as a PDF, and may be damaged or cut short.") from None
    document.init_forms()
    return document


def _read_page(page: Any, number: int, ocr: Ocr, output: Output) -> tuple[str, bool]:
    """A page's text, and whether OCR gave some of it."""
    notes = list(annotations(page, number, output))
    text = page_text(page, notes)
    pictures, drawings = _graphics(page)
    characters = len("".join(text.split()))
    unmapped = len(UNMAPPED.findall(text))
    if garbled := unmapped + len(PRIVATE.findall(text)) > characters / 3:
        text, characters = "\n".join(note.text for note in notes), 0  # Its fonts do not say what their glyphs mean.
    elif unmapped:
        output.warn("characters", "A font does not name some of its characters. Each is shown as \ufffd.", number)
    is_scan = characters < STAMP_CHARACTERS and pictures + drawings > SCAN_SHARE
    if is_scan or garbled or (not characters and pictures + drawings > 0):
        pixels = min(OCR_PIXELS, max(page.get_size()) * OCR_DPI / 72)
        known = " ".join(text.split())
        seen = [line for line in ocr.read(number, lambda: _draw(page, pixels)).split("\n") if line not in known]
        if seen:
            return "\n".join(filter(None, (text, *seen))), True
        if not characters or output.settings.tesseract is None:
            return text, False
    if pictures > VISIBLE_SHARE:
        output.warn("picture", PICTURES, number)
    if drawings > VISIBLE_SHARE:
        output.warn("chart", CHARTS, number)
    return text, False


def _graphics(page: Any) -> tuple[float, float]:
    """The shares of a page that pictures and drawings cover."""
    width, height = page.get_size()
    areas = {raw.FPDF_PAGEOBJ_IMAGE: 0.0, raw.FPDF_PAGEOBJ_PATH: 0.0}
    for kind, area in _areas(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject):
        areas[kind] += area / max(width * height, 1)
    return areas[raw.FPDF_PAGEOBJ_IMAGE], areas[raw.FPDF_PAGEOBJ_PATH]


def _areas(parent: Any, count: Any, child: Any) -> Iterator[tuple[int, float]]:
    # The wrapper's own `get_objects` costs more than reading the page's text.
    kind_of, text = raw.FPDFPageObj_GetType, raw.FPDF_PAGEOBJ_TEXT
    for index in range(count(parent)):
        if (kind := kind_of(item := child(parent, index))) == text:
            continue
        if kind == raw.FPDF_PAGEOBJ_FORM:
            raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX())
            scale = abs(matrix.a * matrix.d - matrix.b * matrix.c)
            for inner, area in _areas(item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject):
                yield inner, area * scale
        elif kind == raw.FPDF_PAGEOBJ_IMAGE or raw.FPDFPath_CountSegments(item) > DRAWING_SEGMENTS:
            left, bottom, right, top = box = [c_float() for _ in range(4)]
            raw.FPDFPageObj_GetBounds(item, *box)
            yield kind, (right.value - left.value) * (top.value - bottom.value)


def _draw(page: Any, pixels: float) -> "Image":
    # The size is rounded up, so half a pixel less keeps it within `pixels`.
    return cast("Image", page.render(scale=(pixels - 0.5) / max(page.get_size())).to_pil().copy())
