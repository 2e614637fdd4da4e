"""What may differ between two spellings of the same words."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import Any

import re2

PLAIN = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u02bc\u00b4\u05f3", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\u05f4", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58", "-"),
}
MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>")
"""Forms that NFKC would flatten, turning 10² into 102."""

_ASCII = bytes(range(128))
_SPACE = r"[\t-\r\x1c- ]"
_GAP = rf"{_SPACE}+(?:\[(?:Page|Slide) \d+(?:, OCR)?\]{_SPACE}+)*"
_LINE_END = r"[ \t]*\n[ \t\n]*"
_LINK_MARKS = r"(?:\]\((?:[^()\n]|\([^()\n]*\))*\))?\[?"
"""The end of one Markdown link, with its address, and the start of another."""
_PIECES = re.compile(r"\s+|.", re.DOTALL)


def fold(text: str) -> str:
    """The text with plain quotation marks, dashes and spaces, no ligatures, and one Unicode form. Lines stay."""
    if text.isascii():
        return text
    text = text.replace("\u00ad\n", "-\n")
    others = set(encode(text).translate(None, _ASCII).decode(errors="surrogatepass"))
    if changing := "".join(sorted(character for character in others if _plain(character) != character)):
        text = re.sub(f"[{changing}]", lambda found: _plain(found[0]), text)
    return unicodedata.normalize("NFC", text)


def encode(text: str) -> bytes:
    """UTF-8, which RE2 searches without a copy. Half a surrogate pair is kept."""
    return text.encode(errors="surrogatepass")


def literal_pattern(words: str, *, links: bool = False) -> str:
    """An RE2 pattern for these words in folded text, however its lines and pages break. Some may be `links`."""
    folded = fold(words)
    inner = folded.strip()
    if not inner:
        return _escape(folded)
    before, _, after = folded.partition(inner)
    pieces = _PIECES.findall(inner)
    body = "".join(
        (_LINK_MARKS if links and _may_part(left, right) else "") + _joint(left, right) + _piece(right)
        for left, right in pairwise(["", *pieces])
    )
    return _escape(before) + body + _escape(after)


def expression_pattern(expression: str) -> str:
    """A user's regular expression, for folded text. `^` and `$` are the ends of a line."""
    return "(?m)" + re.sub(r"[^\x00-\x7f]+", lambda run: _escape(fold(run[0])), expression)


def compile_pattern(pattern: str, *, within_lines: bool = False) -> Any:
    """An RE2 expression for bytes, which runs in linear time. Raises `ValueError` with RE2's reason."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.never_nl = False, True, within_lines
    try:
        return re2.compile(encode(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


@lru_cache(maxsize=2**16)
def _plain(character: str) -> str:
    if character in PLAIN:
        return PLAIN[character]
    if character.isspace():
        return " "
    if unicodedata.category(character) == "Cf":  # soft hyphens, joiners and marks of direction
        return ""
    if unicodedata.decomposition(character).startswith(MEANINGFUL):
        return character
    return "".join(PLAIN.get(each, each) for each in unicodedata.normalize("NFKC", character))


def _piece(piece: str) -> str:
    return _GAP if piece.isspace() else _escape(piece)


def _joint(left: str, right: str) -> str:
    """What a line's end may put between two characters. A hyphen between digits is never dropped."""
    if not left or left.isspace() or right.isspace():
        return ""
    if left == "-" or _is_unspaced(left) or _is_unspaced(right):
        return f"(?:{_LINE_END})?"
    if left.isalpha() and right.isalpha():
        return f"(?:-{_LINE_END})?"
    return " ?" if '"' in (left, right) else ""  # French sets a space inside its quotation marks.


def _may_part(left: str, right: str) -> bool:
    """Whether a word can begin or end between two characters."""
    return bool(left) and (not (left.isalnum() and right.isalnum()) or _is_unspaced(left))


def _is_unspaced(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W" or "\u0e00" <= character <= "\u0eff"


def _escape(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
