"""What reading a file gives."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, Literal, NamedTuple, Self

Kind = Literal[
    "unsupported",
    "damaged",
    "encrypted",
    "too_large",
    "too_deep",
    "timeout",
    "crashed",
    "needs_ocr",
    "ocr_failed",
    "ocr_unsure",
    "no_text",
    "characters",
    "encoding",
    "picture",
    "chart",
    "object",
    "formula",
    "attachment",
    "layout",
]
Unit = Literal["page", "slide"]
NAMES_SHOWN = 10
MEMBERS_SUFFIX = ".files"
"""After a file's path, it names the folder of that file's members."""


@dataclass(frozen=True)
class ReadWarning:
    """One reason that something was not read, with every place that it applies to."""

    kind: Kind
    reason: str
    pages: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    """Cells, sheets, attachments or other parts."""
    unit: Unit = "page"

    @property
    def message(self) -> str:
        """One line for users and agents. Names come from the file, so escape it as any user's text."""
        plural = "s" if len(self.pages) > 1 else ""
        pages = f"{self.unit.title()}{plural} {_ranges(self.pages)}" if self.pages else ""
        places = "; ".join(filter(None, (pages, _some(self.names))))
        return f"{places}: {self.reason}" if places else self.reason


class Member(NamedTuple):
    """A file inside an archive, a message or a PDF. Its path is relative, safe, and clashes with no other member's."""

    path: str
    content: bytes


@dataclass(frozen=True)
class Reading:
    """A file's text and what was left out of it. Lines end in a line feed and count from 1."""

    text: str | None
    """None if nothing was read; the warnings then say why."""
    warnings: tuple[ReadWarning, ...] = ()
    format: str = ""
    """Such as `text`, `pdf`, `image` or `docx`. Empty if the file was refused."""
    unit: Unit = "page"
    page_starts: tuple[int, ...] = ()
    """The line of each mark, such as `[Page 2]`. Empty if the format has no pages or slides."""
    ocr_pages: tuple[int, ...] = ()
    members: tuple[Member, ...] = field(default=(), repr=False)

    def page_of(self, line: int) -> int | None:
        """The page or slide that a line is on."""
        return bisect_right(self.page_starts, line) or None

    @property
    def can_render(self) -> bool:
        """Whether `ReaderPool.render` can show the pages, even if they gave no text."""
        return self.format in ("pdf", "image")

    @property
    def cacheable(self) -> bool:
        """False if another try might read more, as after a timeout."""
        return not any(warning.kind in ("timeout", "crashed", "ocr_failed") for warning in self.warnings)

    def to_json(self) -> dict[str, Any]:
        """Everything but the text and the members, which are stored as contents of their own. Plain text has none."""
        details = {name: list(getattr(self, name)) for name in ("page_starts", "ocr_pages")} | {
            "warnings": [asdict(warning) for warning in self.warnings]
        }
        names = {"format": self.format, "unit": self.unit}
        return {key: value for key, value in (details | names).items() if value not in ([], "text", "page")}

    @classmethod
    def from_json(cls, text: str | None, stored: Mapping[str, Any]) -> Self:
        warnings = tuple(
            ReadWarning(each["kind"], each["reason"], tuple(each["pages"]), tuple(each["names"]), each["unit"])
            for each in stored.get("warnings", ())
        )
        starts, ocr_pages = tuple(stored.get("page_starts", ())), tuple(stored.get("ocr_pages", ()))
        return cls(text, warnings, stored.get("format", "text"), stored.get("unit", "page"), starts, ocr_pages)


class Unreadable(Exception):
    """A whole file cannot be read, or a page cannot be rendered."""

    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(kind, reason)
        self.warning = ReadWarning(kind, reason)

    def __str__(self) -> str:
        return self.warning.reason

    @property
    def reading(self) -> Reading:
        return Reading(None, (self.warning,))


def summarize(warnings: Mapping[str, Iterable[ReadWarning]]) -> list[str]:
    """The warnings of many files, given by path, as one line for each reason."""
    found: dict[str, dict[str, ReadWarning]] = {}
    for path, of_file in warnings.items():
        for warning in of_file:
            found.setdefault(warning.reason, {})[path] = warning
    return [
        f"{_some(list(files))}: {reason if len(files) > 1 else next(iter(files.values())).message}"
        for reason, files in found.items()
    ]


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    return f"{shown} and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else shown


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
