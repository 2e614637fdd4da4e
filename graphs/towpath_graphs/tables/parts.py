"""Cuts a text that does not fit a model's window into parts."""

import string
from typing import NamedTuple

from langchain_core.language_models import BaseChatModel

from towpath_graphs.model.resolve import reply_tokens
from towpath_graphs.model.tokens import text_tokens

MARGIN = 0.9
REPLY_TOKENS = 16_000
OVERLAP = 300
"""Characters that two parts share, so that a sentence at the cut is whole in one."""
_COSTLY = (string.digits + string.punctuation).encode()


class Part(NamedTuple):
    text: str
    line: int


def request_tokens(model: BaseChatModel, window: int) -> int:
    """What a first request may take. The rest of the window is for the reply, and for two refusals with theirs."""
    return int((window - max(min(reply_tokens(model), window // 2), min(window // 4, REPLY_TOKENS))) * MARGIN)


def cautious_tokens(text: str) -> int:
    """Digits and punctuation take about a token for every one or two characters, and words one for four."""
    data = text.encode(errors="replace")
    return text_tokens(text) + (len(data) - len(data.translate(None, _COSTLY))) // 2


def cut(text: str, tokens: int) -> list[Part]:
    """Parts of about one size that cover the whole text, and end at a line's end where there is one."""
    whole = max(cautious_tokens(text), 1)
    size = len(text) // (whole * 10 // (tokens * 9) + 1) + 1
    parts: list[Part] = []
    start, line = 0, 1
    while True:
        end = min(start + size + size // 10, len(text))
        while (needed := cautious_tokens(text[start:end])) > tokens:
            end = start + max((end - start) * tokens // needed - 1, 1)
        if end < len(text):
            end = _boundary(text, end - (end - start) // 20, end)
        parts.append(Part(text[start:end], line))
        if end == len(text):
            return parts
        shared = min(OVERLAP, (end - start) // 25)
        following = _boundary(text, end - shared, end - shared // 2)
        start, line = following, line + text.count("\n", start, following)


def _boundary(text: str, earliest: int, latest: int) -> int:
    """The last end of a line in that range, or else of a word."""
    return next((at + 1 for mark in "\n " if (at := text.rfind(mark, earliest, latest)) >= 0), latest)
