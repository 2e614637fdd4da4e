"""The limits on reading one file, and the OCR program."""

import shutil
from dataclasses import dataclass

MIB = 2**20
REVISION = 2
"""Raise it with any change that gives some file other lines, so that stored readings are not reused."""


@dataclass(frozen=True)
class ReaderSettings:
    """What a reader may use for one file. Tesseract is looked for once, at import."""

    file_bytes: int = 64 * MIB
    text_characters: int = 64 * MIB
    memory_bytes: int = 1024 * MIB
    cpu_seconds: float = 60
    ocr_seconds: float = 1800
    unpacked_bytes: int = 256 * MIB
    members: int = 10_000
    depth: int = 4
    """How many archives or messages may lie one inside another."""
    tesseract: str | None = shutil.which("tesseract")
    ocr_languages: str = "eng"

    @property
    def version(self) -> str:
        """The part of a cache key that changes when the same file would read differently."""
        return f"{REVISION}-ocr-{self.ocr_languages}" if self.tesseract else f"{REVISION}-no-ocr"


DEFAULTS = ReaderSettings()


def size_in_words(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size:,} bytes"
