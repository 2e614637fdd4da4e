"""DOC and RTF. anydoc skips their headers, footers and comments, so it is handed those as text that it does read."""

import io
import re
import struct

import olefile

from towpath_store.reading.output import OBJECTS, PICTURES, Output
from towpath_store.reading.readers.blocks import BlockWriter, paragraphs, parse

LENGTHS, LENGTHS_OFFSET = struct.Struct("<8I"), 0x4C
"""The lengths of a DOC's parts, whose text lies end to end: FibRgLw97 in Microsoft's [MS-DOC]."""
PARTS = {2: "Header or footer", 4: "Comment", 6: "Text box", 7: "Text box"}
FLAGS_OFFSET, HAS_PICTURES = 0x0A, 0x08

RTF_MARGIN = re.compile(rb"\{\s*(?:\\\*\s*)?\\(header|footer|annotation)[lrf]?(?![a-z]) ?")
LABELS = {b"header": b"Header", b"footer": b"Footer", b"annotation": b"Comment"}
MARGIN_MARK = "TOWPATHMARGIN"


def read_doc(content: bytes, output: Output) -> None:
    document = parse(content, "doc")
    for text in paragraphs(document):
        output.paragraph(text)
    with olefile.OleFileIO(io.BytesIO(content)) as container:
        stream = container.openstream("WordDocument").read()
        if any(path[0] == "ObjectPool" for path in container.listdir()):
            output.warn("object", OBJECTS)
    if document.assets or stream[FLAGS_OFFSET] & HAS_PICTURES:
        output.warn("picture", PICTURES)
    lengths = LENGTHS.unpack_from(stream, LENGTHS_OFFSET)
    for index, label in PARTS.items():
        if lengths[index]:
            before, after = (_doc_up_to(content, stream, sum(lengths[:end])) for end in (index, index + 1))
            for text in dict.fromkeys(after.removeprefix(before).split("\n")):
                if text.strip():
                    output.paragraph(f"[{label}: {text}]")


def _doc_up_to(content: bytes, stream: bytes, length: int) -> str:
    """The text of a copy whose body is said to run on, over the parts that follow it."""
    changed, copy = bytearray(stream), io.BytesIO(content)
    LENGTHS.pack_into(changed, LENGTHS_OFFSET, length, *[0] * 7)
    olefile.OleFileIO(copy, write_mode=True).write_stream("WordDocument", bytes(changed))
    return "\n".join(BlockWriter([]).blocks(parse(copy.getvalue(), "doc").blocks))


def read_rtf(content: bytes, output: Output) -> None:
    if re.search(rb"\\pict(?![a-z])", content):
        output.warn("picture", PICTURES)
    if re.search(rb"\\object(?![a-z])", content):
        output.warn("object", OBJECTS)
    if not content.rstrip(b"\0\x1a \t\r\n").endswith(b"}"):
        output.warn("damaged", "It is cut short, so its end is missing.")
    content = re.sub(rb"(?<!\\)\\deleted(?![a-z])", rb"\\strike", content)
    content = re.sub(rb"(?<!\\)\\super (?=-?\d)", rb"\\super ^", content)
    content = RTF_MARGIN.sub(lambda found: rb"{\footnote %s%s: " % (MARGIN_MARK.encode(), LABELS[found[1]]), content)
    document = parse(content, "rtf")
    texts = {note.id: BlockWriter([]).one_line(note.blocks) for note in document.notes}
    margins = {key: text.removeprefix(MARGIN_MARK) for key, text in texts.items() if text.startswith(MARGIN_MARK)}
    notes = [note for note in document.notes if note.id not in margins]
    writer, ending = BlockWriter(notes), []
    headers: list[str] = []
    for key, text in margins.items():
        if text.startswith("Comment"):
            writer.marks[key] = f"[^c{len(writer.marks) - len(notes) + 1}]"
            ending.append(f"{writer.marks[key]}: [{text}]")
        elif text.partition(":")[2]:
            (headers if text.startswith("Header") else ending).append(f"[{text}]")
    for text in (
        *dict.fromkeys(headers),
        *writer.blocks(document.blocks),
        *writer.notes(notes),
        *dict.fromkeys(ending),
    ):
        output.paragraph(text)
