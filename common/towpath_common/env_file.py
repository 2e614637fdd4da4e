"""Reads a `.env` file."""

import json
from pathlib import Path

from dotenv import dotenv_values


def read_env_file(path: Path) -> dict[str, str]:
    """The variables that the file sets, if it exists. It may be UTF-16, which Windows PowerShell writes."""
    if not path.is_file():
        return {}
    values = dotenv_values(path, encoding=json.detect_encoding(path.read_bytes()))
    return {name: value for name, value in values.items() if value is not None}
