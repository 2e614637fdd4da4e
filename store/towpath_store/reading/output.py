"""Collects what a reader finds, within the limits."""

import re
import unicodedata
from pathlib import PurePosixPath

from towpath_store.reading.result import MEMBERS_SUFFIX, Kind, Member, Reading, ReadWarning, Unit, Unreadable
from towpath_store.reading.settings import ReaderSettings, size_in_words

LINE_END = re.compile("\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
NAME_BYTES = 200

PICTURES = "Pictures were not read, nor any text in them."
CHARTS = "Charts and diagrams were not read as drawn. Their labels or data may be in the text."
OBJECTS = "Embedded objects were not read."
ENCRYPTED = "It is encrypted. Save a copy without the password."


class Output:
    """The text, warnings and members of the file that is being read."""

    def __init__(self, settings: ReaderSettings) -> None:
        self.settings = settings
        self.unit: Unit = "page"
        self._parts: list[str] = []
        self._lines = self._characters = self._unpacked = 0
        self._page_starts: list[int] = []
        self._ocr_pages: list[int] = []
        self._warnings: dict[tuple[Kind, str], dict[int | str, None]] = {}
        self._members: list[Member] = []
        self._files: set[str] = set()
        self._folders: set[str] = set()

    def write(self, text: str) -> None:
        """Add one or more whole lines."""
        self.check_room(len(text))
        if not text.isprintable():
            text = CONTROL.sub("\ufffd", LINE_END.sub("\n", text))
        self._parts.append(text)
        self._characters += len(text) + 1
        self._lines += text.count("\n") + 1

    def paragraph(self, text: str) -> None:
        """Add lines after an empty one, unless they are blank."""
        if text.strip():
            self.write(("\n" if self._parts else "") + text.strip("\n"))

    def check_room(self, characters: int) -> None:
        most = self.settings.text_characters
        if self._characters + characters > most:
            raise Unreadable("too_large", f"Its text is longer than {most:,} characters, the most that is read.")

    def start_page(self, *, ocr: bool = False) -> None:
        self._page_starts.append(self._lines + 1)
        number = len(self._page_starts)
        if ocr:
            self._ocr_pages.append(number)
        self.write(f"[{self.unit.title()} {number}{', OCR' if ocr else ''}]")

    def warn(self, kind: Kind, reason: str, place: int | str | None = None) -> None:
        """Note something that was left out, on a page or in a named part. One reason makes one warning."""
        places = self._warnings.setdefault((kind, reason), {})
        if place is not None:
            places[_printable(place)[:NAME_BYTES] if isinstance(place, str) else place] = None

    def check_unpacked(self, size: int, count: int) -> None:
        """Refuse the file if this many more bytes and members would pass the limits."""
        if self._unpacked + size > self.settings.unpacked_bytes:
            raise Unreadable("too_large", f"It unpacks to more than {size_in_words(self.settings.unpacked_bytes)}.")
        if len(self._members) + count > self.settings.members:
            raise Unreadable("too_large", f"It holds more than {self.settings.members:,} files.")

    def add_member(self, name: str, content: bytes) -> str:
        """Keep a file from inside this one, and return the path that it was given."""
        self.check_unpacked(len(content), 1)
        self._unpacked += len(content)
        *folders, last = _safe_parts(name)
        prefix = ""
        for folder in folders:
            prefix = _unused(prefix, folder, self._files) + "/"
            self._folders.add(prefix[:-1].casefold())
        path = _unused(prefix, last, self._files, self._folders)
        self._files.add(path.casefold())
        self._members.append(Member(path, content))
        return path

    def finish(self, format_name: str) -> Reading:
        warnings = tuple(
            ReadWarning(
                kind,
                reason,
                tuple(sorted(place for place in places if isinstance(place, int))),
                tuple(place for place in places if isinstance(place, str)),
                self.unit,
            )
            for (kind, reason), places in self._warnings.items()
        )
        text: str | None = "".join(f"{part}\n" for part in self._parts)
        if len(self._parts) == len(self._page_starts):
            text, warnings = None, warnings or (ReadWarning("no_text", "It holds no text."),)
        starts, ocr_pages = tuple(self._page_starts), tuple(self._ocr_pages)
        return Reading(text, warnings, format_name, self.unit, starts, ocr_pages, tuple(self._members))


def table_row(cells: list[str]) -> str:
    """One line of a Markdown table."""
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _printable(name: str) -> str:
    return CONTROL.sub("_", " ".join(name.split()))


def _safe_parts(name: str) -> list[str]:
    spelled = unicodedata.normalize("NFC", _printable(name)).replace("\\", "/").replace(":", "_")
    spelled = re.sub(f"(?i){re.escape(MEMBERS_SUFFIX)}(?=/|$)", r"\g<0>_", spelled)
    return [_short(part) for part in spelled.split("/") if part.strip(". ")] or ["unnamed"]


def _short(part: str) -> str:
    if len(part.encode()) <= NAME_BYTES:
        return part
    return part.encode()[:NAME_BYTES].decode(errors="ignore") + PurePosixPath(part).suffix[:10]


def _unused(prefix: str, name: str, *taken: set[str]) -> str:
    """The name, or the name with a number. Case is ignored, as some disks ignore it."""
    parts, path, number = PurePosixPath(name), prefix + name, 1
    while any(path.casefold() in paths for paths in taken):
        number += 1
        path = f"{prefix}{parts.stem} ({number}){parts.suffix}"
    return path
