"""The form values and comments of a PDF page, which are not part of its text."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from towpath_store.reading.output import OBJECTS, PICTURES, Output
from towpath_store.reading.readers.pdf_lines import Line

IGNORED = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
MEDIA = (raw.FPDF_ANNOT_SOUND, raw.FPDF_ANNOT_MOVIE, raw.FPDF_ANNOT_SCREEN, raw.FPDF_ANNOT_RICHMEDIA)
BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def annotations(page: Any, number: int, output: Output) -> Iterator[Line]:
    """A line for each filled field, comment and attached file, with its place on the page."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if text := _describe(page, annotation, number, output):
                raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
                middle, height = (box.top + box.bottom) / 2, abs(box.top - box.bottom)
                yield Line([(box.left, f"[{text}]")], box.right, middle, height)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _describe(page: Any, annotation: Any, number: int, output: Output) -> str:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind in IGNORED:
        return ""
    if kind == raw.FPDF_ANNOT_WIDGET:
        return _field(page.formenv, annotation)
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        attached = pdfium.PdfAttachment(raw.FPDFAnnot_GetFileAttachment(annotation), page.pdf)
        try:
            return f"Attachment: {output.add_member(attached.get_name(), bytes(attached.get_data()))}"
        except pdfium.PdfiumError:
            output.warn("object", OBJECTS, number)
    elif kind in MEDIA:
        output.warn("object", OBJECTS, number)
    elif kind in (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_INK):
        output.warn("picture", PICTURES, number)
    elif kind == raw.FPDF_ANNOT_STRIKEOUT:
        output.warn("layout", "Some text is struck out by a reviewer, and is read as if it were not.", number)
    author, comment = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
    return comment and (f"Comment by {author}: {comment}" if author else f"Comment: {comment}")


def _field(form: Any, annotation: Any) -> str:
    if form is None:  # Tools that merge PDFs keep the fields and drop the form that lists them.
        name, value = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"V"))
        return value and f"{name}: {value}"
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
    if kind in BOXES:
        choice = _string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation)
        name += f" ({choice})" if kind == raw.FPDF_FORMFIELD_RADIOBUTTON else ""
        return f"{name}: {'checked' if raw.FPDFAnnot_IsChecked(form, annotation) else 'not checked'}"
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return f"{name}: {'signed' if raw.FPDFAnnot_HasKey(annotation, b'V') else 'a signature field'}"
    chosen = ", ".join(
        _string(raw.FPDFAnnot_GetOptionLabel, form, annotation, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, index)
    )
    value = chosen or _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    return value and f"{name}: {value}"


def _string(function: Any, *arguments: object) -> str:
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size + 2)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:size].decode("utf-16-le", "replace").rstrip("\0").split())
