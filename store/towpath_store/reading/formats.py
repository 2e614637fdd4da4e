"""Tells a file's format from its first bytes and its name, without loading a library."""

import re
from pathlib import PurePosixPath

HEAD_BYTES = 1024
"""How much of a file's start `needs_reader` looks at."""

SIGNATURES = {
    "pdf": re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d"),
    "zip": re.compile(rb"PK(?:\x03\x04|\x05\x06)"),
    "ole": re.compile(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "rtf": re.compile(rb"\{\\rtf"),
    "image": re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0\0\0"),
}
TEXT_FORMATS = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "eml"),
    ".ipynb": "notebook",
}
BINARY_SUFFIXES = re.compile(r"\.(pdf|doc[xm]?|ppt[xm]?|xls[xm]?|od[tps]|rtf|epub|msg|zip|png|jpe?g|gif|webp|tiff?)")


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def format_of(path: str, head: bytes) -> str:
    """The content outranks the name, since files are often misnamed. `zip` and `ole` each cover several formats."""
    suffix = suffix_of(path)
    for name, signature in SIGNATURES.items():
        if signature.match(head):
            return name
    if suffix == ".pdf" and b"%PDF-" in head:
        return "pdf"
    if not BINARY_SUFFIXES.fullmatch(suffix):
        return TEXT_FORMATS.get(suffix, "text")
    if suffix in (".doc", ".xls"):
        # Web applications export pages and tab-separated text under these names.
        if b"mime-version:" in head.lower():
            return "eml"
        if re.search(rb"(?i)<(html|table)\b", head):
            return "html"
        if b"\t" in head:
            return "text"
    return "eml" if suffix == ".msg" and re.search(rb"(?im)^(from|received):", head) else "damaged"


def is_binary(path: str, content: bytes) -> bool:
    """A few bytes of these can pass for text."""
    return content.startswith(b"\x1f\x8b\x08") or (suffix_of(path) == ".bin" and bool(content))


def needs_reader(path: str, head: bytes) -> bool:
    """Whether a file must go to a `ReaderPool`. For any other, `read_text` gives the same reading."""
    name = format_of(path, head[:HEAD_BYTES])
    return name != "text" if head else name == "damaged"
