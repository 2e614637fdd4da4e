"""Small files in real formats, made by hand where no library writes them."""

import io
import struct
import zipfile

from PIL import Image, ImageDraw, ImageFont

RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORD = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{RELATIONSHIP}"'
ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        "draw": "drawing",
        **{n: n for n in ("office", "text", "table", "style", "presentation")},
    }.items()
)
ODF += ' xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xlink="http://www.w3.org/1999/xlink"'


def lines(reading):
    return [line for line in reading.text.split("\n") if line]


def warned(reading):
    """The places that the warnings name, by kind."""
    return {warning.kind: (*warning.pages, *warning.names) for warning in reading.warnings}


def saved(save, *arguments, **options):
    save(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def scan(text, angle=0):
    image = Image.new("L", (700, 200), "white")
    ImageDraw.Draw(image).text((30, 40), text, font=ImageFont.load_default(32))
    return image.rotate(angle, expand=True)


def drawn(x, y, text, font="F"):
    return f"BT /{font} 10 Tf {x} {y} Td ({text}) Tj ET\n"


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def pdf(*pages, catalog="", page="", extra=(), trailer="", glyphs=None):
    """Objects in `extra` are numbered from 7. The font `U` gives each letter in `glyphs` that meaning."""
    meanings = [f"<{ord(code):02x}> <{text.encode('utf-16-be').hex()}>" for code, text in (glyphs or {}).items()]
    first = 7 + len(extra)
    kids = " ".join(f"{first + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/Encoding/WinAnsiEncoding>>",
        stream("80c0c080>", "/Subtype/Image/Width 2/Height 2/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/AHx"),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        stream(f"begincmap {len(meanings)} beginbfchar {' '.join(meanings)} endbfchar endcmap"),
        *extra,
    ]
    for content in pages:
        resources = "/Resources<</Font<</F 3 0 R/U 5 0 R>>/XObject<</Im 4 0 R>>>>"
        contents = f"/Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]{contents}{resources}{page}>>", stream(content)]
    body, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode("latin-1")


def paragraph(text, properties="", more=""):
    return f'<w:p>{properties}<w:r><w:t xml:space="preserve">{text}</w:t></w:r>{more}</w:p>'


def docx(body, **parts):
    """Each keyword is the type of a relationship, with the root's tag and the content of its part."""
    links = "".join(f'<Relationship Id="{kind}" Type="{RELATIONSHIP}/{kind}" Target="{kind}.xml"/>' for kind in parts)
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return zipped(
        {
            "word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": f'<Relationships xmlns="{namespace}">{links}</Relationships>',
            **{f"word/{kind}.xml": f"<w:{tag} {WORD}>{inner}</w:{tag}>" for kind, (tag, inner) in parts.items()},
        }
    )


def odf(kind, body, master="", manifest=""):
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    styles = f"<office:master-styles><style:master-page>{master}</style:master-page></office:master-styles>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": f"<office:document-content {ODF}>{content}</office:document-content>",
            "styles.xml": f"<office:document-styles {ODF}>{styles}</office:document-styles>",
            "META-INF/manifest.xml": f"<manifest>{manifest}</manifest>",
        }
    )


def ole(tree):
    """A compound file ([MS-CFB]) of streams and storages, which are bytes and dictionaries."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    sectors, small, entries = (bytearray(), [], 512), (bytearray(), [], 64), []

    def store(data, into):
        area, table, size = into
        start, count = len(table), -(-len(data) // size)
        area += data.ljust(count * size, b"\0")
        table += [*range(start + 1, start + count), end][:count]
        return start if count else end

    def add(name, value, kind):
        entries.append(entry := {"name": name, "kind": kind, "next": free, "child": free, "start": 0, "size": 0})
        if kind == 2:
            entry.update(start=store(value, small if len(value) < 4096 else sectors), size=len(value))
            return
        previous, link = entry, "child"
        for inner in sorted(value, key=lambda each: (len(each), each.upper())):
            previous[link] = index = len(entries)
            add(inner, value[inner], 1 if isinstance(value[inner], dict) else 2)
            previous, link = entries[index], "next"

    def packed(table):
        return struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff")

    add("Root Entry", tree, 5)
    entries[0].update(start=store(bytes(small[0]), sectors), size=len(small[0]))
    small_table, directory = store(packed(small[1]), sectors), b""
    for each in entries:
        name = f"{each['name']}\0".encode("utf-16-le")
        links = (free, each["next"], each["child"], each["start"], each["size"])
        directory += struct.pack("<64sHBB3I36xIQ", name, len(name), each["kind"], 1, *links)
    places = (1, store(directory, sectors), 0, 4096, small_table, 1, end, 0, len(sectors[1]))
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x9I", 62, 3, 0xFFFE, 9, 6, *places)
    return header.ljust(512, b"\xff") + sectors[0] + packed([*sectors[1], 0xFFFFFFFD])


def doc(body, headers="", comments="", flags=0):
    """A Word 97 file ([MS-DOC]) whose text is one piece."""
    text = body + headers + comments + "\r"
    main = bytearray(1024) + text.encode("utf-16-le").ljust(4096, b"\0")
    pieces = struct.pack("<BI2IHIH", 2, 16, 0, len(text), 0, 1024, 0)
    struct.pack_into("<2H6xH", main, 0, 0xA5EC, 0xC1, flags)
    struct.pack_into("<H28xH12x5I", main, 0x20, 14, 22, len(body), 0, len(headers), 0, len(comments))
    struct.pack_into("<H", main, 0x98, 93)
    struct.pack_into("<2I", main, 0x1A2, 0, len(pieces))
    return ole({"WordDocument": bytes(main), "0Table": pieces})
