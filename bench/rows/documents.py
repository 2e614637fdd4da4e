"""What documents cost the embedded server."""

import itertools
import json
import random
import statistics
import time

import pypdfium2

from bench.contenders import JOBS, towpath
from bench.driving import ROUNDS, in_turns
from bench.figures import Figure, expect
from bench.rows.jobs import finished
from tests.store.reading.samples import drawn, pdf

SPEC = {"prompt": "Go.", "tasks": [{"worker": "echo", "description": "1"}], "synthesize": False}
PAGES, LINES = 6, 50
CLAUSE = (
    "the tenant shall give to the landlord written notice of not less than ninety days before this agreement "
    "ends, and any party may disclose confidential information only as required by law or with prior consent."
)
_seeds = itertools.count()


def _lines(count):
    """No two calls give the same lines, since a content is stored and read only once."""
    chance = random.Random(next(_seeds))
    return [" ".join(chance.choices(CLAUSE.split(), k=15)) for _ in range(count)]


def _contract():
    pages = (enumerate(_lines(LINES)) for _ in range(PAGES))
    return pdf(*("".join(drawn(50, 740 - 13 * at, line) for at, line in page) for page in pages))


def _text(size):
    return "\n".join(_lines(size // 40)).encode()[:size]


async def _submit(http, contents, suffix):
    files = [("files", (f"{number}{suffix}", content)) for number, content in enumerate(contents)]
    request = http.build_request("POST", "/v1/jobs", data={"spec": json.dumps(SPEC)}, files=files)
    request.read()
    began = time.perf_counter()
    response = await http.send(request)
    return response.raise_for_status().json()["id"], time.perf_counter() - began


def _bare_cpu_seconds(contents):
    began = time.process_time()
    for content in contents:
        with pypdfium2.PdfDocument(content) as document:
            for page in document:
                page.get_textpage().get_text_range()
    return time.process_time() - began


async def reading(options):
    """Reading 100 PDFs against bare pypdfium2, and accepting them against text files."""
    count = options.size(100)
    contracts = [_contract() for _ in range(count)]
    with towpath(JOBS) as ours:
        http = ours.http
        await finished(http, (await _submit(http, [_text(100)], ".txt"))[0])  # no reader process starts for this
        job_id, _ = await _submit(http, contracts, ".pdf")
        before = ours.cpu_seconds()
        job = await finished(http, job_id)
        mine = ours.cpu_seconds() - before
        bare = statistics.median(_bare_cpu_seconds(contracts) for _ in range(ROUNDS))
        files = (await http.get(f"/v1/jobs/{job_id}/files")).json()["items"]
        pages = [file["pages"] for file in files if file["path"].startswith("inputs/")]
        expect((job["warnings"], pages), ([], [PAGES] * count), "The reading")

        async def accepted(make, suffix):
            job_id, seconds = await _submit(http, [make() for _ in range(count)], suffix)
            await finished(http, job_id)
            return seconds

        size = len(contracts[0])
        times = await in_turns(lambda: accepted(_contract, ".pdf"), lambda: accepted(lambda: _text(size), ".txt"))
    yield Figure(
        f"Reading {count} PDFs of {PAGES} pages: CPU of all processes", "s", mine, "bare pypdfium2", bare, "≤ 4"
    )
    yield Figure(f"Time to the 202 for {count} PDFs", "s", times[0], "text files of that size", times[1], "≤ 2")
