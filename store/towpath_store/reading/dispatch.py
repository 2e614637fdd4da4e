"""Chooses the reader for a file. This runs in a reader process, which loads only the libraries that it needs."""

import io
from pkgutil import resolve_name
from typing import cast

from towpath_store.reading.formats import BINARY_SUFFIXES, HEAD_BYTES, format_of, needs_reader, suffix_of
from towpath_store.reading.output import ENCRYPTED, Output
from towpath_store.reading.result import Reading, Unreadable
from towpath_store.reading.settings import ReaderSettings
from towpath_store.reading.text import NOT_TEXT, read_text

READERS = {
    "pdf": "pdf:read_pdf",
    "image": "image:read_image",
    "docx": "word:read_docx",
    "odt": "word:read_odt",
    "doc": "legacy_word:read_doc",
    "rtf": "legacy_word:read_rtf",
    "pptx": "slides:read_pptx",
    "odp": "slides:read_odp",
    "ppt": "slides:read_ppt",
    "xlsx": "workbook:read_xlsx",
    "ods": "workbook:read_ods",
    "xls": "workbook:read_xls",
    "html": "web:read_html",
    "epub": "web:read_epub",
    "notebook": "notebook:read_notebook",
    "eml": "mail:read_eml",
    "msg": "mail:read_msg",
    "zip": "archive:read_zip",
}
OLE_STREAMS = {
    "WordDocument": "doc",
    "Workbook": "xls",
    "Book": "xls",
    "PowerPoint Document": "ppt",
    "__properties_version1.0": "msg",
}


def read(settings: ReaderSettings, path: str, content: bytes) -> Reading:
    if not needs_reader(path, content):
        return read_text(content, settings, path=path)
    if not content:
        raise Unreadable("damaged", "It is empty, as after an export or a download that failed.")
    name, suffix = format_of(path, content[:HEAD_BYTES]), suffix_of(path)
    if name == "zip":
        name = _zip_format(content, suffix)
    elif name == "ole":
        name = _ole_format(content)
    if name == "damaged":
        raise Unreadable("damaged", f"Its content is not {suffix[1:].upper()}, as its name says. It may be damaged.")
    output = Output(settings)
    resolve_name(f"{__package__}.readers.{READERS[name]}")(content, output)
    return output.finish(name)


def render(_: ReaderSettings, content: bytes, page: int, pixels: int) -> bytes:
    name = format_of(".pdf", content[:HEAD_BYTES])
    if name not in ("pdf", "image"):
        raise Unreadable("unsupported", "Only a PDF or an image has pages that can be shown.")
    saved = io.BytesIO()
    image = resolve_name(f"{__package__}.readers.{name}:render_page")(content, page, pixels)
    image.save(saved, "PNG", compress_level=3)
    return saved.getvalue()


def _zip_format(content: bytes, suffix: str) -> str:
    import anydoc

    if name := anydoc.format_from_bytes(content):
        return name
    if suffix == ".zip":
        return "zip"
    if BINARY_SUFFIXES.fullmatch(suffix) and (name := anydoc.format_from_extension(suffix)):
        return cast(str, name)
    if suffix:  # A JAR, a wheel or a Pages document would give hundreds of files that nobody meant to send.
        raise Unreadable("unsupported", "Its format is not read. If it is a ZIP archive, name it .zip.")
    return "zip"


def _ole_format(content: bytes) -> str:
    import olefile

    with olefile.OleFileIO(io.BytesIO(content)) as container:
        if container.exists("EncryptedPackage"):
            raise Unreadable("encrypted", ENCRYPTED)
        for stream, name in OLE_STREAMS.items():
            if container.exists(stream):
                return name
    raise Unreadable("unsupported", NOT_TEXT)
