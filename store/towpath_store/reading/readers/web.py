"""HTML and EPUB."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from towpath_store.reading.output import OBJECTS, PICTURES, Output
from towpath_store.reading.readers.package import Package, resolve
from towpath_store.reading.result import Unreadable
from towpath_store.reading.text import decode

EMPTY_TAG = re.compile(r"(?i)<(title|script|style|textarea|iframe)\b[^<>]*/>")
"""XHTML allows these. Read as HTML, each would swallow the rest of the page."""
OPTIONS = ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    skip_images=True,
    sup_symbol="^",
    sub_symbol="~",
    # Emphasis marks inside a sentence would spoil a true quote.
    strip_tags=["b", "strong", "i", "em", "u", "mark"],
    # By default it drops navigation, forms and whatever else it takes for clutter.
    preprocessing=PreprocessingOptions(enabled=False),
)


def read_html(content: bytes, output: Output) -> None:
    write_html(_decode(content, output), output)


def write_html(html: str, output: Output, place: str | None = None) -> None:
    converted = convert(EMPTY_TAG.sub(r"<\1></\1>", html), OPTIONS)
    output.paragraph(converted.content or "")
    for warning in converted.warnings:
        output.warn("layout", f"Part of the HTML was not read: {warning.message}", place)
    if re.search(r"(?i)<(img|svg|canvas)\b", html):
        output.warn("picture", PICTURES, place)
    if re.search(r"(?i)<(iframe|frame|object|embed|video|audio)\b", html):
        output.warn("object", OBJECTS, place)


def read_epub(content: bytes, output: Output) -> None:
    package = Package(content, output)
    main = package.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    parts = {item.get("id"): resolve(main, item.get("href", "")) for item in package.xml(main).iter("{*}item")}
    chapters = [parts.get(entry.get("idref"), entry.get("idref")) for entry in package.xml(main).iter("{*}itemref")]
    if "META-INF/encryption.xml" in package.names:
        locked = package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
        if any(resolve("", each.get("URI", "")) in chapters for each in locked):
            raise Unreadable("encrypted", "It is encrypted by its publisher.")
    for chapter in chapters:
        if chapter in package.names:
            write_html(_decode(package.read(chapter), output), output, chapter)
        else:
            output.warn("damaged", "A chapter is missing from the file.", chapter)


def _decode(content: bytes, output: Output) -> str:
    text, warnings = decode(content)
    for warning in warnings:
        output.warn(warning.kind, warning.reason)
    return text
