"""Checks what reading documents needs of this machine."""

import os
import shutil
import subprocess
from collections.abc import Iterator

from towpath.settings import ApiSettings, OcrSettings
from towpath_cli.doctor.finding import Finding, cause

INSTALL = "Run `apt install tesseract-ocr` or `brew install tesseract`, and start the server again."


def check_documents() -> Iterator[Finding]:
    yield _check_tesseract()
    for name, path in ApiSettings().folders.items():
        if os.access(path := path.expanduser(), os.R_OK | os.X_OK) and path.is_dir():
            yield Finding("ok", "folder", f"{name} is {path}.")
        else:
            yield Finding("problem", "folder", f"{name} in TOWPATH_FOLDERS is {path}, which is not a readable folder.")


def _check_tesseract() -> Finding:
    if (program := shutil.which("tesseract")) is None:
        return Finding("note", "scans", f"Tesseract is not installed, so scans and images give no text. {INSTALL}")
    try:
        listed = subprocess.run([program, "--list-langs"], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return Finding("problem", "scans", f"Tesseract does not run. {cause(error)}")
    languages = OcrSettings().ocr_languages
    if missing := [name for name in languages.split("+") if name not in listed.stdout.splitlines()]:
        advice = f"Install it, as with `apt install tesseract-ocr-{missing[0]}`, or change TOWPATH_OCR_LANGUAGES."
        return Finding("problem", "scans", f"Tesseract has no data for {', '.join(missing)}. {advice}")
    return Finding("ok", "scans", f"Tesseract reads scans and images, in {languages}.")
