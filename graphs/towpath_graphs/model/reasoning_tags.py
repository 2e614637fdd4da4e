"""Removes the reasoning that some models write into their text, between tags such as `<think>`."""

import re
from bisect import bisect_right

_NAMES = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning)"
_TAG = re.compile(
    rf"<(?P<slash>/)? ?{_NAMES}(?:\s[^<>\n]{{0,80}})?>|[\[◁](?P<slash2>/)?think[\]▷](?!\()"
    r"|<\|(?:begin|(?P<end>end))_of_thought\|>",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)^ {0,3}(?P=fence)"  # a code block
    r'|``[^\n]{1,2000}?``|`[^`\n]+`|(?<![\w\\])"(?:[^"\\\n]|\\.)*"|“[^“”\n]*”|^>[^\n]*',
    re.MULTILINE,
)
_QUOTE_MARKS = frozenset("`\"'\N{LEFT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}(")
_STARTS_A_PASSAGE = re.compile(r"(?:\n|[.!?}\]] ?)\Z")
_SUBJECT_OF_A_SENTENCE = re.compile(
    r" (?:tags?|blocks?|elements?|tokens?|markers?|sections?|is (?:an?|the|used)|marks|opens|closes|and <|or <)|[,:;)]"
)
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,:;)?!](?:\s|\Z)|\s*\Z")
_INSIDE_A_SENTENCE = re.compile(r"[^\s.!?] \Z")
_NEAR = 8


def without_reasoning(text: str) -> str:
    """The text less its reasoning. A tag that is quoted, or is a word of a sentence, stays.

    A chat template may have opened the reasoning already, so a lone closing tag ends all that came before it.
    Reasoning that is never closed runs to the end.
    """
    if not (tags := list(_TAG.finditer(text))):
        return text
    quoted = [edge for span in _QUOTED.finditer(text) for edge in span.span()]
    kept: list[str] = []
    start, reasoning, mentioned = 0, False, False
    for tag in tags:
        before, closes = text[max(start, tag.start() - _NEAR) : tag.start()], tag.lastgroup is not None
        if reasoning:
            if closes and not (before[-1:] in _QUOTE_MARKS and text[tag.end() : tag.end() + 1] == before[-1:]):
                start, reasoning = tag.end(), False
        elif bisect_right(quoted, tag.start()) % 2:
            continue
        elif not closes:
            reasoning = _opens_reasoning(tag, before, first=not text[start : tag.start()].strip())
            mentioned = not reasoning
            kept += [text[start : tag.start()]] if reasoning else []
        elif mentioned or _is_mentioned(tag, before):
            mentioned = False
        else:
            kept, start = [], tag.end()
    if not (start or reasoning):
        return text
    return "".join([*kept, "" if reasoning else text[start:]]).strip()


def _opens_reasoning(tag: re.Match[str], before: str, *, first: bool) -> bool:
    return bool(first or _STARTS_A_PASSAGE.search(before)) and not _SUBJECT_OF_A_SENTENCE.match(tag.string, tag.end())


def _is_mentioned(closing: re.Match[str], before: str) -> bool:
    text, end = closing.string, closing.end()
    if before[-1:] in _QUOTE_MARKS and text[end : end + 1] in (before[-1], ")"):
        return True
    inside = _INSIDE_A_SENTENCE.search(before) and _SENTENCE_GOES_ON.match(text, end)
    return bool(inside or _SUBJECT_OF_A_SENTENCE.match(text, end))
