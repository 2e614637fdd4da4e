"""The Python client.

Each operation is written once, as a plan: a generator that yields calls and pauses, and does no I/O on the network.
`Client` and `AsyncClient` differ only in how they carry a plan out.
"""

from towpath._client.clients import AsyncClient, AsyncJobHandle, Client, JobHandle

__all__ = ["AsyncClient", "AsyncJobHandle", "Client", "JobHandle"]
