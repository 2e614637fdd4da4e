"""LangGraph's checkpoint saver on the server's database."""

import random
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    EXCLUDED_METADATA_KEYS,
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from orjson import loads

from towpath_server._compat import DeltaSnapshot
from towpath_server.db import Tx
from towpath_server.db.fenced import FencedDatabase
from towpath_server.encoding import Json, dumps
from towpath_server.storage import checkpoint_history, checkpoint_ids, checkpoints
from towpath_server.storage.checkpoints import CheckpointScope, StoredCheckpoint
from towpath_server.storage.serde import Serde

_SECRET = re.compile("key|token|secret|password|auth|cookie", re.IGNORECASE)
_INLINE_CHARACTERS = 64


class Saver(BaseCheckpointSaver[float]):
    """Cheap to make, so each attempt at a run has its own, with its own fence."""

    def __init__(self, db: FencedDatabase, serde: Serde) -> None:
        self.serde = serde
        self._channels_of = serde.channels_of
        self._db = db

    def get_next_version(self, current: float | None, channel: None) -> float:
        # The fraction keeps two forks from giving one version to different values.
        return int(current or 0) + 1 + _FRACTIONS.random() / 2

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        stored = await self._db.read_small(checkpoints.get, _scope(config), config["configurable"].get("checkpoint_id"))
        if stored is None:
            return None
        checkpoint_ids.continue_after(stored.row["checkpoint_id"])
        return self._decode(stored)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        given = config["configurable"] if config else {}
        columns = {"thread_id": "thread_id", "checkpoint_ns": "ns", "checkpoint_id": "checkpoint_id"}
        equal = {column: str(given[key]) for key, column in columns.items() if given.get(key) is not None}
        older_than = before["configurable"].get("checkpoint_id") if before else None
        for stored in await self._db.read(checkpoints.search, equal, older_than, filter or {}, limit):
            yield self._decode(stored)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        inline, values = {}, []
        slots: dict[str, str | None] = {}
        for channel, value in checkpoint["channel_values"].items():
            version = checkpoint["channel_versions"].get(channel)
            if version is None or _is_small(value):
                inline[channel], slots[channel] = value, None
                continue
            slots[channel] = slot = f"{version}:{channel}"
            if channel in new_versions or isinstance(value, DeltaSnapshot):
                values.append((slot, *self.serde.dumps_typed(value)))
        scope, described = _scope(config), _metadata(config, metadata)
        row = (
            *(checkpoint["id"], config["configurable"].get("checkpoint_id")),
            *(self._db.run_id or metadata.get("run_id"), dumps(slots), dumps(described)),
            *self.serde.dumps_typed({**checkpoint, "channel_values": inline}),
        )
        await self._db.write(checkpoints.put, scope, row, values)
        return _config(scope, checkpoint["id"])

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        checkpoint_id, run_id, encode = (
            config["configurable"]["checkpoint_id"],
            self._db.run_id,
            self.serde.dumps_typed,
        )
        rows = [
            (checkpoint_id, task_id, WRITES_IDX_MAP.get(channel, index), task_path, channel, run_id, *encode(value))
            for index, (channel, value) in enumerate(writes)
        ]
        await self._db.write(checkpoints.put_writes, _scope(config), rows)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        scope = _scope(config)

        def read(tx: Tx) -> tuple[checkpoints.DeltaHistory, dict[str, tuple[checkpoints.Typed, bool]]]:
            target = config["configurable"].get("checkpoint_id")
            if not target and (latest := checkpoints.get(tx, scope, None)):
                target = latest.row["checkpoint_id"]
            found = checkpoints.history(tx, scope, target or "", channels)
            return found, {name: checkpoints.seed(tx, scope, holder, name) for name, holder in found.seeds.items()}

        found, seeds = await self._db.read(read)
        histories: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
        for row in found.writes:
            value = self.serde.loads_typed((row["kind"], row["body"]))
            histories[row["channel"]]["writes"].append((row["task_id"], row["channel"], value))
        for channel, (typed, inside) in seeds.items():
            value = self.serde.loads_typed(typed)
            histories[channel]["seed"] = value["channel_values"][channel] if inside else value
        return histories

    async def adelete_thread(self, thread_id: str) -> None:
        await self._db.write(checkpoint_history.erase, str(thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._db.write(checkpoint_history.copy, source_thread_id, target_thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        def delete(tx: Tx, run_id: str) -> None:
            for row in tx.all("SELECT DISTINCT thread_id FROM checkpoints WHERE run_id = ?", run_id):
                checkpoint_history.roll_back(tx, row["thread_id"], run_id)

        for run_id in run_ids:
            await self._db.write(delete, run_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for thread_id in thread_ids:
            if strategy == "delete":
                await self.adelete_thread(thread_id)
            else:
                await self._db.write(checkpoint_history.keep_latest, thread_id, self._channels_of)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._db.blocking(self.aget_tuple(config))

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self._db.blocking(self.aput(*args, **kwargs))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._db.blocking(self.aput_writes(config, writes, task_id, task_path))

    def get_delta_channel_history(self, **kwargs: Any) -> Mapping[str, DeltaChannelHistory]:
        return self._db.blocking(self.aget_delta_channel_history(**kwargs))

    def list(self, config: RunnableConfig | None, **kwargs: Any) -> Iterator[CheckpointTuple]:
        async def collect() -> Sequence[CheckpointTuple]:
            return [each async for each in self.alist(config, **kwargs)]

        return iter(self._db.blocking(collect()))

    def _decode(self, stored: StoredCheckpoint) -> CheckpointTuple:
        row, decode = stored.row, self.serde.loads_typed
        scope = CheckpointScope(row["thread_id"], row["ns"])
        checkpoint = decode((row["kind"], row["body"]))
        checkpoint["channel_values"].update({channel: decode(typed) for channel, typed in stored.values.items()})
        return CheckpointTuple(
            _config(scope, row["checkpoint_id"]),
            checkpoint,
            loads(row["metadata"]),
            _config(scope, row["parent_id"]) if row["parent_id"] else None,
            [(write["task_id"], write["channel"], decode((write["kind"], write["body"]))) for write in stored.writes],
        )


_FRACTIONS = random.Random()
"""Apart from the global generator, which a graph may seed."""


def _scope(config: RunnableConfig) -> CheckpointScope:
    return CheckpointScope(str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns") or "")


def _config(scope: CheckpointScope, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": scope.thread_id, "checkpoint_ns": scope.ns, "checkpoint_id": checkpoint_id}}


def _is_small(value: Any) -> bool:
    return (
        value is None or type(value) in (bool, int, float) or (type(value) is str and len(value) <= _INLINE_CHARACTERS)
    )


@lru_cache(maxsize=1024)
def _is_shown(key: str) -> bool:
    return not (key in EXCLUDED_METADATA_KEYS or key.startswith("__") or _SECRET.search(key))


def _metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> Json:
    """The step's own metadata, over the run's plain settings. Settings named like secrets are left out."""
    settings = {**config["configurable"], **config.get("metadata", {})}
    return {**{k: v for k, v in settings.items() if isinstance(v, str | int | float) and _is_shown(k)}, **metadata}
