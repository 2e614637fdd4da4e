import struct
import zipfile
from email.message import EmailMessage

import compressed_rtf
import pytest

from tests.store.reading.samples import drawn, lines, ole, pdf, warned, zipped
from towpath_store.reading import ReaderSettings, read_tree


def mail(body, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.com", "Kündigung"
    message.set_content(body, **options)
    return message


def msg_storage(header_bytes, properties):
    """Properties by their numbers in [MS-OXPROPS], as Outlook stores them."""
    streams, table = {}, bytes(header_bytes)
    for number, value in properties.items():
        kind, data = (0x1F, value.encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
        streams[f"__substg1.0_{number:04X}{kind:04X}"] = data
        table += struct.pack("<HHIQ", kind, number, 6, len(data))
    return {**streams, "__properties_version1.0": table}


async def tree(pool, path, content, **limits):
    found = read_tree(pool.read, path, content, ReaderSettings(**limits))
    return {inner: reading async for inner, _, reading in found}


@pytest.mark.parametrize(("charset", "cte"), [("utf-8", "base64"), ("cp1252", "quoted-printable"), ("utf-8", "8bit")])
async def test_a_message_is_decoded(pool, charset, cte):
    reading = await pool.read("a.eml", mail("Die Kündigung ist gültig.", charset=charset, cte=cte).as_bytes())
    assert lines(reading) == ["From: ann@example.com", "Subject: Kündigung", "Die Kündigung ist gültig."]


async def test_a_space_after_the_transfer_encoding_is_ignored(pool):
    content = mail("Ninety days.", cte="base64").as_bytes().replace(b"base64", b"base64 ")
    assert lines(await pool.read("a.eml", content))[-1] == "Ninety days."


async def test_attachments_and_forwarded_messages_are_read_as_files(pool):
    forwarded = mail("See the lease.")
    forwarded.add_attachment(pdf(drawn(60, 780, "Ninety days")), "application", "pdf", filename="../lease.pdf")
    message = mail("Open this in a browser.")
    message.add_alternative("<p>The <b>real</b> text.</p>", subtype="html")
    message.add_attachment(forwarded)
    read = await tree(pool, "a.eml", message.as_bytes())
    assert lines(read["a.eml"])[2:] == ["The real text.", "[Attachment: attachment.eml]"]
    assert lines(read["a.eml.files/attachment.eml.files/.._lease.pdf"]) == ["[Page 1]", "Ninety days"]


async def test_an_encrypted_or_cut_message_is_warned_of(pool):
    sealed = mail(b"secret", maintype="application", subtype="pkcs7-mime")
    assert warned(await pool.read("a.eml", sealed.as_bytes())) == {"encrypted": ()}
    message = mail("Body")
    message.add_attachment("words " * 99, filename="a.txt")
    assert warned(await pool.read("a.eml", message.as_bytes()[:-200])) == {"damaged": ()}


@pytest.mark.parametrize(
    "body",
    [{0x1000: "Ninety days."}, {0x1009: compressed_rtf.compress(rb"{\rtf1\ansi Ninety days.\par}")}],
    ids=["plain", "rtf"],
)
async def test_an_outlook_message_gives_its_attachments_and_names_those_it_cannot(pool, body):
    parts = msg_storage(32, {0x0037: "Kündigung", **body})
    parts["__attach_version1.0_#00000000"] = msg_storage(8, {0x3707: "fees.csv", 0x3701: b"fee,650"})
    parts["__attach_version1.0_#00000001"] = msg_storage(8, {0x3001: "Earlier message"})
    reading = await pool.read("a.msg", ole(parts))
    assert lines(reading) == ["Subject: Kündigung", "Ninety days.", "[Attachment: fees.csv]"]
    assert (reading.members, warned(reading)) == ((("fees.csv", b"fee,650"),), {"attachment": ("Earlier message",)})


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
async def test_an_archive_gives_its_files(pool, method):
    reading = await pool.read("a.zip", zipped({"d/": "", "d/ü.txt": "one", "__MACOSX/d/._a": "x"}, method))
    assert (reading.text, reading.members, reading.warnings) == ("[File: d/ü.txt]\n", (("d/ü.txt", b"one"),), ())


async def test_members_get_safe_paths_that_do_not_clash(pool):
    names = ["../../a", "/A", "a/b", "a/c", "C:\\d\\e", "f\x1b.txt", "..", "g" * 300 + ".pdf"]
    reading = await pool.read("a.zip", zipped(dict.fromkeys(names, "x")))
    expected = ["a", "A (2)", "a (3)/b", "a (3)/c", "C_/d/e", "f_.txt", "unnamed", "g" * 200 + ".pdf"]
    assert [member.path for member in reading.members] == expected


async def test_a_member_cannot_take_the_folder_of_another(pool):
    read = await tree(pool, "a.zip", zipped({"b.zip": zipped({"c": "inner"}), "b.zip.files/c": "outer"}))
    assert sorted(reading.text for reading in read.values() if reading.format == "text") == ["inner", "outer"]


async def test_bad_members_are_named_and_the_rest_is_unpacked(pool):
    content = bytearray(zipped({"locked": "one", "broken": "two", "good": "three"}, zipfile.ZIP_STORED))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    reading = await pool.read("a.zip", bytes(content).replace(b"two", b"owt"))
    assert (reading.members, warned(reading)) == (
        (("good", b"three"),),
        {"encrypted": ("locked",), "damaged": ("broken",)},
    )


@pytest.mark.parametrize("name", ["a.zip", "a.docx"])
async def test_an_archive_that_claims_to_expand_past_the_limit_is_refused_unopened(pool, name):
    content = bytearray(zipped({"big": "x"}))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 2**31)
    reading = await pool.read(name, bytes(content))
    assert [warning.message for warning in reading.warnings] == ["It unpacks to more than 256 MiB."]


async def test_archives_inside_archives_share_the_limits(pool):
    content = b"core"
    for _ in range(9):
        content = zipped({"a.zip": content})
    assert [warned(reading) for reading in (await tree(pool, "a.zip", content)).values()] == [
        *[{}] * 4,
        {"too_deep": ("a.zip",)},
    ]
    inner = zipped({"x.txt": "x" * 6000})
    read = await tree(pool, "a.zip", zipped({"b.zip": inner, "c.zip": inner}), unpacked_bytes=10_000)
    assert list(read)[3:] == ["a.zip.files/b.zip.files/x.txt"]
    assert warned(read["a.zip.files/c.zip"]) == {"too_large": ("x.txt",)}
