"""Where records live in the host's store, and the few operations that they need."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

Namespace = tuple[str, ...]
Value = dict[str, Any]

ROOT = "towpath"
LIVE: Namespace = (ROOT, "live")
"""One entry for each job that the reconciler still has to look after."""
STRAYS: Namespace = (ROOT, "strays")
"""One entry for each supervisor thread that was started through the protocol, and waits to be made a job."""


class Shelf(Protocol):
    """The store, as the API reaches it (through the SDK) and as a graph does (directly)."""

    async def get(self, namespace: Namespace, key: str) -> Value | None: ...

    async def get_many(self, namespace: Namespace, keys: Sequence[str]) -> list[Value | None]: ...

    async def put(self, namespace: Namespace, key: str, value: Value) -> None: ...

    async def put_many(self, namespace: Namespace, values: Mapping[str, Value]) -> None: ...

    async def delete(self, namespace: Namespace, keys: Sequence[str]) -> None: ...

    async def search(self, namespace: Namespace, where: Value | None = None) -> dict[str, Value]:
        """Return every matching item by key, those of nested namespaces too."""


def owner_label(owner: str) -> str:
    """An owner's name in a form that any store takes as a namespace label."""
    return hashlib.sha256(owner.encode()).hexdigest()[:24]


def owner_namespace(label: str, part: str) -> Namespace:
    """Where an owner keeps one kind of thing that outlasts a job, such as memory."""
    return (ROOT, "owners", label, part)


class Space(NamedTuple):
    """One job's part of the store. `owner` is an `owner_label`."""

    owner: str
    job: str

    def part(self, *labels: str) -> Namespace:
        return (ROOT, "jobs", self.owner, self.job, *labels)
