"""Plain text, in the encodings that editors save."""

import re

from towpath_store.reading.result import Reading, ReadWarning, Unreadable
from towpath_store.reading.settings import DEFAULTS, ReaderSettings, size_in_words

# Each rare encoding left in is one more wrong guess for a short file.
ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs", "euc_jis_2004"),
    *(f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257, 874, 932, 949)),
]
NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
UTF8_PAIR = re.compile(rb"[\xc2-\xf4][\x80-\xbf]")
SAMPLE_BYTES = 200_000
BAD_BYTES = "Some bytes are not characters in the file's encoding. Each is shown as \ufffd."


def read_text(content: bytes, settings: ReaderSettings = DEFAULTS) -> Reading:
    """Read plain text. This blocks for some milliseconds a megabyte, so keep it off the event loop."""
    try:
        check_size(content, settings)
        text, whole = decode(content)
    except Unreadable as refusal:
        return refusal.reading
    warnings = () if whole else (ReadWarning("characters", BAD_BYTES),)
    return Reading(text.replace("\r\n", "\n").replace("\r", "\n"), warnings, "text")


def check_size(content: bytes, settings: ReaderSettings) -> None:
    if len(content) > settings.file_bytes:
        raise too_large(settings)


def too_large(settings: ReaderSettings) -> Unreadable:
    return Unreadable("too_large", f"It is larger than {size_in_words(settings.file_bytes)}, the most that is read.")


def decode(content: bytes) -> tuple[str, bool]:
    """The text, and whether every byte was part of a character."""
    import chardet

    sample = _sample(content)
    encoding = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise Unreadable("unsupported", "It is not text, nor a document of a format that is read.")
    text = content.decode(encoding, "replace")
    return text.removeprefix("\ufeff"), "\ufffd" not in text or text == content.decode(encoding, "ignore")


def _sample(content: bytes) -> bytes:
    """The bytes that tell the encoding, from the first line that is not ASCII. No bytes mean UTF-8."""
    if (telling := NOT_ASCII.search(content)) is None:
        return b""
    sample = content[content.rfind(b"\n", 0, telling.start()) + 1 : telling.start() + SAMPLE_BYTES]
    # A coloured log's escapes would pass for binary data, and one cut-off character would rule out UTF-8.
    sample = sample.replace(b"\x1b", b" ")
    stray = len(sample) - len(sample.decode(errors="ignore").encode())
    return b"" if stray <= 3 and b"\0" not in sample and UTF8_PAIR.search(sample) else sample
