"""How a job's cost grows with its tasks and with its supervisor's wakes."""

import asyncio
import statistics
import time

from bench.contenders import JOBS, towpath
from bench.figures import Figure, expect
from bench.rows.jobs import submit
from towpath import Client

PAGE_PAUSE = 0.25
"""The shortest pause of a job's page between two fetches of itself."""


async def _start_plan(http, count):
    plan = [{"worker": "echo", "description": str(number)} for number in range(count)]
    return await submit(http, prompt="A plan.", tasks=plan, synthesize=False, limits={"max_tasks": count})


async def _succeeded(http, job_id, count):
    query = {"wait": 300, "tasks": "none"}
    while (job := (await http.get(f"/v1/jobs/{job_id}", params=query)).json())["status"] in ("queued", "running"):
        pass
    expect((job["status"], job["task_counts"]), ("succeeded", {"succeeded": count}), "A job")


async def _large_and_small(measure, large, small):
    """The large job once, against the median of small ones before and after it. The very first only warms up."""
    _, before, mine, *after = [await measure(count) for count in (small, small, large, small, small)]
    return mine, statistics.median([before, *after])


async def tasks(options):
    """CPU for each task in a job of 10,000, against one of 300."""
    large, small = options.size(10_000), options.size(300)
    with towpath(JOBS) as ours:

        async def cpu_ms(count):
            before = ours.cpu_seconds()
            await _succeeded(ours.http, await _start_plan(ours.http, count), count)
            return 1000 * (ours.cpu_seconds() - before) / count

        mine, base = await _large_and_small(cpu_ms, large, small)
    yield Figure(f"CPU per task in a job of {large:,}", "ms", mine, f"in one of {small}", base, "≤ 1.1")


async def wakes(options):
    """CPU of a job whose supervisor is woken 150 times, each for one task, against one woken 15 times."""
    small = options.size(15)
    with towpath(JOBS) as ours:

        async def cpu_seconds(count):
            before = ours.cpu_seconds()
            job_id = await submit(ours.http, prompt=f"dozer {count}", limits={"max_tasks": count})
            await _succeeded(ours.http, job_id, count)
            used = ours.cpu_seconds() - before
            expect(len(await ours.client.runs.list(job_id, limit=1000)), count + 1, "The supervisor's runs")
            return used

        mine, base = await _large_and_small(cpu_seconds, 10 * small, small)
    yield Figure(f"CPU of {10 * small} wakes", "s", mine, f"{small} wakes", base, "≤ 12")


async def watchers(options):
    """Bytes sent to a page, to `watch` and to an event stream while a job of 3,000 tasks runs, against 300."""
    small = options.size(300)
    readers = {"a page": _page, "`watch`": _watch, "`events?tasks=changed`": _events}
    with towpath(JOBS) as ours:

        async def megabytes(count):
            job_id = await _start_plan(ours.http, count)
            received = await asyncio.gather(*(read(ours, job_id) for read in readers.values()))
            await _succeeded(ours.http, job_id, count)
            return [size / 10**6 for size in received]

        _, base, mine = [await megabytes(count) for count in (small, small, 10 * small)]
    for name, large, few in zip(readers, mine, base, strict=True):
        yield Figure(f"Sent to {name}, for {10 * small:,} tasks", "MB", large, f"for {small}", few, "≤ 12")


async def _page(ours, job_id):
    """As `live.js` does: fetch the page again after a pause of three times as long as it took."""
    size = 0
    while True:
        began = time.monotonic()
        page = (await ours.http.get(f"/jobs/{job_id}")).raise_for_status()
        size += len(page.content)
        if "data-every" not in page.text:  # the job has ended
            return size
        await asyncio.sleep(min(max(PAGE_PAUSE, 3 * (time.monotonic() - began)), 3))


async def _watch(ours, job_id):
    """`Client.follow` makes the requests that the command makes, and with no pause between them."""
    responses = []

    def follow():
        with Client(ours.host.url) as client:
            client._http.event_hooks["response"].append(responses.append)
            *_, job = client.follow(job_id)
        expect([task.status for task in job.tasks], ["succeeded"] * job.progress.total, "The tasks of a followed job")

    await asyncio.to_thread(follow)
    return sum(response.num_bytes_downloaded for response in responses)


async def _events(ours, job_id):
    return len((await ours.http.get(f"/v1/jobs/{job_id}/events", params={"tasks": "changed"})).content)
