"""Finds a model's quote in its item."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from towpath_store.citations.quotes import Source
from towpath_store.tables.records import Quote

SHORTEST_RUN = 4
"""In words. Fewer could be anywhere."""
MOST_WORDS = 300
AROUND = 8
_PUNCTUATION = "\"'()[],.;:\u201c\u201d\u2018\u2019"


@dataclass(frozen=True)
class Evidence:
    """One item's text. A quote is looked for nearest to `line`. `labels` are the column names that the model saw."""

    source: Source
    line: int = 1
    labels: Sequence[str] = ()

    def quotes(self, quote: str, value: Any) -> list[Quote]:
        """The item's own words for a quote. Raises `ValueError`, with advice for the model, if it has none."""
        for label in self.labels:
            quote = quote.removeprefix(f"{label}: ")
        if found := self.source.find_parts(quote, self.line).found:
            return [Quote(each.quote, each.line, each.page) for each in found]
        run, passage = self._longest_run(quote)
        # Small models join two passages, or add a word. What they did copy counts if it holds the value itself.
        holds_value = isinstance(value, str) and Source(run.casefold()).find(value.casefold())
        if holds_value and 2 * len(run.split()) >= len(quote.split()) and (match := self.source.find(run, self.line)):
            return [Quote(match.quote, match.line, match.page)]
        nearest = f" The nearest text is: {passage[:400]!r}." if passage else ""
        raise ValueError(f"the quote {quote[:200]!r} is not in the item.{nearest} Copy a few words exactly.")

    def _longest_run(self, quote: str) -> tuple[str, str]:
        """The longest stretch of the quote that the item has, and the same with the words around it."""
        text = self.source.text
        words, wanted = text.split(), quote.split()[:MOST_WORDS]
        matcher = SequenceMatcher(None, list(map(_plain, words)), list(map(_plain, wanted)), autojunk=False)
        start, _, size = matcher.find_longest_match()
        if size < SHORTEST_RUN:
            return "", ""
        return " ".join(words[start : start + size]), " ".join(words[max(start - AROUND, 0) : start + size + AROUND])


def _plain(word: str) -> str:
    return word.strip(_PUNCTUATION).casefold()
