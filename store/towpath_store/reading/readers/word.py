"""DOCX and ODT. anydoc reads the body and the notes; the headers, footers and comments are added here."""

from lxml import etree

from towpath_store.reading.output import Output
from towpath_store.reading.readers.blocks import paragraphs, parse, write_all
from towpath_store.reading.readers.package import (
    NOT_SHOWN,
    SUBSCRIPT,
    SUPERSCRIPT,
    Element,
    Package,
    attribute,
    comment,
    local_name,
    odf_comment,
    raise_odf_digits,
    text_of,
)

TRACKED = "It has tracked changes, and is read as if they were accepted. Deleted text is left out."
SCRIPTS = {"superscript": SUPERSCRIPT, "subscript": SUBSCRIPT}
ODF_MARGINS = [f"{{*}}{part}{side}" for part in ("header", "footer") for side in ("", "-first", "-left")]


def read_docx(content: bytes, output: Output) -> None:
    package = Package(content, output)
    main = package.main_part("word/document.xml")
    root = package.edit(main)
    for position in root.iter("{*}vertAlign"):
        for text in position.getparent().getparent().iterchildren("{*}t"):
            text.text = (text.text or "").translate(SCRIPTS.get(attribute(position, "val"), {}))
    source = _shown_paragraphs(root)
    comments = _mark_comments(root, [package.xml(part) for part in package.related(main, "comments")])
    headers, footers = (
        _labelled(kind, [package.xml(part) for part in package.related(main, kind)]) for kind in ("header", "footer")
    )
    write_all([*headers, *paragraphs(parse(package.to_bytes(), "docx")), *footers, *comments], source, output)
    for part in (main, *package.related(main, "header", "footer", "footnotes", "endnotes", "comments")):
        package.warn_of_objects(part)
    if any(next(root.iter(f"{{*}}{name}"), None) is not None for name in ("del", "ins", "moveFrom")):
        output.warn("layout", TRACKED)


def read_odt(content: bytes, output: Output) -> None:
    package = Package(content, output)
    raise_odf_digits(package)
    root = package.xml("content.xml")
    margins = list(package.xml("styles.xml").iter(*ODF_MARGINS)) if "styles.xml" in package.names else []
    headers, footers = (
        _labelled(kind, [margin for margin in margins if local_name(margin).startswith(kind)])
        for kind in ("header", "footer")
    )
    source, comments = _shown_paragraphs(root), []
    for number, annotation in enumerate(list(root.iter("{*}annotation")), 1):
        comments.append(f"[^c{number}]: {odf_comment(annotation)}")
        annotation.tail = f"[^c{number}]{annotation.tail or ''}"
    etree.strip_elements(root, "{*}annotation", with_tail=False)
    write_all([*headers, *paragraphs(parse(package.to_bytes(), "odt")), *footers, *comments], source, output)
    for element in (root, *margins):
        package.warn_of_odf_objects(element)
    if root.find(".//{*}changed-region") is not None:
        output.warn("layout", TRACKED)


def _shown_paragraphs(root: Element) -> list[str]:
    """The body's paragraphs, but for equations, which anydoc spells in LaTeX."""
    hidden = [f"{{*}}{name}" for name in NOT_SHOWN]
    return [
        text_of(paragraph)
        for paragraph in root.iter("{*}p", "{*}h")
        if next(paragraph.iterancestors(*hidden), None) is None and next(paragraph.iter("{*}oMath"), None) is None
    ]


def _labelled(kind: str, margins: list[Element]) -> list[str]:
    texts = []
    for margin in margins:
        watermarks = (attribute(shape, "string") for shape in margin.iter("{*}textpath"))
        texts.append(" ".join((text_of(margin), *watermarks)).strip())
    return [f"[{kind.title()}: {text}]" for text in dict.fromkeys(texts) if text]


def _mark_comments(root: Element, parts: list[Element]) -> list[str]:
    """The comments as notes. Each gets a mark in the body, where it is attached."""
    found = [each for part in parts for each in part.iter("{*}comment")]
    marks = {attribute(each, "id"): f"[^c{number}]" for number, each in enumerate(found, 1)}
    for reference in list(root.iter("{*}commentReference")):
        reference.text = marks.get(attribute(reference, "id"))
        reference.tag = reference.tag.replace("commentReference", "t")
    return [f"{marks[attribute(each, 'id')]}: {comment(attribute(each, 'author'), text_of(each))}" for each in found]
