"""Reads a file and the files inside it, under one limit for all levels."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from towpath_store.reading.result import MEMBERS_SUFFIX, Kind, Member, Reading, ReadWarning
from towpath_store.reading.settings import DEFAULTS, ReaderSettings, size_in_words

MAX_PATH_BYTES = 1024


async def read_tree(
    read: Callable[[str, bytes], Awaitable[Reading]], path: str, content: bytes, settings: ReaderSettings = DEFAULTS
) -> AsyncIterator[tuple[str, bytes, Reading]]:
    """Yield the path, content and reading of a file, then of each file inside it at any depth.

    `read` is `ReaderPool.read`, or a cache around it. The members of `a.zip` get paths under `a.zip.files/`.
    """
    waiting = deque([(path, content, 0)])
    unpacked = count = 0
    while waiting:
        path, content, depth = waiting.popleft()
        reading = await read(path, content)
        members, folder = reading.members, f"{path}{MEMBERS_SUFFIX}/"
        size = sum(len(member.content) for member in members)
        if depth >= settings.depth:
            reason = f"Not unpacked, as at most {settings.depth} archives or messages may lie one inside another."
            reading = _without(reading, members, "too_deep", reason)
        elif unpacked + size > settings.unpacked_bytes or count + len(members) > settings.members:
            limit = f"{size_in_words(settings.unpacked_bytes)} and {settings.members:,} files"
            reading = _without(reading, members, "too_large", f"Not unpacked, as one input may unpack to {limit}.")
        else:
            long = tuple(member for member in members if len((folder + member.path).encode()) > MAX_PATH_BYTES)
            reading = _without(reading, long, "attachment", f"Not unpacked: the path passes {MAX_PATH_BYTES} bytes.")
            unpacked, count = unpacked + size, count + len(members)
        waiting.extend((folder + member.path, member.content, depth + 1) for member in reading.members)
        yield path, content, reading


def _without(reading: Reading, dropped: tuple[Member, ...], kind: Kind, reason: str) -> Reading:
    if not dropped:
        return reading
    paths = dict.fromkeys(member.path for member in dropped)
    kept = tuple(member for member in reading.members if member.path not in paths)
    return replace(reading, members=kept, warnings=(*reading.warnings, ReadWarning(kind, reason, names=tuple(paths))))
