"""Prints the text of files on stdout, and their warnings on stderr."""

from collections.abc import Sequence

from towpath import FileText
from towpath_cli.display.terminal import emit, warn


def print_texts(texts: Sequence[FileText], *, numbers: bool) -> None:
    """Of several files, each has its path above it."""
    for at, each in enumerate(texts):
        if len(texts) > 1:
            emit(("\n" if at else "") + f"==> {each.path} <==")
        if each.text:
            lines = each.text.removesuffix("\n").split("\n")
            emit("\n".join(f"{n:>6}\t{line}" for n, line in enumerate(lines, 1)) if numbers else each.text)
        for warning in each.warnings:
            warn(f"{each.path}: {warning}")
