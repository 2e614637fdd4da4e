"""Waits for an `asyncio.Event` with a timeout."""

import asyncio


async def wait_for_event(wakeup: asyncio.Event, seconds: float | None) -> bool:
    """Wait until the event is set, clear it and say whether it came in time."""
    try:
        async with asyncio.timeout(seconds):
            await wakeup.wait()
    except TimeoutError:
        return False
    wakeup.clear()
    return True
