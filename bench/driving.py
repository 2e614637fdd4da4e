"""Work for a host, through the SDK, with every result checked; and ways to measure it."""

import asyncio
import statistics
import time
from contextvars import ContextVar
from functools import partial

from bench.figures import expect

AT_ONCE = 16
ROUNDS = 3
LANE = ContextVar("lane", default=0)


async def each(count, work, at_once=AT_ONCE):
    """The results of `work(0)` to `work(count - 1)`."""
    numbers, results = iter(range(count)), [None] * count

    async def lane(index):
        LANE.set(index)
        for number in numbers:
            results[number] = await work(number)

    await asyncio.gather(*map(lane, range(at_once)))
    return results


async def start(client, graph, given):
    """A background run on a new thread, as the arguments of `runs.join`."""
    thread_id = (await client.threads.create())["thread_id"]
    return thread_id, (await client.runs.create(thread_id, graph, input=given))["run_id"]


async def noop_run(client, number):
    result = await client.runs.join(*await start(client, "noop", {"number": number}))
    expect(result, {"number": number + 1}, "A no-op run")


def saying(text):
    return {"messages": [{"role": "user", "content": str(text)}]}


async def agent_run(client, number, graph="agent"):
    messages = (await client.runs.join(*await start(client, graph, saying(number)))).get("messages", [])
    expect([len(messages), *(last["content"] for last in messages[-1:])], [10, str(number + 3)], "An agent run")


async def cpu_ms(contender, work, count, at_once=AT_ONCE):
    """The contender's CPU for each `work(client, number)`."""
    before = contender.cpu_seconds()
    await each(count, partial(work, contender.client), at_once)
    return 1000 * (contender.cpu_seconds() - before) / count


async def seconds_of(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def in_turns(*measures):
    """The median of each measure. They take turns, because machines drift, and the first round only warms up."""
    rounds = [[await measure() for measure in measures] for _ in range(1 + ROUNDS)]
    return [statistics.median(taken) for taken in zip(*rounds[1:], strict=True)]


async def until(probe, what, seconds=600):
    """The first truthy result of `await probe()`."""
    deadline = time.monotonic() + seconds
    while not (found := await probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        await asyncio.sleep(0.25)
    return found
