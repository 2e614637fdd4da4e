"""The one spelling of a path inside a job."""

import unicodedata
from collections.abc import Collection

MAX_PATH_BYTES = 1024


def clean_path(path: str) -> str:
    """Return a relative path with forward slashes in composed Unicode, or raise `ValueError` with the reason."""
    spelled = unicodedata.normalize("NFC", path).replace("\\", "/")
    parts = [part for part in spelled.split("/") if part not in ("", ".")]
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in spelled):
        raise ValueError(f"the path {path[:200]!r} contains a control character or is not valid Unicode")
    if len(spelled.encode()) > MAX_PATH_BYTES:
        raise ValueError(f"the path {path[:60]!r}... is longer than {MAX_PATH_BYTES} bytes")
    if ".." in parts:
        raise ValueError(f"the path {path!r} must not contain '..'")
    if spelled.startswith("/") or spelled[1:3] == ":/":
        raise ValueError(f"the path {path!r} must be relative")
    if not parts:
        raise ValueError("a path must not be empty")
    return "/".join(parts)


def check_tree(paths: Collection[str]) -> None:
    """Raise `ValueError` if these clean paths could not be saved together on a disk."""
    folders = {path[:at] for path in paths for at, character in enumerate(path) if character == "/"}
    if both := folders.intersection(paths):
        raise ValueError(f"{min(both)!r} would be both a file and a folder")
