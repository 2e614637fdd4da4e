"""A workbook as Markdown. markitdown reads one through pandas, which rounds numbers and drops leading zeros."""

import io
from datetime import datetime, time
from importlib import import_module
from typing import Any


def workbook_text(content: bytes) -> str:
    """A table for each sheet, with the values as they are stored. Empty rows are left out."""
    snapshot = import_module("openpyxl").load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return "\n\n".join(f"## {sheet.title}\n{_table(sheet)}" for sheet in snapshot.worksheets)


def _table(sheet: Any) -> str:
    sheet.reset_dimensions()  # some programs state a size that is too small
    rows = [cells for row in sheet.iter_rows(values_only=True) if any(cells := list(map(_cell, row)))]
    if rows:
        width = max(map(len, rows))
        rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that a spreadsheet keeps
    if isinstance(value, datetime) and value.time() == time.min:
        return str(value.date())
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|")
