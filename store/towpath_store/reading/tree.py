"""Reads a file and the files inside it, under one limit for all levels."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace

from towpath_store.reading.result import MEMBERS_SUFFIX, Reading, ReadWarning
from towpath_store.reading.settings import DEFAULTS, ReaderSettings, size_in_words

MAX_PATH_BYTES = 1024


class Allowance:
    """How much one input may still unpack to, over all its levels."""

    def __init__(self, settings: ReaderSettings) -> None:
        self._settings = settings
        self._bytes = self._count = 0

    def take(self, path: str, depth: int, sizes: Mapping[str, int]) -> ReadWarning | None:
        """Count the members of a container, given by path and size. A warning names those that are refused."""
        settings, size = self._settings, sum(sizes.values())
        if not sizes:
            return None
        if depth >= settings.depth:
            reason = f"Not unpacked, as at most {settings.depth} archives or messages may lie one inside another."
            return ReadWarning("too_deep", reason, names=tuple(sizes))
        if self._bytes + size > settings.unpacked_bytes or self._count + len(sizes) > settings.members:
            limit = f"{size_in_words(settings.unpacked_bytes)} and {settings.members:,} files"
            return ReadWarning("too_large", f"Not unpacked, as one input may unpack to {limit}.", names=tuple(sizes))
        self._bytes, self._count = self._bytes + size, self._count + len(sizes)
        long = tuple(name for name in sizes if len(f"{path}{MEMBERS_SUFFIX}/{name}".encode()) > MAX_PATH_BYTES)
        reason = f"Not unpacked: the path passes {MAX_PATH_BYTES} bytes."
        return ReadWarning("attachment", reason, names=long) if long else None


async def read_tree(
    read: Callable[[str, bytes], Awaitable[Reading]], path: str, content: bytes, settings: ReaderSettings = DEFAULTS
) -> AsyncIterator[tuple[str, bytes, Reading]]:
    """Yield the path, content and reading of a file, then of each file inside it at any depth.

    `read` is `ReaderPool.read`. The members of `a.zip` get paths under `a.zip.files/`.
    """
    waiting, allowance = deque([(path, content, 0)]), Allowance(settings)
    while waiting:
        path, content, depth = waiting.popleft()
        reading = await read(path, content)
        if warning := allowance.take(path, depth, {member.path: len(member.content) for member in reading.members}):
            refused = set(warning.names)
            kept = tuple(member for member in reading.members if member.path not in refused)
            reading = replace(reading, members=kept, warnings=(*reading.warnings, warning))
        waiting.extend((f"{path}{MEMBERS_SUFFIX}/{each.path}", each.content, depth + 1) for each in reading.members)
        yield path, content, reading
