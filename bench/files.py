"""The time of agents' work on a job's files at two sizes. Run: python -m bench.files"""

import asyncio
import io
import random
import sys
import time
from functools import partial

from tests.support.stored_job import StoredJob
from towpath_graphs.files.job_backend import RunBackend
from towpath_graphs.runtime.context import RunContext
from towpath_store.files.job_files import Upload
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunReport

FILE_BYTES = 40_000
CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("abcdefghijklmnop", k=7)) for _ in range(20_000)]
PARAGRAPHS = [" ".join(CHANCE.choices(WORDS, k=50))[:398] + "\n\n" for _ in range(2000)]


def content(number):
    return io.BytesIO("".join(random.Random(number).choices(PARAGRAPHS, k=FILE_BYTES // 400)).encode())


async def timed(name, work):
    start = time.perf_counter()
    await work
    print(f"  {name}: {time.perf_counter() - start:.2f} s", flush=True)


async def measure(count):
    print(f"{count} files, {count * FILE_BYTES // 10**6} MB")
    job = await StoredJob().open({})
    uploads = [Upload(f"{number % 50}/{number}.md", partial(content, number)) for number in range(count)]
    await job.files.store_inputs(uploads)
    head = await job.kv.get(job.job_key.part("job"), "head")
    backend = RunBackend(
        RunContext(job.kv, job.job_key, TaskRecord.model_validate(head["supervisor"]), "", RunReport())
    )
    await timed("ls", backend.als("/inputs"))
    await timed("glob", backend.aglob("**/7*.md"))
    await timed("grep", backend.agrep("not in any file"))
    await timed("erase", job.files.erase())


if __name__ == "__main__":
    for size in sys.argv[1:] or (500, 5000):
        asyncio.run(measure(int(size)))
