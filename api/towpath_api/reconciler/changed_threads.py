"""Finds the jobs that have just changed from the host's newest threads, at a cost that does not grow with the rest."""

from collections.abc import Mapping
from typing import Any

from langgraph_sdk.client import LangGraphClient

from towpath_api.host import thread_metadata
from towpath_store.namespaces import JobKey

WIDTH = 500
"""Threads in one look. A change that is pushed past them before the next look is left to the sweep."""


class ChangedThreads:
    """It compares the host's timestamps only with each other, so no clocks need to agree."""

    def __init__(self) -> None:
        self._seen: dict[str, Any] = {}

    async def changed(self, client: LangGraphClient) -> list[JobKey]:
        """The jobs with a thread that has changed since the last look, the newest change first."""
        threads = await client.threads.search(
            limit=WIDTH,
            sort_by="updated_at",
            sort_order="desc",
            select=["thread_id", "updated_at", "status", "metadata"],
        )
        seen, self._seen = self._seen, {thread["thread_id"]: thread["updated_at"] for thread in threads}
        job_keys = (
            thread_metadata.job_key_of(thread["metadata"] or {})
            for thread in threads
            if seen.get(thread["thread_id"]) != thread["updated_at"] or _may_send_commands(thread)
        )
        return list(dict.fromkeys(filter(None, job_keys)))


def _may_send_commands(thread: Mapping[str, Any]) -> bool:
    """A running supervisor launches tasks without changing its thread."""
    return bool(thread["status"] == "busy" and (thread["metadata"] or {}).get(thread_metadata.KIND) == "job")
