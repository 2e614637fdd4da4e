"""The Python client.

Each operation is written once, as a generator of steps: it yields requests and pauses, and does no I/O itself.
`Client` and `AsyncClient` differ only in how they run the steps.
"""

from towpath._client.clients import AsyncClient, AsyncJobHandle, Client, JobHandle

__all__ = ["AsyncClient", "AsyncJobHandle", "Client", "JobHandle"]
