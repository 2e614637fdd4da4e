"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

from rich.text import Text

from towpath_cli.display.terminal import console, one_line
from towpath_store.redaction import redact

STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}


@dataclass(frozen=True)
class Finding:
    """Only a problem makes the command fail."""

    level: Literal["ok", "note", "problem"]
    subject: str
    detail: str

    def show(self) -> None:
        level = (f"{self.level:<8}", STYLES[self.level])
        console(stderr=False).print(Text.assemble(level, (f"{self.subject:<8}", "bold"), one_line(self.detail, 600)))


def cause(error: BaseException) -> str:
    """Another library's error, without secrets."""
    return redact(f"{type(error).__name__}: {error}").rstrip(": ")
