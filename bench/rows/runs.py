"""The embedded server against its peers, on plain runs."""

import asyncio
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bench.aegra import aegra
from bench.contenders import langgraph_dev, towpath, towpath_cluster
from bench.driving import agent_run, cpu_ms, each, in_turns, noop_run, saying, seconds_of, start
from bench.figures import Figure, expect


async def noop(options):
    """CPU per no-op background run."""
    with towpath() as ours, langgraph_dev() as dev:
        mine, theirs = await in_turns(*(partial(cpu_ms, it, noop_run, options.size(200), 50) for it in (ours, dev)))
    yield Figure("CPU per no-op run", "ms", mine, dev.name, theirs, "≤ 0.35")


async def agent(options):
    """CPU per five-turn run of a stock deep agent."""
    count, loop = options.size(50), asyncio.get_running_loop()
    with towpath() as ours, langgraph_dev() as dev, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own:
        mine, theirs, bare = await in_turns(
            *(partial(cpu_ms, it, agent_run, count) for it in (ours, dev)),
            partial(loop.run_in_executor, own, _bare_cpu_ms, count),
        )
    yield Figure("CPU per agent run", "ms", mine, "no server, no saver", bare, "≤ 1.35")
    yield Figure("CPU per agent run", "ms", mine, dev.name, theirs, "≤ 0.9")


def _bare_cpu_ms(count):
    from bench.project.plain import agent as graph

    async def run(number):
        expect((await graph.ainvoke(saying(number)))["messages"][-1].text, str(number + 3), "A bare run")

    before = time.process_time()
    asyncio.run(each(count, run))
    return 1000 * (time.process_time() - before) / count


async def cluster(options):
    """CPU per run on Postgres and Redis, theirs included."""
    with towpath_cluster() as ours, aegra(options.aegra) as peer:
        for name, run, count, target in (("no-op", noop_run, 100, "≤ 0.4"), ("agent", agent_run, 50, "≤ 0.6")):
            mine, theirs = await in_turns(*(partial(cpu_ms, it, run, options.size(count)) for it in (ours, peer)))
            yield Figure(f"Cluster: CPU per {name} run", "ms", mine, peer.name, theirs, target)


async def latency(options):
    """A no-op run, from request to result, by each host's quickest way."""
    best = {}
    for host in (towpath, langgraph_dev, partial(aegra, options.aegra)):
        with host() as it:
            ways = [(await _p50_ms(it.client, way, options.size(200)), name) for name, way in WAYS.items()]
            best[it.name] = min(ways)
    (mine, my_way), ((theirs, way), peer) = best.pop("Towpath"), min((figure, name) for name, figure in best.items())
    yield Figure(f"No-op run, request to result, p50 ({my_way})", "ms", mine, f"{peer} ({way})", theirs, "≤ 0.1")


async def _p50_ms(client, way, count):
    """Slow ways stop after three seconds. Threads are made beforehand."""
    taken, deadline = [], time.monotonic() + 3
    while len(taken) < 3 or (len(taken) < count and time.monotonic() < deadline):
        thread_id, began = (await client.threads.create())["thread_id"], time.perf_counter()
        result = await way(client, thread_id, {"number": len(taken)})
        taken.append(1000 * (time.perf_counter() - began))
        expect(result, {"number": len(taken)}, "A no-op run")
    return statistics.median(taken)


async def _wait(client, thread_id, given):
    return await client.runs.wait(thread_id, "noop", input=given)


async def _stream(client, thread_id, given):
    return [part.data async for part in client.runs.stream(thread_id, "noop", input=given) if part.event == "values"][
        -1
    ]


async def _join(client, thread_id, given):
    return await client.runs.join(thread_id, (await client.runs.create(thread_id, "noop", input=given))["run_id"])


async def _poll(client, thread_id, given):
    run = await client.runs.create(thread_id, "noop", input=given)
    while (await client.runs.get(thread_id, run["run_id"]))["status"] in ("pending", "running"):
        await asyncio.sleep(0.002)
    return (await client.threads.get_state(thread_id))["values"]


WAYS = {
    "wait": _wait,
    "stateless wait": lambda client, thread_id, given: _wait(client, None, given),
    "stream": _stream,
    "join": _join,
    "poll": _poll,
}


async def stream(options):
    """Events a second, from one run to one client."""
    count = options.size(20_000)
    with towpath() as ours, langgraph_dev() as dev:
        mine, theirs = await in_turns(*(partial(_event_rate, it.client, count) for it in (ours, dev)))
    yield Figure("Stream events to one client", "/s", mine, dev.name, theirs, "≥ 4")


async def _event_rate(client, count):
    """From the first event to the last, so the wait for the run to start is left out."""
    thread_id = (await client.threads.create())["thread_id"]
    parts = client.runs.stream(thread_id, "talker", input={"number": count}, stream_mode="custom")
    heard = [(time.perf_counter(), part.data["number"]) async for part in parts if part.event == "custom"]
    expect([number for _, number in heard], list(range(count)), "The events")
    return count / (heard[-1][0] - heard[0][0])


async def starts(options):
    """The time until 500 sleeping runs have all started."""
    count, taken = options.size(500), []
    for host in (towpath, langgraph_dev):
        with host(slots=count) as it:
            await each(20, partial(noop_run, it.client))
            began = time.time()
            runs = await start_sleepers(it.client, count, wake_at := began + 5 + count / 40)
            taken.append(await last_start(it.client, runs, wake_at) - began)
    yield Figure(f"{count:,} sleeping runs all started", "s", taken[0], it.name, taken[1], "≤ 0.4")


async def start_sleepers(client, count, wake_at):
    return await each(count, lambda number: start(client, "sleeper", {"number": number, "until": wake_at}))


async def last_start(client, runs, wake_at):
    """Let the sleepers end, check that they all slept at once, and say when the last began."""
    await asyncio.sleep(wake_at - time.time())
    results = await each(len(runs), lambda number: client.runs.join(*runs[number]))
    expect([result["number"] - 1 for result in results], list(range(len(runs))), "The sleepers")
    expect(sum(result["started"] < wake_at for result in results), len(runs), "Sleepers that started in time")
    return max(result["started"] for result in results)


async def fsync(options):
    """What TOWPATH_FSYNC=true costs."""
    with towpath(env={"TOWPATH_FSYNC": "true"}) as flushing, towpath() as ours:
        for name, run, count, at_once in (
            ("no-op run, one at a time", noop_run, 200, 1),
            ("no-op run, 50 at a time", noop_run, 400, 50),
            ("agent run, one at a time", agent_run, 20, 1),
        ):
            timings = (partial(_wall_ms, it.client, run, options.size(count), at_once) for it in (flushing, ours))
            mine, default = await in_turns(*timings)
            yield Figure(f"With `TOWPATH_FSYNC`: time per {name}", "ms", mine, "the default", default)


async def _wall_ms(client, run, count, at_once):
    return 1000 * await seconds_of(each(count, partial(run, client), at_once)) / count
