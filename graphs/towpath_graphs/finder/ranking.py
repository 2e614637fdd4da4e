"""BM25 over passages. A score depends only on the passage and the census, never on what it was ranked with."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

from rank_bm25 import BM25Okapi  # type: ignore[import-untyped]

from towpath.models.result import Passage
from towpath_graphs.finder.passages import best_passages
from towpath_graphs.finder.splitter import cut
from towpath_graphs.finder.tokenizer import terms

K1, B = 1.2, 0.5
PHRASE_WEIGHT = 0.5
AT_ONCE = 2000


@dataclass
class CorpusStats:
    """What BM25 needs to know of all the inputs: their passages, their terms, and how many passages hold each."""

    passages: int = 0
    length: int = 0
    document_frequency: Counter[str] = field(default_factory=Counter)

    def count(self, texts: Mapping[str, str]) -> None:
        """Add files, given by path."""
        for _, _, _, own, context in _indexed(texts):
            self.passages += 1
            self.length += len(own) + len(context)
            self.document_frequency.update({*own, *context})

    def idf(self, term: str) -> float:
        """Lucene's inverse document frequency, which stays positive however few the passages are."""
        return math.log(
            1 + (self.passages - self.document_frequency[term] + 0.5) / (self.document_frequency[term] + 0.5)
        )


def rank(texts: Mapping[str, str], question: Sequence[str], stats: CorpusStats) -> list[Passage]:
    """The best passages of some of the census's files, for a question's terms."""
    wanted = set(question)
    rarity = {term: stats.idf(term) for term in question}
    phrases = {pair: PHRASE_WEIGHT * min(rarity[pair[0]], rarity[pair[1]]) for pair in pairwise(question)}
    candidates = (found for found in _indexed(texts) if not wanted.isdisjoint(found[3]))
    best: list[Passage] = []
    while batch := list(islice(candidates, AT_ONCE)):
        index = BM25Okapi([own + context for *_, own, context in batch], k1=K1, b=B)
        index.idf, index.avgdl = rarity, stats.length / stats.passages
        for (path, line, quote, own, _), score in zip(batch, index.get_scores(question), strict=True):
            pairs = phrases.keys() & pairwise(own)
            total = round(float(score) + math.fsum(phrases[pair] for pair in pairs), 6)
            best.append(Passage(path=path, line=line, quote=quote, score=total))
        best = best_passages(best)
    return best


def _indexed(texts: Mapping[str, str]) -> Iterator[tuple[str, int, str, list[str], list[str]]]:
    """Each passage with its own terms, and those of its file's name and its headings."""
    for path, text in texts.items():
        name = terms(path.rpartition("/")[2].rsplit(".", 1)[0])
        for line, quote, headings in cut(path, text):
            yield path, line, quote, terms(quote), name + terms(headings)
