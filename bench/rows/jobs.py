"""The job layer on the embedded server."""

import asyncio
import random
import statistics
from functools import partial

from bench.contenders import JOBS, STOCK, langgraph_dev, towpath
from bench.copies import stored_bytes
from bench.driving import agent_run, cpu_ms, each, in_turns, saying, seconds_of, start, until
from bench.figures import Figure, expect


async def submit(http, **spec):
    return (await http.post("/v1/jobs", json=spec)).raise_for_status().json()["id"]


async def finished(http, job_id):
    job = (await http.get(f"/v1/jobs/{job_id}", params={"wait": 300})).json()
    expect((job["status"], job["error"]), ("succeeded", None), "A job")
    return job


async def planned_job(http, count, worker="echo", result="heard {}".format):
    tasks = [{"worker": worker, "description": str(number)} for number in range(count)]
    job = await finished(http, await submit(http, prompt="A plan.", tasks=tasks, synthesize=False))
    expect([task["result"] for task in job["tasks"]], list(map(result, range(count))), "The tasks' results")
    return job


async def worker(options):
    """`create_worker` against `create_deep_agent`: as plain runs, and as a job's tasks."""
    count, graphs = options.size(50), ("worker", "agent")
    with towpath(JOBS) as ours:
        plain = await in_turns(*(partial(cpu_ms, ours, partial(agent_run, graph=name), count) for name in graphs))
        http = ours.http

        async def as_tasks(name):
            job = planned_job(http, count, name, lambda number: str(number + 3))
            return await cpu_ms(ours, lambda *_: job, 1) / count

        tasks = await in_turns(*(partial(as_tasks, name) for name in graphs))
    for name, (mine, stock) in (("run", plain), ("task of a job", tasks)):
        yield Figure(f"`create_worker`: CPU per {name}", "ms", mine, "`create_deep_agent`", stock, "≤ 0.8")


async def wake(options):
    """From the last model call of a job's last task to the supervisor's next one."""
    count = options.size(9)
    with towpath(JOBS) as ours:
        http = ours.http
        mine = await _p50_ms(partial(_our_wake, http), count)
    with langgraph_dev(STOCK) as dev:
        theirs = await _p50_ms(partial(_stock_wake, dev.client), count)
    yield Figure("Last task ends, to the next model call, p50", "ms", mine, f"stock, on {dev.name}", theirs, "≤ 0.1")


async def _p50_ms(wake_once, count):
    return 1000 * statistics.median(await each(count, wake_once, 1))


async def _our_wake(http, number):
    return float((await finished(http, await submit(http, prompt=f"napper nap{number}")))["result"]["text"])


async def _stock_wake(client, number):
    await asyncio.sleep(random.random())  # so as not to keep step with the host's polling
    thread_id, run_id = await start(client, "supervisor", saying(f"napper nap{number}"))
    expect((await client.runs.join(thread_id, run_id))["messages"][-1]["content"], "Waiting.", "A stock supervisor")

    async def woken():
        return [run for run in await client.runs.list(thread_id, status="success") if run["run_id"] != run_id]

    await until(woken, "the stock supervisor to wake", 60)
    return float((await client.threads.get_state(thread_id))["values"]["messages"][-1]["content"])


async def planned(options):
    """A planned job of 100 no-op tasks against 100 bare runs of the same graph, 16 at a time in both."""
    count = options.size(100)
    with towpath(JOBS) as ours:

        async def bare(number):
            result = await ours.client.runs.join(*await start(ours.client, "echo", saying(number)))
            expect(result["messages"][-1]["content"], f"heard {number}", "A bare run")

        http = ours.http
        job, runs = await in_turns(lambda: seconds_of(planned_job(http, count)), lambda: seconds_of(each(count, bare)))
    yield Figure(f"A planned job of {count} no-op tasks", "s", job, f"{count} bare runs", runs, "≤ 2.5")


async def large(options):
    """A job of 1,000 tasks against one of 100."""
    few = options.size(100)
    growth = {10 * few: [], few: []}
    with towpath(JOBS) as ours:
        http = ours.http

        async def run(count):
            before, seconds = stored_bytes(ours.host.data_dir), await seconds_of(planned_job(http, count))
            growth[count].append((stored_bytes(ours.host.data_dir) - before) / 10**6)
            return seconds

        times = await in_turns(*(partial(run, count) for count in growth))
    sizes = map(statistics.median, growth.values())
    for name, unit, (mine, base) in (("time", "s", times), ("stored", "MB", sizes)):
        yield Figure(f"A job of {10 * few:,} tasks: {name}", unit, mine, f"one of {few}", base, "≤ 12")


async def poll(options):
    """Polling an unchanged job with its ETag, against `/ok`."""
    sizes = (3, options.size(1000))
    with towpath(JOBS) as ours:
        http = ours.http

        async def cost(path, headers, status):
            async def ask(*_):
                expect((await http.get(path, headers=headers)).status_code, status, path)

            return 1000 * await cpu_ms(ours, ask, 200 + options.size(4800), 1)

        jobs = [await planned_job(http, count) for count in sizes]
        polls = [partial(cost, f"/v1/jobs/{j['id']}", {"If-None-Match": f'"{j["revision"]}"'}, 304) for j in jobs]
        base, *costs = await in_turns(partial(cost, "/ok", {}, 200), *polls)
    for count, mine in zip(sizes, costs, strict=True):
        yield Figure(f"CPU per poll of an unchanged job of {count:,} tasks", "µs", mine, "`/ok`", base, "≤ 2")
