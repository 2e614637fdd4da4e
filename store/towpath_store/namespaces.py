"""Every namespace and fixed key that Towpath uses in the host's store. Their spellings are stored format.

The records assume only what all of LangGraph's stores do. In Postgres a filter compares as text, a value cannot hold
U+0000, and a search is ordered by the time of the last write, so its pages shift while others write.
"""

import hashlib
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from towpath_store.kv import Namespace

ROOT = "towpath"
ACTIVE_JOBS: Namespace = (ROOT, "live")
"""One entry for each job that the reconciler still has work to do for."""
UNADOPTED_THREADS: Namespace = (ROOT, "strays")
"""One entry for each supervisor thread that was started through the protocol, and waits to be made a job."""
DELETED_THREADS: Namespace = (ROOT, "orphans")
"""One entry for each job whose thread its creator has deleted through the protocol."""
SCHEDULES: Namespace = (ROOT, "schedules")
KEYS: Namespace = (ROOT, "keys")
"""The keys that admins have made, by their hashes."""
SESSIONS: Namespace = (ROOT, "sessions")
CLOCK_PROBES: Namespace = (ROOT, "clock")
MONTHLY_BUDGETS: Namespace = (ROOT, "budgets")
"""By `owner_label`."""
USAGE_ENTRIES: Namespace = (ROOT, "usage", "jobs")
"""Below it are months, and below those owners. So it is with the next."""
USAGE_SUMS: Namespace = (ROOT, "usage", "days")


class Part(StrEnum):
    """The namespaces of a job, apart from those of its files. Deleting a job clears each, in this order."""

    TASKS = "tasks"
    COMMANDS = "mail"
    REPORTS = "meters"
    BUDGET = "budget"
    SHARES = "shares"
    WORKSPACES = "workspaces"
    REPLACED_RECEIPTS = "receipts"
    JOB = "job"


class JobItem:
    """The keys in `Part.JOB`."""

    RECORD = "head"
    REQUEST = "brief"
    GATE_RESULT = "verdict"
    WORKER_TOOLS = "worker_tools"


def owner_label(owner: str) -> str:
    """An owner's name in a form that any store takes as a namespace label."""
    return hashlib.sha256(owner.encode()).hexdigest()[:24]


def owner_namespace(label: str, part: str) -> Namespace:
    """Where an owner keeps one kind of thing that outlasts a job, such as memory."""
    return (ROOT, "owners", label, part)


def spending_of(label: str, month: str) -> Namespace:
    """What each process has spent and reserved of an owner's monthly budget."""
    return (*owner_namespace(label, "spending"), month)


def schedules_of(owner: str) -> Namespace:
    return (*SCHEDULES, owner_label(owner))


class JobKey(NamedTuple):
    """One job's part of the store. `owner` is an `owner_label`."""

    owner: str
    job: str

    def part(self, *labels: str) -> Namespace:
        return (ROOT, "jobs", self.owner, self.job, *map(str, labels))


def job_part_of(namespace: Sequence[str]) -> tuple[JobKey, str] | None:
    """The reverse of `JobKey.part`, for a single label."""
    match namespace:
        case [_, "jobs", owner, job, part]:
            return JobKey(owner, job), part
    return None


class FileNamespaces:
    """Where a job's files are."""

    def __init__(self, job_key: JobKey) -> None:
        self.inputs = job_key.part("files", "inputs")
        self.index = job_key.part("files", "cards")
        self.data = job_key.part("files", "data")
        self.pending = job_key.part("files", "ledger")
        self.manifest = job_key.part("files", "manifest")
        """The list of inputs in format 1."""


class BlobNamespaces:
    """Where an owner's blobs are. `owner` is an `owner_label`."""

    def __init__(self, owner: str) -> None:
        self._root = (ROOT, "blobs", owner)
        self.lookup = (*self._root, "lookup")
        self.chunks = (*self._root, "chunks")

    def holds_on(self, blob_id: str) -> Namespace:
        return (*self._root, "holds", blob_id)

    def held_by(self, holder: str) -> Namespace:
        return (*self._root, "held", owner_label(holder))

    def derived_from(self, blob_id: str) -> Namespace:
        return (*self._root, "derived", blob_id)
