"""The finder on 200 MB of text, in one process with LangGraph's in-memory store."""

import asyncio
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from io import BytesIO

from bench.figures import Figure, expect
from bench.files import FILE_BYTES, WORDS, content
from tests.support.stored_job import StoredJob
from towpath_graphs.finder.graph import create_finder
from towpath_store.files.job_files import Upload

RELEASE = "979c6ec"
TASKS = 8


async def finder(options):
    """The finder over 200 MB against the release's, and a second question in another job against the first."""
    count = options.size(5000)
    uploads = [Upload(f"{number % 50}/{number}.md", partial(content, number)) for number in range(count)]
    first = await StoredJob().open({})
    seconds = [await _ask(first, uploads, WORDS[:4])]
    second = await StoredJob(first.store).open({})
    seconds.append(await _ask(second, uploads, WORDS[4:8]))
    size = f"{count * FILE_BYTES / 10**6:g} MB"
    released = await asyncio.to_thread(_released_seconds, count)
    yield Figure(f"Finder over {size}, index included", "s", seconds[0], "the release", released, "≤ 0.2")
    yield Figure("A second question", "s", seconds[1], "the first", seconds[0], "≤ 0.1")


async def _ask(job, uploads, words):
    await job.files.store_inputs(uploads)
    graph, question = create_finder().copy({"store": job.store}), {"messages": [("user", " ".join(words))]}
    configs = [await job.task(f"t{n}", [upload.path for upload in uploads[n::TASKS]]) for n in range(TASKS)]
    start = time.perf_counter()
    states = await asyncio.gather(*(graph.ainvoke(question, config) for config in configs))
    seconds = time.perf_counter() - start
    quotes = [passage["quote"] for state in states for passage in state["passages"]]
    expect({any(word[:5] in quote for word in words) for quote in quotes}, {True}, "Passages with a word asked for")
    return seconds


def _released_seconds(count):
    """The release's own measure of the same files, question and tasks, from git's history."""
    archive = subprocess.run(["git", "archive", "--format=zip", RELEASE], capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(BytesIO(archive)) as files:
        files.extractall(folder)
        command = [sys.executable, "-m", "bench.files", str(count)]
        environment = {"PYTHONPATH": "client:graphs:api:server:cli"}
        report = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True, text=True).stdout
    return float(report.partition("finder, 8 tasks:")[2].split()[0])
