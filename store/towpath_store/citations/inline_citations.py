"""What a text says of its sources: each `path:line`, with the quote that stands beside it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from towpath_store.citations.places import InputNames, Place

_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_QUOTE = re.compile(r'(?<![\w"])(?:"([^"\s][^"]*)"|\u201c([^\u201c\u201d]+)\u201d|\u201e([^\u201c\u201e]+)\u201c)')
_BEFORE_PLACE = re.compile(r"[*_.,]{0,3} ?(?:[(\[]{1,2}|[-\u2013\u2014] ?)[`*]{0,2}")
_AFTER_PLACE = re.compile(r"[`*)\]]{0,3} ?[-:,|\u2013\u2014]? ?(?:(?:says|states|reads):? )?[(*_]{0,2}")


class Claim(NamedTuple):
    """`beside` has the other inputs that the same line names, since its quote may be theirs."""

    place: Place
    quote: str | None
    beside: frozenset[str]


def claims_in(text: str, names: InputNames) -> Iterator[Claim]:
    """Code blocks and the insides of quotes are left out, as they hold other people's words."""
    for offset, line in _prose_lines(text):
        if not (places := list(names.places(line))):
            continue
        quotes = list(_QUOTE.finditer(line))
        named = frozenset(place.name for place in places if place.name)
        # In `a.md:1 "x" (b.md:2)` the brackets bind tighter.
        before = {gap.end(): quote for quote in quotes if (gap := _BEFORE_PLACE.match(line, quote.end()))}
        taken = {before[place.start].start() for place in places if place.start in before}
        by_start = {quote.start(): quote for quote in quotes if quote.start() not in taken}
        quoted = {at for quote in quotes for at in range(quote.start() + 2, quote.end())}
        for place in places:
            if place.start in quoted:
                continue
            gap = _AFTER_PLACE.match(line, place.end)
            quote = before.get(place.start) or (by_start.get(gap.end()) if gap else None)
            moved = place._replace(start=place.start + offset, end=place.end + offset)
            yield Claim(moved, _words(quote), named - {place.name})


def _words(quote: re.Match[str] | None) -> str | None:
    """One word in quotation marks is more often a term than a quote."""
    words = next(filter(None, quote.groups())) if quote else ""
    return words if len(words.split()) > 1 or any(map(str.isdigit, words)) or len(words) > 20 else None


def _prose_lines(text: str) -> Iterator[tuple[int, str]]:
    offset, fence = 0, ""
    for line in text.split("\n"):
        if (mark := _FENCE.match(line)) and mark[1].startswith(fence):
            fence = "" if fence else mark[1]
        elif not fence:
            yield offset, line
        offset += len(line) + 1
