"""What a large job and a poll cost our server, through HTTP and with keys. Linux only. Run: python -m bench.uploads"""

import json
import sys
import time
from pathlib import Path

from bench.files import FILE_BYTES, content
from tests.support.jobs import platform
from tests.support.model import scripted_model

KEY = "a-key-for-this-run"
SPEC = {"prompt": "Go.", "tasks": [{"worker": "puppet", "description": "say done"}], "synthesize": False}
POLLS, ROUNDS = 500, 4


def cpu_seconds(host):
    return (
        sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{host.pid}/task").iterdir()) / 1e9
    )


def megabytes(host, field):
    return int(Path(f"/proc/{host.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1000


def form(count, descriptors, host):
    yield f'--b\r\nContent-Disposition: form-data; name="spec"\r\n\r\n{json.dumps(SPEC)}'.encode()
    for number in range(count):
        yield f'\r\n--b\r\nContent-Disposition: form-data; name="files"; filename="{number}.md"\r\n\r\n'.encode()
        yield content(number).getvalue()
    descriptors.append(len(list(Path(f"/proc/{host.pid}/fd").iterdir())))
    yield b"\r\n--b--\r\n"


def upload(jobs, count):
    host, descriptors = jobs.host, []
    began, cpu, held = time.monotonic(), cpu_seconds(host), megabytes(host, "VmRSS")
    headers = {"content-type": "multipart/form-data; boundary=b"}
    job = jobs.http.post("/v1/jobs", content=form(count, descriptors, host), headers=headers, timeout=900)
    jobs.finished(job.raise_for_status().json())
    print(
        f"{count} files, {count * FILE_BYTES // 10**6} MB: {time.monotonic() - began:.1f} s, "
        f"server CPU {cpu_seconds(host) - cpu:.1f} s, peak memory +{megabytes(host, 'VmHWM') - held:.0f} MB, "
        f"{descriptors[0]} descriptors",
        flush=True,
    )


def poll(jobs, job):
    known = {"If-None-Match": jobs.http.get(jobs.path(job)).headers["etag"]}
    spent = {"/ok": 0, jobs.path(job): 0}
    for path in list(spent) * ROUNDS:
        before = cpu_seconds(jobs.host)
        for _ in range(POLLS):
            jobs.http.get(path, headers=known)
        spent[path] += (cpu_seconds(jobs.host) - before) / POLLS / ROUNDS * 1e6
    ok, unchanged = spent.values()
    print(f"server CPU: /ok {ok:.0f} us, an unchanged job {unchanged:.0f} us, ratio {unchanged / ok:.2f}", flush=True)


if __name__ == "__main__":
    env, signed = {"TOWPATH_API_KEYS": f"owner:{KEY}"}, {"Authorization": f"Bearer {KEY}"}
    with scripted_model() as model, platform(model, env=env, headers=signed) as jobs:
        poll(jobs, jobs.finished(jobs.plan("say warm", inputs={"a.md": "Warm."})))
        for size in sys.argv[1:] or (500, 5000):
            upload(jobs, int(size))
