"""Prepares passages and questions for FTS5, whose tokenizer splits at spaces and punctuation only."""

import re
from itertools import pairwise

import regex

from towpath_store.citations.typography import fold

MOST_TERMS = 64

# Thai, kana and Han are written without spaces, and Korean joins its particles to the word.
DENSE = re.compile(r"([\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0002ffff]+)")
HIRAGANA = re.compile(r"[\u3041-\u309f ]+")
WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
INNER_CAPITAL = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]{2}))")
BROKEN_WORD = re.compile(r"\b([^\W\d]+)-[ \t]*\n\s*([^\W\d]+)")
FILLER = re.compile(
    r"\b(?:a|about|an|and|any|are|as|at|be|been|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|into|is|"
    r"it|its|many|me|much|my|of|on|or|our|please|should|tell|that|the|their|them|there|these|they|this|those|to|"
    r"was|we|were|what|when|where|which|who|why|will|with|would|you|your)\b|'(?:s|t|re|ve|ll|d|m)\b|"
    r"为什么|什么|怎么样?|如何|多少|哪些|哪里|请问|吗|呢",
    re.IGNORECASE,
)


def searchable(text: str) -> str:
    """The text to index. It also has the parts of names such as `parseHeader`, and words that a line's end broke."""
    if not text.isascii():
        text = DENSE.sub(lambda run: f" {' '.join(run[0])} ", fold(text))
    if INNER_CAPITAL.search(text):
        text += " " + _name_parts(text)
    if "-\n" in text:
        text += " " + " ".join(map("".join, BROKEN_WORD.findall(text)))
    return text


def query_of(question: str) -> str:
    """An FTS5 query for any of a question's terms, and for each pair of neighbours. Empty if it has none.

    Words of asking are left out unless it has no others.
    """
    question = fold(question)
    telling = [term for term in _terms(FILLER.sub(" ", question)) if not HIRAGANA.fullmatch(term)]
    terms = list(dict.fromkeys(telling or _terms(question)))[:MOST_TERMS]
    pairs = [f"{left} {right}" for left, right in pairwise(terms) if not DENSE.search(left + right)]
    return " OR ".join(f'"{phrase}"' for phrase in (*terms, *pairs))


def _terms(text: str) -> list[str]:
    """Words; and where no spaces are written, pairs of characters and single Han characters."""
    found: list[str] = []
    for index, run in enumerate(DENSE.split(text)):
        if index % 2:
            found += [character for character in run if len(run) == 1 or "\u3400" <= character <= "\u9fff"]
            found += map(" ".join, pairwise(run))
        else:
            found += WORD.findall(f"{run} {_name_parts(run)}".lower())
    return found


def _name_parts(text: str) -> str:
    return INNER_CAPITAL.sub(r" \g<0>", " ".join(filter(INNER_CAPITAL.search, text.split())))
