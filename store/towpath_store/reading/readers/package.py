"""The ZIP of XML parts that an Office, OpenDocument or EPUB file is."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from towpath_store.reading.output import CHARTS, ENCRYPTED, OBJECTS, PICTURES, Output
from towpath_store.reading.result import Kind, Unreadable

Element = Any
LEFT_OUT: dict[str, tuple[Kind, str]] = {
    "image": ("picture", PICTURES),
    **dict.fromkeys(("chart", "chartEx", "diagramData"), ("chart", CHARTS)),
    **dict.fromkeys(("oleObject", "package", "aFChunk", "control", "video", "audio"), ("object", OBJECTS)),
}
SUPERSCRIPT = str.maketrans("0123456789+-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
SUBSCRIPT = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
NOT_SHOWN = {"del", "moveFrom", "tracked-changes", "annotation", "note", "Fallback", "instrText", "rPh"}
SPACES = {"s", "tab", "br", "line-break", "p", "h"}


class Package:
    """Parts are parsed once. Changes to those named in `edit` show in `to_bytes`."""

    def __init__(self, content: bytes, output: Output) -> None:
        self._output = output
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._parsed: dict[str, Element] = {}
        self._edited: set[str] = set()
        self.names = dict.fromkeys(self._zip.namelist())
        output.check_unpacked(sum(entry.file_size for entry in self._zip.infolist()), len(self.names))
        if "META-INF/manifest.xml" in self.names and b"encryption-data" in self.read("META-INF/manifest.xml"):
            raise Unreadable("encrypted", ENCRYPTED)

    def read(self, name: str) -> bytes:
        return self._zip.read(name)

    def xml(self, name: str) -> Element:
        if name not in self._parsed:
            try:
                self._parsed[name] = etree.fromstring(self.read(name), etree.XMLParser(resolve_entities=False))
            except etree.XMLSyntaxError as error:
                if "depth" in str(error):
                    raise RecursionError from None
                if "memory" in str(error).lower():
                    raise MemoryError from None
                raise
        return self._parsed[name]

    def edit(self, name: str) -> Element:
        self._edited.add(name)
        return self.xml(name)

    def add(self, name: str, root: Element) -> None:
        self.names[name], self._parsed[name] = None, root
        self._edited.add(name)

    def to_bytes(self) -> bytes:
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as copy:
            for name in self.names:
                edited = name in self._edited
                copy.writestr(name, etree.tostring(self._parsed[name], encoding="utf-8") if edited else self.read(name))
        return saved.getvalue()

    def main_part(self, usual: str) -> str:
        return next(iter(self.related("", "officeDocument")), usual)

    def relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """The last word of the type, and the target, of each of a part's relationships by its id."""
        if (name := relationships_of(part)) not in self.names:
            return {}
        return {
            link.get("Id"): (link.get("Type", "").rpartition("/")[2], resolve(part, link.get("Target", "")))
            for link in self.xml(name).iter("{*}Relationship")
        }

    def related(self, part: str, *types: str) -> list[str]:
        """The parts of these types that a part refers to."""
        return [target for kind, target in self.relationships(part).values() if kind in types and target in self.names]

    def warn_of_objects(self, part: str, place: int | str | None = None) -> None:
        """Name the pictures, charts and embedded objects of an Office part, by `place` or else by their files."""
        for kind, target in self.relationships(part).values():
            if kind in LEFT_OUT:
                self._output.warn(*LEFT_OUT[kind], place or posixpath.basename(target))

    def warn_of_odf_objects(self, root: Element, place: int | str | None = None) -> None:
        """The same for an element of an OpenDocument file."""
        for element in root.iter("{*}image", "{*}object", "{*}object-ole", "{*}plugin"):
            target = attribute(element, "href").removeprefix("./")
            name = place or attribute(element.getparent(), "name") or posixpath.basename(target) or None
            part = f"{target.rstrip('/')}/content.xml"
            if local_name(element) == "image":
                if element.getparent().find("{*}image") is element and not target.startswith("ObjectReplacements"):
                    self._output.warn("picture", PICTURES, name)
            elif part in self.names and self.xml(part).find(".//{*}chart") is not None:
                self._output.warn("chart", CHARTS, name)
            else:
                self._output.warn("object", OBJECTS, name)


def relationships_of(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", f"{posixpath.basename(part)}.rels")


def resolve(part: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), unquote(target))).lstrip("/")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    """An attribute in any namespace, since the strict and the usual form of a format differ in theirs."""
    return next((str(value) for key, value in element.items() if key.rpartition("}")[2] == name), "")


def target_of(element: Element, relationships: dict[str, tuple[str, str]]) -> str:
    """The part that an element's `r:id` names."""
    key = next((value for name, value in element.items() if name.endswith("}id")), "")
    return relationships.get(key, ("", ""))[1]


def text_of(element: Element) -> str:
    """What an element shows, on one line."""
    return " ".join("".join(_pieces(element)).split())


def _pieces(element: Element) -> Iterator[str]:
    name = local_name(element)
    # Office keeps shown text in `t` alone. Its other elements hold such things as offsets.
    is_open_document = "opendocument" in str(element.tag)
    if name in ("t", "text") or is_open_document:
        yield element.text or ""
    for child in element:
        if local_name(child) not in NOT_SHOWN:
            yield from _pieces(child)
        if is_open_document:
            yield child.tail or ""
    if name in SPACES:
        yield " "


def comment(author: str, text: str, subject: str = "") -> str:
    """A comment as every format shows it."""
    return f"[Comment{f' by {author}' if author else ''}{f' on {subject}' if subject else ''}: {text}]"


def odf_comment(annotation: Element, subject: str = "") -> str:
    text = " ".join(text_of(paragraph) for paragraph in annotation.iter("{*}p"))
    return comment(annotation.findtext("{*}creator") or "", text, subject)


def raise_odf_digits(package: Package) -> None:
    """Write raised and lowered digits as such, so that ten squared does not read as 102."""
    root, tables = package.edit("content.xml"), {}
    for properties in root.iter("{*}text-properties"):
        if found := re.match(r"(sub|-)|super|[1-9]", attribute(properties, "text-position")):
            tables[attribute(properties.getparent(), "name")] = SUBSCRIPT if found[1] else SUPERSCRIPT
    for span in root.iter("{*}span"):
        if span.text and (table := tables.get(attribute(span, "style-name"))):
            span.text = span.text.translate(table)
