"""From a file's bytes to the text that agents read and cite."""

import io
import math
import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import NamedTuple

from charset_normalizer import CharsetMatch, from_bytes

from towpath_store import bounded
from towpath_store.files.xlsx import workbook_text

MAX_TEXT_BYTES = 64 * 2**20
"""A larger file is kept, but not read as text."""
CONVERT_SECONDS = 300
"""Of processor time for one document."""

INSTALL = "in Towpath's checkout, run pip install '.[documents]'"
CONVERTERS = {
    ".pdf": "PdfConverter",
    ".docx": "DocxConverter",
    ".html": "HtmlConverter",
    ".htm": "HtmlConverter",
}
PAGES = (".html", ".htm")

# What editors save today. Each rare encoding left in is one more wrong guess for a short file.
ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_32"),
    *(f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257, 874, 932, 949, 950)),
    *("gb18030", "euc_jp"),
]
MOST_CHAOS = 0.2
NOT_ASCII = re.compile(rb"[^\x01-\x7f]")


class Extract(NamedTuple):
    """A file's text, or the reason that it has none."""

    text: str | None
    problem: str | None = None


def with_plain_newlines(text: str) -> str:
    """Line ends as an editor counts them, so that a line number is a count of line feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def extract(path: str, content: bytes) -> Extract:
    """Read a file as text. This can take seconds, so keep it off the event loop."""
    suffix = PurePosixPath(path).suffix.lower()
    if not content:
        return Extract("")
    if len(content) > MAX_TEXT_BYTES:
        return Extract(None, f"It is larger than {MAX_TEXT_BYTES // 2**20} MiB, the most that is read as text.")
    if suffix in (".pdf", ".docx", ".xlsx"):
        return _convert(suffix, content)
    # Plain ASCII would fit any encoding, so the sample starts at the first line that has something else. The default
    # threshold would rule out valid UTF-8 that has many symbols, such as a column of prices.
    start = content.rfind(b"\n", 0, telling.start()) + 1 if (telling := NOT_ASCII.search(content)) else 0
    matches = from_bytes(
        content[start:], 1, 4096, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    match = min(matches, key=_doubt, default=None)
    if match is None or (match.chaos >= MOST_CHAOS and not _is_utf8(match)):
        return Extract(None, "It is not text, nor a PDF, DOCX, XLSX or HTML document.")
    text = with_plain_newlines(content[:start].decode("ascii") + str(match))
    # A page that an agent wrote stays source, so that the agent can edit it.
    return _convert(suffix, text.encode()) if suffix in PAGES and path.startswith("inputs/") else Extract(text)


def _doubt(match: CharsetMatch) -> tuple[bool, float, float, bool]:
    """Of code pages that fit equally, the Western one is commonest."""
    western = "cp1252" in match.could_be_from_charset
    return not _is_utf8(match), round(match.chaos, 2), -match.coherence - match.multi_byte_usage, not western


def _is_utf8(match: CharsetMatch) -> bool:
    """Bytes are almost never valid UTF-8 by chance, unless they are UTF-16 or binary, with zeros among them."""
    return "utf_8" in match.could_be_from_charset and b"\0" not in match.raw


def _convert(suffix: str, content: bytes) -> Extract:
    kind = suffix[1:].upper()
    if find_spec("markitdown") is None:
        return Extract(None, f"Reading {kind} files needs an extra on the server: {INSTALL}")
    try:
        return bounded.call(CONVERT_SECONDS, _converted, suffix, content)
    except bounded.TooCostly as error:
        return Extract(None, f"It cannot be read as {kind}: that {error}.")


def _converted(suffix: str, content: bytes) -> Extract:
    kind = suffix[1:].upper()
    # markitdown imports onnxruntime, which we never run and which otherwise reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    library = import_module("markitdown")
    try:
        if suffix == ".xlsx":
            return Extract(workbook_text(content))
        converter = getattr(library.converters, CONVERTERS[suffix])()
        text = converter.convert(io.BytesIO(content), library.StreamInfo(extension=suffix)).markdown
    except (library.MissingDependencyException, ImportError):
        return Extract(None, f"Reading {kind} files needs an extra on the server: {INSTALL}")
    except MemoryError:
        raise
    except Exception as error:  # Each parser has errors of its own for a damaged file.
        return Extract(None, f"It cannot be read as {kind}; it may be damaged or encrypted ({type(error).__name__}).")
    if not text.strip() and suffix == ".pdf":
        return Extract(None, "It holds no text. A scan needs OCR first.")
    return Extract(with_plain_newlines(text))
