"""Reads the picture of a page with Tesseract."""

import io
import signal
import subprocess
import time
from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from towpath_store.reading.output import Output

if TYPE_CHECKING:
    from PIL.Image import Image

INSTALL = "Install Tesseract on the server (apt install tesseract-ocr, or brew install tesseract) and restart it."
SURE, UNSURE = 75, 60
"""Mean confidences, out of 100. Below the first the page is tried turned, and below the second it is warned of."""


class Recognized(NamedTuple):
    text: str
    confidence: float
    sure_characters: int


class Ocr:
    """The OCR of one file, whose pages share one allowance of time."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._settings = output.settings
        self._deadline = time.monotonic() + self._settings.ocr_seconds

    def read(self, number: int, draw: Callable[[], "Image"]) -> str:
        """The text of a page. If that is empty, a warning names the page and the cause."""
        if self._settings.tesseract is None:
            self._output.warn("needs_ocr", f"Scans and images need OCR, and were not read. {INSTALL}", number)
            return ""
        # Drawing and reading scans has an allowance of its own, so it does not use up the file's CPU time.
        cpu_seconds, _ = signal.setitimer(signal.ITIMER_PROF, self._settings.cpu_seconds)
        try:
            if time.monotonic() >= self._deadline:
                raise subprocess.TimeoutExpired("tesseract", 0)
            return self._read(number, draw())
        except subprocess.TimeoutExpired:
            seconds = self._settings.ocr_seconds
            self._output.warn("timeout", f"Not read, as the OCR of one file may take {seconds:g} s.", number)
        except subprocess.CalledProcessError as error:
            said = " ".join(error.stderr.decode(errors="replace").split())[:300]
            self._output.warn("ocr_failed", f"Not read, as Tesseract failed: {said or error.returncode}", number)
        except FileNotFoundError:
            self._output.warn("ocr_failed", f"Not read, as Tesseract is gone. {INSTALL}", number)
        finally:
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        return ""

    def _read(self, number: int, image: "Image") -> str:
        best = Recognized("", 0, 0)
        for angle in (0, 180, 90, 270):
            found = self._recognize(image.rotate(angle, expand=True))
            best = max(best, found, key=lambda each: (each.sure_characters, each.confidence))
            if best.confidence >= SURE or (angle == 180 and not best.text):
                break
        if not best.sure_characters:
            self._output.warn("no_text", "OCR found no text. What is pictured there was not read.", number)
            return ""
        if best.confidence < UNSURE:
            languages = self._settings.ocr_languages
            reason = f"OCR is unsure. The scan may be poor, or not in {languages} (TOWPATH_OCR_LANGUAGES)."
            self._output.warn("ocr_unsure", reason, number)
        return best.text

    def _recognize(self, image: "Image") -> Recognized:
        saved = io.BytesIO()
        image.convert("L").save(saved, "PPM")
        options = ["-l", self._settings.ocr_languages, "-c", "tessedit_create_tsv=1"]
        table = subprocess.run(
            [str(self._settings.tesseract), "stdin", "stdout", *options],
            input=saved.getvalue(),
            capture_output=True,
            check=True,
            timeout=max(self._deadline - time.monotonic(), 0),
        ).stdout.decode(errors="replace")
        # The columns are level, page, block, paragraph, line, word, four for the box, confidence and text.
        words = [row for line in table.split("\n")[1:] if len(row := line.split("\t")) == 12 and row[11].strip()]
        lines = (" ".join(row[11] for row in line) for _, line in groupby(words, lambda row: row[2:5]))
        weights = [(len(row[11]), float(row[10])) for row in words]
        mean = sum(size * confidence for size, confidence in weights) / max(sum(size for size, _ in weights), 1)
        return Recognized("\n".join(lines), mean, sum(size for size, confidence in weights if confidence >= SURE))
