"""The terms that a text is searched by."""

import re
import sys
import unicodedata
from functools import reduce
from operator import add, iconcat

from Stemmer import Stemmer  # type: ignore[import-not-found]

# Thai, kana and Han are written without spaces, and Korean joins its particles to the word.
DENSE = re.compile(r"([\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0002ffff]+)")
WORD = re.compile(r"[\w\u0900-\u0963\u0966-\u0dff]{1,64}")
PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
ACCENT = re.compile(r"[\u0300-\u036f]")
HIRAGANA = re.compile(r"[\u3041-\u309f]+")

FILLER = re.compile(
    r"\b(?:a|about|an|and|any|are|as|at|be|been|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|into|is|"
    r"it|its|many|me|much|my|of|on|or|our|please|should|tell|that|the|their|them|there|these|they|this|those|to|"
    r"was|we|were|what|when|where|which|who|why|will|with|would|you|your)\b|['\u2019](?:s|t|re|ve|ll|d|m)\b|"
    r"为什么|什么|怎么样?|如何|多少|哪些|哪里|请问|吗|呢",
    re.IGNORECASE,
)

REMEMBERED = 2**16

_SPACED = "".join(character if WORD.match(character) else " " for character in map(chr, range(128)))
"""With `split`, this finds ASCII words several times faster than `WORD` does."""


class _Known(dict[str, tuple[str, ...]]):
    """The terms of each word seen lately. Looking them up is most of the finder's work, and `lru_cache` is slower."""

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= REMEMBERED:
            self.clear()
        pieces = WORD.findall(word)
        found = tuple(sys.intern(term) for piece in pieces for term in _word(piece))
        if len(pieces) == 1:
            self[word] = found
        return found


_known = _Known()
_english = Stemmer("english", 0)


def terms(text: str) -> list[str]:
    """Stems of words and of the parts of identifiers; characters and their pairs where no spaces are written."""
    if text.isascii():
        return _words(text)
    found: list[str] = []
    for index, run in enumerate(DENSE.split(unicodedata.normalize("NFKC", text))):
        if index % 2:
            found += [character for character in run if len(run) == 1 or "\u3400" <= character <= "\u9fff"]
            found += map(add, run, run[1:])
        else:
            found += _words(run)
    return found


def question_terms(question: str) -> list[str]:
    """The distinct terms of a question, without the words of asking unless it has no others."""
    telling = [term for term in terms(FILLER.sub(" ", question)) if not HIRAGANA.fullmatch(term)]
    return list(dict.fromkeys(telling or terms(question)))


def _words(text: str) -> list[str]:
    words = text.translate(_SPACED).split() if text.isascii() else WORD.findall(text)
    return reduce(iconcat, map(_known.__getitem__, words), [])


def _word(word: str) -> tuple[str, ...]:
    plain = word if word.isascii() else ACCENT.sub("", unicodedata.normalize("NFD", word))
    parts = PART.findall(plain) if plain.isascii() else [part for part in plain.split("_") if part]
    whole = ["".join(parts)] if len(parts) > 1 else []
    return tuple(_english.stemWord(part.casefold()) for part in (*parts, *whole))
