"""What a large job costs our server, through HTTP. Each size gets a new server. Run: python -m bench.uploads"""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from bench.files import FILE_BYTES, content
from tests.support.jobs import platform
from tests.support.model import scripted_model

SPEC = {"prompt": "Go.", "tasks": [{"worker": "stub", "description": "say done"}], "synthesize": False}


def megabytes(host, field):
    """Linux only."""
    return int(Path(f"/proc/{host.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1000


def form(count):
    yield f'--b\r\nContent-Disposition: form-data; name="spec"\r\n\r\n{json.dumps(SPEC)}'.encode()
    for number in range(count):
        yield f'\r\n--b\r\nContent-Disposition: form-data; name="files"; filename="{number}.md"\r\n\r\n'.encode()
        yield content(number).getvalue()
    yield b"\r\n--b--\r\n"


def measure(jobs, count):
    @contextmanager
    def step(name):
        began, cpu = time.monotonic(), sum(server.cpu_times()[:2])
        yield
        print(
            f"  {name}: {time.monotonic() - began:.2f} s, server CPU {sum(server.cpu_times()[:2]) - cpu:.2f} s, "
            f"peak memory so far +{megabytes(jobs.host, 'VmHWM') - idle:.0f} MB",
            flush=True,
        )

    warm = jobs.finished(jobs.plan("say warm", inputs={"a.md": "Warm."}))
    jobs.http.get(f"/jobs/{warm['id']}")
    server, idle = psutil.Process(jobs.host.pid), megabytes(jobs.host, "VmRSS")
    print(f"{count} files, {count * FILE_BYTES // 10**6} MB")
    with step("upload and run"):
        headers = {"content-type": "multipart/form-data; boundary=b"}
        accepted = jobs.http.post("/v1/jobs", content=form(count), headers=headers, timeout=900).raise_for_status()
        job = jobs.finished(accepted.json())
    with step("page"):
        jobs.http.get(f"/jobs/{job['id']}").raise_for_status()
    with step("zip"), jobs.http.stream("GET", f"/jobs/{job['id']}/files.zip") as archive:
        assert sum(map(len, archive.iter_bytes())) > count * 1000
    with step("delete"):
        jobs.http.delete(jobs.path(job), timeout=900).raise_for_status()


if __name__ == "__main__":
    with scripted_model() as model:
        for size in sys.argv[1:] or (500, 2500, 5000):
            with platform(model) as jobs:
                measure(jobs, int(size))
