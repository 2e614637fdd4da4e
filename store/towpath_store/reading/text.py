"""Plain text, in the encodings that editors save."""

from towpath_store.reading.formats import is_binary
from towpath_store.reading.result import Reading, ReadWarning, Unreadable
from towpath_store.reading.settings import DEFAULTS, ReaderSettings, size_in_words

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Each rare encoding left in is one more wrong guess for a short file.
LEGACY = ("gb18030", "big5hkscs", "euc_jis_2004", *(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)))
NOT_TEXT = "It is not text, nor a document of a format that is read."
BAD_BYTES = ReadWarning("characters", "Some bytes are not characters in the file's encoding. Each is shown as \ufffd.")
GUESSED = ReadWarning(
    "encoding", "It is not valid UTF-8, so its encoding was guessed. If any letters look wrong, save it as UTF-8."
)


def read_text(content: bytes, settings: ReaderSettings = DEFAULTS, *, path: str = "") -> Reading:
    """Read plain text. This blocks for some milliseconds a megabyte, so keep it off the event loop."""
    try:
        check_size(content, settings)
        if is_binary(path, content):
            raise Unreadable("unsupported", NOT_TEXT)
        text, warnings = decode(content)
    except Unreadable as refusal:
        return refusal.reading
    return Reading(text.replace("\r\n", "\n").replace("\r", "\n"), warnings, "text")


def check_size(content: bytes, settings: ReaderSettings) -> None:
    if len(content) > settings.file_bytes:
        raise too_large(settings)


def too_large(settings: ReaderSettings) -> Unreadable:
    return Unreadable("too_large", f"It is larger than {size_in_words(settings.file_bytes)}, the most that is read.")


def decode(content: bytes) -> tuple[str, tuple[ReadWarning, ...]]:
    """The text, and the reasons to doubt it."""
    import chardet

    encoding = chardet.detect(
        content.replace(b"\x1b", b" "),  # a coloured log is text
        max_bytes=len(content) + 1,
        include_encodings=UNICODE + LEGACY,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise Unreadable("unsupported", NOT_TEXT)
    text = content.decode(encoding, "replace")
    if encoding in LEGACY:
        return text, (GUESSED,)
    return text, (BAD_BYTES,) if "\ufffd" in text and text != content.decode(encoding, "ignore") else ()
