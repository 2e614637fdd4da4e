"""How values become checkpoint bytes: strict msgpack, never pickle."""

import logging
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, cast

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from orjson import loads
from pydantic import BaseModel

from towpath_server._compat import DeltaSnapshot
from towpath_server.encoding import dumps

logger = logging.getLogger(__name__)
_widened = lru_cache(256)(JsonPlusSerializer.with_msgpack_allowlist)


class Serde(JsonPlusSerializer):
    """Rebuilds only known classes. A value that msgpack cannot hold is stored as clients would see it."""

    def __init__(self, allowed: Sequence[tuple[str, ...]] | None = None) -> None:
        super().__init__(pickle_fallback=False, allowed_msgpack_modules=allowed or None)
        self._declared: frozenset[tuple[str, ...]] = frozenset()
        self._declaring = threading.Lock()

    def declare(self, classes: Iterable[tuple[str, ...]]) -> None:
        """Note classes that the project's code says its checkpoints hold. Factories do so from threads."""
        with self._declaring:
            self._declared |= frozenset(classes)

    def for_graphs(self) -> "Serde":
        """One that also rebuilds the classes that have been declared so far."""
        return cast(Serde, _widened(self, self._declared))

    def with_msgpack_allowlist(self, extra_allowlist: Iterable[tuple[str, ...] | type]) -> JsonPlusSerializer:
        """LangGraph asks for this at each run, with the classes that the graph declares."""
        return _widened(self, frozenset(extra_allowlist))

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError as error:
            logger.warning("Part of a state is stored as text: %s", error)
            return super().dumps_typed(self._storable(obj, 0))

    def channels_of(self, checkpoint: tuple[str, bytes]) -> list[str]:
        """Every channel that a stored checkpoint has a version of."""
        return list(self.loads_typed(checkpoint)["channel_versions"])

    def _storable(self, value: Any, depth: int) -> Any:
        try:
            super().dumps_typed(value)
        except TypeError:
            pass
        else:
            return value
        if depth < 20:
            match value:
                case tuple() if isinstance(value, DeltaSnapshot):
                    return DeltaSnapshot(self._storable(value.value, depth + 1))
                case BaseModel():
                    return value.model_copy(update=self._storable(dict(value), depth + 1))
                case dict():
                    return {str(key): self._storable(item, depth + 1) for key, item in value.items()}
                case list() | tuple():
                    return [self._storable(item, depth + 1) for item in value]
        return loads(dumps(value))
