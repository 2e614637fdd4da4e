"""The store as a running graph reaches it."""

import asyncio
from collections.abc import Mapping, Sequence

from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result

from towpath_store.kv import Found, Namespace, Value, escaped, search_all, unescaped


class GraphStore:
    """A `KeyValueStore` on LangGraph's store."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store

    async def _batch(self, operations: Sequence[Op]) -> list[Result]:
        return await self._store.abatch(operations)

    async def get(self, namespace: Namespace, key: str) -> Value | None:
        return (await self.get_many(namespace, [key]))[0]

    async def get_many(self, namespace: Namespace, keys: Sequence[str]) -> list[Value | None]:
        items = await self._batch([GetOp(namespace, key, refresh_ttl=False) for key in keys])
        return [unescaped(item.value) if isinstance(item, Item) else None for item in items]

    async def put(self, namespace: Namespace, key: str, value: Value) -> None:
        await self.put_many(namespace, {key: value})

    async def put_many(self, namespace: Namespace, values: Mapping[str, Value]) -> None:
        await self._batch([PutOp(namespace, key, escaped(value), index=False) for key, value in values.items()])

    async def delete(self, namespace: Namespace, keys: Sequence[str]) -> None:
        await self._batch([PutOp(namespace, key, None) for key in keys])

    async def search(self, namespace: Namespace, where: Value | None = None) -> dict[str, Value]:
        async def page_of(limit: int, offset: int) -> list[Found]:
            page = await self._store.asearch(namespace, filter=where, limit=limit, offset=offset, refresh_ttl=False)
            return [Found(item.namespace, item.key, item.value) for item in page]

        return await search_all(namespace, page_of)

    async def has_items(self, namespace: Namespace) -> bool:
        return bool(await self._store.asearch(namespace, limit=1, refresh_ttl=False))


class ThreadedGraphStore(GraphStore):
    """For a sync node's thread, where the store's async methods belong to another loop."""

    async def _batch(self, operations: Sequence[Op]) -> list[Result]:
        return await asyncio.to_thread(self._store.batch, operations)
