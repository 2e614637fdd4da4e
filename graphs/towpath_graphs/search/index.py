"""A full-text index of passages, in an SQLite database in memory. Every call blocks, and any thread may make one."""

import sqlite3
import threading
from array import array
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from towpath_graphs.search.splitter import cut
from towpath_graphs.search.words import query_of, searchable

VERSION = 1
"""Raise it whenever the schema, the passages or their words come out differently."""

SCHEMA = """
CREATE TABLE files (first_passage INTEGER PRIMARY KEY, name TEXT, places BLOB);
CREATE VIRTUAL TABLE passages USING fts5(
    body, context, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
-- The index is written once, so merging its segments on the way would cost more than it saves.
INSERT INTO passages (passages, rank) VALUES ('automerge', 0), ('crisismerge', 256), ('hashsize', 16777216);
"""
SEARCH = """
SELECT rowid, -bm25(passages) AS score FROM passages
WHERE passages MATCH ?1 AND substr(?2, rowid, 1) = x'01' AND bm25(passages, 1, 0) < 0
ORDER BY score DESC, rowid LIMIT ?3
"""
"""`?2` has a byte for each passage, which is 1 if it is wanted. Its body must match, not only its context."""
ROWS_A_STATEMENT = 8000
"""After each statement the thread must wait for Python's lock, which is slow on a busy server."""
PLACE_BYTES = 3 * array("I").itemsize


class Hit(NamedTuple):
    """A passage, which is `text[start:end]` of the file."""

    name: str
    line: int
    start: int
    end: int
    score: float


@dataclass
class Batch:
    """Files cut into passages: the line, start and end of each by file, and the body and context of all in turn."""

    places: dict[str, bytes] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, texts: Mapping[str, str]) -> "Batch":
        batch, context = cls(), lru_cache(maxsize=16)(searchable)
        for name, text in texts.items():
            stem, places = name.rpartition("/")[2].rsplit(".", 1)[0], array("I")
            for line, start, quote, headings in cut(name, text):
                places.extend((line, start, start + len(quote)))
                batch.values += searchable(quote), context(f"{stem} {headings}")
            if places:
                batch.places[name] = places.tobytes()
        return batch


class PassageIndex:
    """A passage's BM25 score depends on all that is indexed, and never on which files are searched."""

    def __init__(self, stored: bytes | None = None) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
        self._lock = threading.Lock()
        if stored is None:
            self._db.executescript(SCHEMA)
        else:
            self._db.deserialize(stored)

    def add(self, batch: Batch) -> None:
        with self._lock, self._db:
            self._insert(batch)

    def serialize(self) -> bytes:
        with self._lock:
            return self._db.serialize()

    def search(self, question: str, names: Collection[str], count: int, extra: Batch | None = None) -> list[Hit]:
        """The best passages of the named files. `extra` is indexed for this search only."""
        if not (query := query_of(question)):
            return []
        with self._lock:
            try:
                if extra:
                    self._insert(extra)
                return self._search(query, set(names), count)
            finally:
                self._db.rollback()

    def _search(self, query: str, names: set[str], count: int) -> list[Hit]:
        files = self._db.execute("SELECT first_passage, name, length(places) FROM files ORDER BY 1").fetchall()
        wanted = b"".join(bytes([name in names]) * (size // PLACE_BYTES) for _, name, size in files)
        hits = []
        for passage, score in self._db.execute(SEARCH, (query, wanted, count)).fetchall():
            first, name, _ = files[bisect_right(files, passage, key=lambda file: file[0]) - 1]
            [places] = self._db.execute("SELECT places FROM files WHERE first_passage = ?", (first,)).fetchone()
            line, start, end = array("I", places)[3 * (passage - first) :][:3]
            hits.append(Hit(name, line, start, end, score))
        return hits

    def _insert(self, batch: Batch) -> None:
        last = self._db.execute("SELECT first_passage, length(places) FROM files ORDER BY 1 DESC LIMIT 1").fetchone()
        first = last[0] + last[1] // PLACE_BYTES if last else 1
        files: list[int | str | bytes] = []
        for name, places in batch.places.items():
            files += first, name, places
            first += len(places) // PLACE_BYTES
        self._insert_rows("files", 3, files)
        self._insert_rows("passages (body, context)", 2, batch.values)

    def _insert_rows(self, table: str, width: int, values: list[str] | list[int | str | bytes]) -> None:
        row, step = f"({','.join('?' * width)})", ROWS_A_STATEMENT * width
        for start in range(0, len(values), step):
            part = values[start : start + step]
            self._db.execute(f"INSERT INTO {table} VALUES {','.join([row] * (len(part) // width))}", part)
