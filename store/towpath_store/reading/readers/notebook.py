"""Jupyter notebooks: each cell's source and its outputs."""

import json
import re
from typing import Any

from towpath_store.reading.output import OBJECTS, PICTURES, Output
from towpath_store.reading.readers.web import write_html

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def read_notebook(content: bytes, output: Output) -> None:
    for number, cell in enumerate(json.loads(content)["cells"], 1):
        place = f"cell {number}"
        output.paragraph(f"[Cell {number}, {cell['cell_type']}]\n{''.join(cell['source'])}")
        if cell.get("attachments"):
            output.warn("picture", PICTURES, place)
        for result in cell.get("outputs", []):
            output.paragraph(f"[Output of {place}]")
            _write_result(result, place, output)


def _write_result(result: dict[str, Any], place: str, output: Output) -> None:
    data = result.get("data", {})
    if any(kind.startswith("image/") for kind in data):
        output.warn("picture", PICTURES, place)
    elif any(kind.startswith("application/") for kind in data):
        output.warn("object", OBJECTS, place)
    if "text/html" in data:
        write_html("".join(data["text/html"]), output, place)
    elif "traceback" in result:
        output.write(COLOUR.sub("", "\n".join(result["traceback"]) or f"{result['ename']}: {result['evalue']}"))
    else:
        text = data.get("text/markdown") or data.get("text/latex") or data.get("text/plain") or result.get("text", "")
        output.write(COLOUR.sub("", "".join(text)).rstrip("\n"))
