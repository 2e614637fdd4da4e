"""The store as the API reaches it."""

from collections.abc import Mapping, Sequence

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from towpath_api.concurrency import each
from towpath_store.kv import Found, Namespace, Value, escaped, search_all, unescaped


class SdkStore:
    """A `KeyValueStore` on any host's store routes."""

    def __init__(self, client: LangGraphClient) -> None:
        self._store = client.store

    async def get(self, namespace: Namespace, key: str) -> Value | None:
        try:
            item = await self._store.get_item(namespace, key)
        except NotFoundError:
            return None
        return unescaped(item["value"]) if item else None

    async def get_many(self, namespace: Namespace, keys: Sequence[str]) -> list[Value | None]:
        return await each(keys, lambda key: self.get(namespace, key))

    async def put(self, namespace: Namespace, key: str, value: Value) -> None:
        await self._store.put_item(namespace, key, escaped(value), index=False)

    async def put_many(self, namespace: Namespace, values: Mapping[str, Value]) -> None:
        await each(list(values), lambda key: self.put(namespace, key, values[key]))

    async def delete(self, namespace: Namespace, keys: Sequence[str]) -> None:
        await each(keys, lambda key: self._store.delete_item(namespace, key))

    async def search(self, namespace: Namespace, where: Value | None = None) -> dict[str, Value]:
        async def page_of(limit: int, offset: int) -> list[Found]:
            page = await self._store.search_items(namespace, filter=where, limit=limit, offset=offset)
            return [Found(item["namespace"], item["key"], item["value"]) for item in page["items"]]

        return await search_all(namespace, page_of)

    async def has_items(self, namespace: Namespace) -> bool:
        return bool((await self._store.search_items(namespace, limit=1))["items"])
