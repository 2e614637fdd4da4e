"""Waiting for an event, but not for ever."""

import asyncio


async def rung(bell: asyncio.Event, seconds: float | None) -> bool:
    """Wait until the event is set, clear it and say whether it came in time."""
    try:
        async with asyncio.timeout(seconds):
            await bell.wait()
    except TimeoutError:
        return False
    bell.clear()
    return True
