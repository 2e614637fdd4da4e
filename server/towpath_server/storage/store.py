"""LangGraph's store on the server's database."""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)
from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.db.fenced import FencedDatabase
from towpath_server.encoding import Json, dumps
from towpath_server.errors import Invalid
from towpath_server.storage import items

if TYPE_CHECKING:
    from towpath_server.storage.semantic import SemanticIndex

_SMALL_READ_ITEMS = 16


class Store(BaseStore):
    """Operations take effect in order. Consecutive puts in a batch are one transaction."""

    supports_ttl = True

    def __init__(self, db: FencedDatabase, ttl: TTLConfig, index: "SemanticIndex | None") -> None:
        self.ttl_config = ttl
        self._db = db
        self._index = index

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._db.blocking(self.abatch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        results: list[Result] = []
        for kind, alike in groupby(ops, type):
            group: list[Any] = list(alike)
            for op in group:
                validate_op_namespace(op)
            if kind is PutOp:
                await self._put(group)
                results += [None] * len(group)
            elif kind is GetOp:
                results += [None if row is None else Item(**_fields(row)) for row in await self.rows(group)]
            elif kind is SearchOp:
                for op in group:
                    results.append([SearchItem(**_fields(row), score=score) for row, score in await self.matches(op)])
            else:
                results += [await self._namespaces(op) for op in group]
        return results

    async def rows(self, ops: Sequence[GetOp]) -> list[Row | None]:
        """Items as stored, for a caller that has no need to parse them."""
        now = self._db.now()
        read = self._db.read_small if len(ops) <= _SMALL_READ_ITEMS else self._db.read
        found: list[Row | None] = await read(lambda tx: [items.get(tx, op, now) for op in ops])
        await self._refresh([row for op, row in zip(ops, found, strict=True) if row and op.refresh_ttl])
        return found

    async def matches(self, op: SearchOp) -> list[tuple[Row, float | None]]:
        """A search's items as stored, with their scores. With no index, a query has no effect."""
        now = self._db.now()
        if op.query and (index := self._index):
            query = await index.embed_query(op.query)
            best = await self._db.read(
                lambda tx: index.rank(items.with_vectors(tx, op, now), query, op.offset + op.limit)
            )
            found = best[op.offset :]
        else:
            rows = await self._db.read_small(items.search_if_small, op, now)
            if rows is None:
                rows = await self._db.read(items.search, op, now)
            found = [(row, None) for row in rows]
        if op.refresh_ttl:
            await self._refresh([row for row, _ in found])
        return found

    async def _namespaces(self, op: ListNamespacesOp) -> list[items.Namespace]:
        return await self._db.read(items.namespaces, op, self._db.now())

    async def _put(self, ops: Sequence[PutOp]) -> None:
        if any("\0" in op.key or not op.namespace for op in ops):
            raise Invalid("An item needs a namespace, and a key with no NUL in it.")
        bodies = [None if op.value is None else dumps(op.value) for op in ops]
        vectors = await asyncio.gather(*map(self._index.embed_item, ops)) if self._index else [None] * len(ops)

        def put_all(tx: Tx, now: float) -> None:
            for op, body, embedded in zip(ops, bodies, vectors, strict=True):
                items.put(tx, op, body, embedded, now)

        await self._db.write(put_all, self._db.now())

    async def _refresh(self, rows: Sequence[Row]) -> None:
        if expiring := [row for row in rows if row["ttl_minutes"] is not None]:
            await self._db.write(items.refresh, expiring, self._db.now())


def _fields(row: Row) -> Json:
    times = {"created_at": row["created_at"], "updated_at": row["updated_at"]}
    return {"namespace": items.namespace_of(row), "key": row["name"], "value": loads(row["body"]), **times}
