"""What a map costs the embedded server, in the packaged project, with the model behind a real endpoint."""

import asyncio
import csv
import io
import json
import statistics
import time
from dataclasses import dataclass

from openai import AsyncOpenAI

from bench.contenders import towpath
from bench.copies import stored_bytes
from bench.docetl import docetl_map
from bench.figures import Figure, expect
from bench.labels import MODEL, PROMPT, SCHEMA, label_of, provider, tickets
from towpath.models.job import FINAL
from towpath_cli.local_server.settings import PACKAGED_CONFIG

AT_ONCE = 16
PAGES = 40
WARM_UP = range(900_000, 900_020)
"""Every contender does these first, so that no figure holds the time of imports."""


@dataclass(frozen=True)
class Cost:
    job_id: str
    seconds: float
    cpu_seconds: float
    stored_megabytes: float
    peak_megabytes: float


async def _map(ours, numbers, at_once=AT_ONCE):
    """From the submission to the receipt. The memory of all processes is read twice a second."""
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text"), *(row.values() for row in tickets(numbers))])
    spec = {"prompt": PROMPT, "map": {"rows": "t.csv", "schema": SCHEMA}, "limits": {"max_parallel": at_once}}
    http, peak = ours.http, 0
    stored, cpu, began = stored_bytes(ours.host.data_dir), ours.cpu_seconds(), time.perf_counter()
    sent = await http.post("/v1/jobs", data={"spec": json.dumps(spec)}, files={"files": ("t.csv", text.getvalue())})
    job = sent.raise_for_status().json()
    while job["status"] not in FINAL:
        job = (await http.get(f"/v1/jobs/{job['id']}", params={"wait": 0.5, "tasks": "none"})).json()
        peak = max(peak, ours.megabytes())
    seconds, cpu = time.perf_counter() - began, ours.cpu_seconds() - cpu
    expect((job["status"], job["error"]), ("succeeded", None), "A map")
    table = (await http.get(f"/v1/jobs/{job['id']}/files/outputs/table.csv")).text
    expect([row["label"] for row in csv.DictReader(io.StringIO(table))], list(map(label_of, numbers)), "The labels")
    return Cost(job["id"], seconds, cpu, (stored_bytes(ours.host.data_dir) - stored) / 10**6, peak)


async def _page_milliseconds(ours, job_id, count):
    """The server's CPU for the job's page, as a mean over places all through the table."""
    places, began = range(1, count, -(-count // PAGES)), ours.cpu_seconds()
    for place in places:
        page = await ours.http.get(f"/jobs/{job_id}", params={"at": place})
        expect(f'id="row-{place - 1}"' in page.text, True, "A page of the table")
    return 1000 * (ours.cpu_seconds() - began) / len(places)


async def _bare_cpu_seconds(url, numbers):
    """OpenAI's own client, which checks and stores nothing. The model's threads are not counted."""
    bound = {"type": "json_schema", "json_schema": {"name": "row", "schema": SCHEMA}}
    slots = asyncio.Semaphore(AT_ONCE)

    async def label(client, ticket):
        async with slots:
            messages = [{"role": "user", "content": PROMPT.format(**ticket)}]
            reply = await client.chat.completions.create(model=MODEL, messages=messages, response_format=bound)
        return json.loads(reply.choices[0].message.content)["label"]

    async with AsyncOpenAI(base_url=url, api_key="none") as client:
        await asyncio.gather(*(label(client, ticket) for ticket in tickets(WARM_UP)))
        began = time.thread_time()
        labels = await asyncio.gather(*(label(client, ticket) for ticket in tickets(numbers)))
        seconds = time.thread_time() - began
    expect(labels, list(map(label_of, numbers)), "The bare client's labels")
    return seconds


async def table(options):
    """A map of 1,000 rows against DocETL and a bare client: CPU and the size of a request."""
    numbers = range(count := options.size(1_000))
    with provider() as model:
        with towpath(PACKAGED_CONFIG, env=model.env) as ours:
            await _map(ours, WARM_UP)
            mine = (await _map(ours, numbers)).cpu_seconds
        our_size = statistics.mean(model.sizes[-count:])
        labels, theirs = docetl_map(options.docetl, model.url, tickets(WARM_UP), tickets(numbers), AT_ONCE)
        expect(labels, list(map(label_of, numbers)), "DocETL's labels")
        their_size = statistics.mean(model.sizes[-count:])
        bare = await _bare_cpu_seconds(model.url, numbers)
        expect(len(model.sizes), 3 * (len(WARM_UP) + count), "The number of calls")
    mine, theirs, bare = (1000 * seconds / count for seconds in (mine, theirs, bare))
    yield Figure(f"A map of {count:,} rows: CPU a row", "ms", mine, "DocETL", theirs, "≤ 0.4")
    yield Figure("The same", "ms", mine, "OpenAI's bare client", bare)
    yield Figure("The size of a row's request", "characters", our_size, "DocETL", their_size, "≤ 1")


async def rows(options):
    """A map of 100,000 rows against one of 10,000: CPU, storage, memory and its page."""
    few, costs, pages = options.size(10_000), [], []
    for count in (few, 10 * few):
        with provider() as model, towpath(PACKAGED_CONFIG, env=model.env) as ours:
            await _map(ours, WARM_UP)
            costs.append(await _map(ours, range(count)))
            pages.append(await _page_milliseconds(ours, costs[-1].job_id, count))
    (small, large), name, other = costs, f"A map of {10 * few:,} rows", f"{few:,} rows"
    yield Figure(f"{name}: CPU", "s", large.cpu_seconds, other, small.cpu_seconds, "≤ 11")
    yield Figure(f"{name}: stored", "MB", large.stored_megabytes, other, small.stored_megabytes, "≤ 11")
    yield Figure(f"{name}: peak memory", "MB", large.peak_megabytes, "the target", 500, "< 1")
    yield Figure(f"{name}: CPU for its page", "ms", pages[1], other, pages[0])


async def rate(options):
    """Rows a second with a model that takes 1 s, at max_parallel 100, against the 100 that this allows."""
    count, at_once = options.size(6_000), 100
    with provider(seconds=1) as model, towpath(PACKAGED_CONFIG, env=model.env) as ours:
        await _map(ours, WARM_UP, at_once)
        seconds = (await _map(ours, range(count), at_once)).seconds
    measure = f"A map of {count:,} rows, {at_once} at once, with a model that takes 1 s"
    yield Figure(measure, "rows/s", count / seconds, "what that allows", at_once, "≥ 0.9")
