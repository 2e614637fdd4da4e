"""Faults of the server, as a job sees them."""

import contextlib
from pathlib import Path

import httpx
import pytest

from tests.support.jobs import eventually, platform
from tests.support.model import scripted_model

pytestmark = pytest.mark.embedded  # tests/server/runs/test_crashes.py has the five deaths on a cluster


@pytest.fixture(scope="module")
def jobs():
    with scripted_model() as model, platform(model) as made:
        yield made


def test_a_task_that_ends_its_process_fails_after_five_deaths_and_the_job_beside_it_loses_nothing(jobs):
    beside = jobs.plan(f"wait {(slow := jobs.step())}\nsay through", limits={"task_retries": 0})
    slow.begun()
    job = jobs.plan(f"wait {(ready := jobs.step())}\ndie {(deaths := jobs.step())}", limits={"task_retries": 3})
    ready.begun()
    ready.open()

    def failed():
        if not jobs.host.alive:
            jobs.host.start(wait=False)
        with contextlib.suppress(httpx.TransportError):
            return jobs.get(job)["tasks"][0]["status"] == "failed"

    eventually(failed, 300)
    (task,) = jobs.get(job)["tasks"]
    assert (deaths.times, task["attempts"], len(jobs.runs(task))) == (5, 1, 1)
    assert "process died 5 times" in task["error"]
    slow.open()
    beside = jobs.finished(beside)
    assert (beside["result"]["text"], len(jobs.runs(beside["tasks"][0]))) == ("through", 1)


def test_on_a_full_disk_deleting_a_job_works_and_makes_room_for_another(jobs):
    host, mount = jobs.host, 'mount -t tmpfs -o size=96m disk "$0" && exec "$@"'
    host.command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(host.data_dir), *host.command]
    host.restart()
    filler = Path(f"/proc/{host.pid}/root{host.data_dir}/filler")

    def put(size):
        return jobs.http.put("/store/items", json={"namespace": ["a"], "key": str(size), "value": {"": "x" * size}})

    large = jobs.finished(jobs.plan("big 1000000"))
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(96 * 2**20))
    refused = next(answer for size in range(500_000, 500_040) if (answer := put(size)).is_error)
    assert (refused.status_code, "free space" in refused.text) == (503, True)

    answer = jobs.http.delete(jobs.path(large))
    assert answer.is_success, answer.text + host.log[-2000:]
    assert jobs.http.get(jobs.path(large)).status_code == 404
    assert jobs.finished(jobs.plan("say again"))["result"]["text"] == "again"
    assert put(20_000_000).status_code == 503

    filler.unlink()
    assert put(20_000_000).is_success
    assert filler.with_name("towpath.reserve").exists()
