"""Presentations. anydoc does not say where a slide ends, so a slide that holds only a mark is put before each."""

from copy import deepcopy

import anydoc
from lxml import etree

from towpath_store.reading.output import Output
from towpath_store.reading.readers.blocks import BlockWriter, paragraphs, parse, write_all
from towpath_store.reading.readers.package import (
    SUBSCRIPT,
    SUPERSCRIPT,
    Element,
    Package,
    attribute,
    comment,
    odf_comment,
    raise_odf_digits,
    relationships_of,
    target_of,
    text_of,
)
from towpath_store.reading.result import Unreadable

MARK = "TOWPATHSLIDE"
PPTX_MARK = f"""<p:sld xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main"
xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:cSld><p:spTree><p:sp><p:txBody>
<a:p><a:r><a:t>{MARK}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"""
ODP_MARK = f"""<draw:page xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><draw:frame><draw:text-box>
<text:p>{MARK}</text:p></draw:text-box></draw:frame></draw:page>"""
SLIDE_TYPE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide"


def read_pptx(content: bytes, output: Output) -> None:
    package = Package(content, output)
    main = package.main_part("ppt/presentation.xml")
    relationships = package.relationships(main)
    entries = package.edit(main).findall("{*}sldIdLst/{*}sldId")
    parts = [target_of(entry, relationships) for entry in entries]
    for number, (entry, part) in enumerate(zip(entries, parts, strict=True)):
        _add_mark(package, main, entry, f"{MARK}{number}")
        if part in package.names:
            _raise_digits(package.edit(part))
    authors = {
        author.get("id"): author.get("name", "")
        for part in package.related(main, "commentAuthors", "authors")
        for author in package.xml(part)
    }
    slides = _slides(package, "pptx", len(parts), output)
    for number, (part, texts) in enumerate(zip(parts, slides, strict=True), 1):
        output.start_page()
        if part not in package.names:
            output.warn("damaged", "Damaged, and not read.", number)
            continue
        if package.xml(part).get("show") in ("0", "false"):
            texts.insert(0, "[Hidden slide]")
        for comments in package.related(part, "comments"):
            texts += [comment(authors.get(each.get("authorId"), ""), text_of(each)) for each in package.xml(comments)]
        drawn = [package.xml(each) for each in (part, *package.related(part, "diagramData"))]
        source = [text_of(text) for root in drawn for text in root.iter("{*}p") if text.find("{*}fld") is None]
        write_all(texts, source, output)
        package.warn_of_objects(part, number)


def read_odp(content: bytes, output: Output) -> None:
    package = Package(content, output)
    raise_odf_digits(package)
    pages = package.xml("content.xml").findall("{*}body/{*}presentation/{*}page")
    comments = [[odf_comment(each) for each in page.iter("{*}annotation")] for page in pages]
    for page in pages:
        etree.strip_elements(page, "{*}annotation", with_tail=False)
        page.addprevious(etree.fromstring(ODP_MARK))
    for index, texts in enumerate(_slides(package, "odp", len(pages), output)):
        output.start_page()
        source = [text_of(text) for text in pages[index].iter("{*}p") if text.find(".//{*}page-number") is None]
        write_all(texts + comments[index], source, output)
        package.warn_of_odf_objects(pages[index], index + 1)


def read_ppt(content: bytes, output: Output) -> None:
    for text in paragraphs(parse(content, "ppt")):
        output.paragraph(text)
    output.warn("layout", "Only the text of a PPT file is read, with no slide numbers. Save it as PPTX for those.")


def _add_mark(package: Package, main: str, entry: Element, name: str) -> None:
    package.add(f"ppt/slides/{name}.xml", etree.fromstring(PPTX_MARK))
    links = package.edit(relationships_of(main))
    etree.SubElement(links, links[0].tag, Id=name, Type=SLIDE_TYPE, Target=f"/ppt/slides/{name}.xml")
    mark = deepcopy(entry)
    mark.set(next(key for key in entry.attrib if key.endswith("}id")), name)
    entry.addprevious(mark)


def _raise_digits(slide: Element) -> None:
    for run in slide.iterfind(".//{*}rPr[@baseline]/.."):
        offset, text = attribute(run.find("{*}rPr"), "baseline"), run.find("{*}t")
        if offset.strip("0%") and text is not None and text.text:
            text.text = text.text.translate(SUBSCRIPT if offset.startswith("-") else SUPERSCRIPT)


def _slides(package: Package, format_name: anydoc.Format, count: int, output: Output) -> list[list[str]]:
    """The paragraphs of each slide."""
    output.unit = "slide"
    slides: list[list[str]] = []
    writer = BlockWriter([])
    for block in parse(package.to_bytes(), format_name).blocks:
        for text in writer.blocks([block]):
            if text == MARK:
                slides.append([])
            else:
                slides[-1].append(f"[Speaker notes]\n{text}" if block.kind == "block_quote" else text)
    if len(slides) != count:
        raise Unreadable("damaged", "Its slides cannot be told apart. It may be damaged.")
    return slides
