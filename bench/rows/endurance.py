"""What the embedded server costs while it holds much, or has done much."""

import asyncio
import time
from functools import partial

from bench.contenders import JOBS, towpath
from bench.copies import copy_job
from bench.driving import each, in_turns, noop_run, seconds_of, until
from bench.figures import Figure, expect
from bench.rows.jobs import finished, planned_job, submit
from bench.rows.runs import last_start, start_sleepers

FLAT = "≤ 1.05"


async def held(options):
    """Memory and CPU while 5,000 runs sleep."""
    count = options.size(5000)
    with towpath(slots=count) as ours:
        runs = await start_sleepers(ours.client, count, wake_at := time.time() + 20 + count / 70)
        await asyncio.sleep(2)
        began = time.time()
        cpu, memory = ours.percent_of_a_core(10), ours.megabytes()
        expect(time.time() < wake_at, True, "Measured while they slept")
        expect(await last_start(ours.client, runs, wake_at) < began, True, "Measured after all had started")
    yield Figure(f"{count:,} sleeping runs held: memory", "MB", memory, "the limit", 600, "< 1")
    yield Figure(f"{count:,} sleeping runs held: CPU", "% of a core", cpu, "the limit", 5, "< 1")


async def many(options):
    """Memory over 20,000 runs in a row."""
    count, sizes = options.size(5000), []
    with towpath() as ours:
        for _ in range(4):
            await each(count, partial(noop_run, ours.client))
            sizes.append(ours.megabytes())
    yield Figure(f"Memory after {4 * count:,} runs", "MB", sizes[-1], f"after {count:,}", sizes[0], FLAT)


async def ended(options):
    """Memory over 3,000 jobs in a row, each with a `create_worker` task."""
    count, sizes = options.size(1000), []
    with towpath(JOBS) as ours:
        for _ in range(3):
            await each(count, lambda _: planned_job(ours.http, 1, "worker", lambda number: str(number + 3)), 4)
            sizes.append(ours.megabytes())
    yield Figure(f"Memory after {3 * count:,} jobs", "MB", sizes[-1], f"after {count:,}", sizes[0], FLAT)


async def parked(options):
    """CPU, memory and model calls while 10,000 jobs wait, each for a task that has asked a question."""
    count, window = options.size(10_000), 5 + options.size(55)
    with towpath(JOBS) as ours:
        http = ours.http
        job = await submit(http, prompt="asker parked")
        await until(partial(_is_parked, http, job), "the job to park")
        ours.host.terminate()
        ids = copy_job(ours.host.data_dir, job, count - 1, whole=True)
        ours.host.start()
        await until(lambda: asyncio.to_thread(lambda: ours.percent_of_a_core(3) < 20), "the first sweep to end")
        calls, before = await _model_calls(ours), ours.megabytes()
        cpu, after = ours.percent_of_a_core(window), ours.megabytes()
        expect((calls, await _model_calls(ours)), (0, 1), "Model calls while parked, plus one for each count")
        for job_id in (job, *ids[:: max(1, count // 20)]):
            (request,) = (await http.get(f"/v1/jobs/{job_id}")).json()["requests"]
            await http.post(f"/v1/jobs/{job_id}/requests/{request['id']}", json={"value": "yes"})
            await finished(http, job_id)
    with towpath(JOBS) as empty:
        await asyncio.sleep(2)
        idle = empty.percent_of_a_core(window / 4)
    yield Figure(f"{count:,} parked jobs: CPU above idle", "% of a core", cpu - idle, "the limit", 2, "≤ 1")
    yield Figure(f"{count:,} parked jobs: memory after {window} s", "MB", after, "before", before, FLAT)


async def _is_parked(http, job_id):
    job = (await http.get(f"/v1/jobs/{job_id}")).json()
    threads = (await http.post("/threads/search", json={"status": "interrupted"})).json()
    return job["requests"] and job["timeline"][-1]["note"] == "for tasks" and len(threads) == 2


async def _model_calls(contender):
    return (await contender.client.runs.wait(None, "counter", input={"number": 0}))["number"]


async def stored(options):
    """Listing and getting jobs with 100,000 stored, against 1,000."""
    few, lots = options.size(1000) + 50, options.size(100_000) + 50
    with towpath(JOBS) as small, towpath(JOBS) as large:
        unread = [iter(await _fill(large, lots)), iter(await _fill(small, few))]
        full, light = large.http, small.http
        listing = await in_turns(partial(_list_ms, full), partial(_list_ms, light))
        getting = await in_turns(
            *(partial(_get_ms, *pair, few // 5) for pair in zip((full, light), unread, strict=True))
        )
    for name, (mine, base) in (("Listing 50", listing), ("Getting one", getting)):
        yield Figure(f"{name} of {lots - 50:,} jobs", "ms", mine, f"of {few - 50:,}", base, "≤ 2")


async def _fill(contender, count):
    http = contender.http
    job = await planned_job(http, 3)
    contender.host.terminate()
    ids = copy_job(contender.host.data_dir, job["id"], count - 1, whole=False)
    contender.host.start()
    return ids


async def _list_ms(http):
    async def page(number):
        found = (await http.get("/v1/jobs", params={"status": "succeeded"} if number % 2 else {})).json()["items"]
        expect(len({job["id"] for job in found}), 50, "A page of jobs")

    return 1000 * await seconds_of(each(20, page, 1)) / 20


async def _get_ms(http, unread, count):
    """Each job is read once, so no cache of the API's holds it."""

    async def get(_):
        job = (await http.get(f"/v1/jobs/{(job_id := next(unread))}")).json()
        expect((job["id"], len(job["tasks"]), job["status"]), (job_id, 3, "succeeded"), "A stored job")

    return 1000 * await seconds_of(each(count, get, 1)) / count
