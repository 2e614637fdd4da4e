"""EML and Outlook's MSG. Attachments become members."""

import email
import email.policy
import mimetypes
import re
from codecs import BOM_UTF8
from email.message import EmailMessage
from email.utils import format_datetime
from typing import cast

import compressed_rtf
import oxmsg

from towpath_store.reading.output import Output
from towpath_store.reading.readers.legacy_word import read_rtf
from towpath_store.reading.readers.web import write_html
from towpath_store.reading.result import Unreadable
from towpath_store.reading.text import decode

HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
RTF_BODY, RECIPIENT_TYPE, DISPLAY_NAME = 0x1009, 0x0C15, 0x3001
"""Properties in Microsoft's [MS-OXPROPS]."""
ENCRYPTED = "The message is encrypted or sealed with S/MIME or PGP, so its content was not read."


def read_eml(content: bytes, output: Output) -> None:
    message = email.message_from_bytes(content.removeprefix(BOM_UTF8).lstrip(), policy=email.policy.default)
    if not message.keys():
        raise Unreadable("damaged", "It has no mail headers, and may be damaged.")
    for name in HEADERS:
        for value in message.get_all(name, []):
            output.write(f"{name}: {value}")
    _write_part(message, output)


def _write_part(part: EmailMessage, output: Output) -> None:
    if encoding := part.get("Content-Transfer-Encoding"):  # With a space after its name, it would not be decoded.
        part.replace_header("Content-Transfer-Encoding", encoding.strip())
    kind = part.get_content_type()
    if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
        output.warn("encrypted", ENCRYPTED)
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        parts = cast(list[EmailMessage], list(part.iter_parts()))
        for inner in _best_alternative(parts) if kind == "multipart/alternative" else parts:
            _write_part(inner, output)
    elif kind in ("text/plain", "text/html") and not part.is_attachment() and not part.get_filename():
        text = _text(part, output)
        if kind == "text/html":
            write_html(text, output)
        else:
            output.paragraph(text)
    else:
        _attach_part(part, output)
    if any(re.search("Boundary|Base64Length|Invariant", type(defect).__name__) for defect in part.defects):
        output.warn("damaged", "The message is damaged or cut short, so part of it may be missing.")


def _best_alternative(parts: list[EmailMessage]) -> list[EmailMessage]:
    """The last body is the one that mail programs show. The plain one is often a stub. Invitations are kept too."""
    bodies = [part for part in parts if part.is_multipart() or part.get_content_type() in ("text/plain", "text/html")]
    return [part for part in parts if part not in bodies[:-1]]


def _text(part: EmailMessage, output: Output) -> str:
    content, charset = cast(bytes, part.get_payload(decode=True)), part.get_content_charset()
    try:
        text = content.decode(charset or "ascii")
    except (LookupError, UnicodeError):  # The stated charset is missing or wrong.
        text, warnings = decode(content)
        for warning in warnings:
            output.warn(warning.kind, warning.reason)
    return text


def _attach_part(part: EmailMessage, output: Output) -> None:
    kind = part.get_content_type()
    name = part.get_filename() or f"attachment{mimetypes.guess_extension(kind) or ''}"
    if part.is_multipart():  # A forwarded message, or a delivery report.
        policy = email.policy.default.clone(refold_source="none")
        content = b"".join(inner.as_bytes(policy=policy) for inner in cast(list[EmailMessage], part.get_payload()))
        name += ".eml" if kind == "message/rfc822" and not name.lower().endswith(".eml") else ""
    else:
        content = cast(bytes, part.get_payload(decode=True))
    _attach(name, content, output)


def _attach(name: str, content: bytes, output: Output) -> None:
    output.paragraph(f"[Attachment: {output.add_member(name.replace('/', '_'), content)}]")


def read_msg(content: bytes, output: Output) -> None:
    message = oxmsg.Message.load(content)
    headers = {"From": [message.sender or ""]}
    for recipient in message.recipients:
        field = {2: "Cc", 3: "Bcc"}.get(recipient.properties.int_prop_value(RECIPIENT_TYPE) or 1, "To")
        headers.setdefault(field, []).append(f"{recipient.name} <{recipient.email_address}>")
    headers |= {"Date": [format_datetime(message.sent_date) if message.sent_date else ""], "Subject": [message.subject]}
    for name in HEADERS:
        if value := ", ".join(headers.get(name, [])):
            output.write(f"{name}: {email.policy.default.header_factory('Subject', ' '.join(value.split()))}")
    if message.message_class.upper() == "IPM.NOTE.SMIME":
        output.warn("encrypted", ENCRYPTED)
    if html := message.html_body:
        write_html(html, output)
    elif message.body:
        output.paragraph(message.body)
    elif rtf := message.properties.binary_prop_value(RTF_BODY):
        read_rtf(compressed_rtf.decompress(rtf), output)
    for attachment in message.attachments:
        name = attachment.file_name or attachment.properties.str_prop_value(DISPLAY_NAME) or "attachment"
        if (data := attachment.file_bytes) is not None:
            _attach(name, data, output)
        else:
            output.warn("attachment", "An attached Outlook item or link was not read. Save it as a file.", name)
