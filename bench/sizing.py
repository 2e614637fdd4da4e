"""python -m bench.sizing [--jobs 100] [--parked 1000]: what jobs cost on a cluster, for each kind of process."""

import argparse
import asyncio
import statistics
import time

import psycopg

from bench.contenders import JOBS, Contender, Processes
from bench.driving import each, seconds_of, until
from bench.figures import expect
from bench.rows.jobs import planned_job, submit
from tests.support.cluster import cluster
from tests.support.services import services

IDLE_SECONDS = 30


class Meter:
    def __init__(self, members):
        kinds = {"API": members.apis, "runners": members.runners}
        kinds |= {"Postgres": [members.postgres.process], "Redis": [members.redis.process]}
        self._kinds = {name: Processes(name, each) for name, each in kinds.items()}
        self._url = members.env["TOWPATH_DATABASE_URL"]
        self.http = Contender("API", members.apis).http

    async def cpu(self, title, work, per):
        """Print the CPU seconds that `work` takes, divided by `per`."""
        before = {name: kind.cpu_seconds() for name, kind in self._kinds.items()}
        await work
        spent = (f"{name} {(kind.cpu_seconds() - before[name]) / per:.1f}" for name, kind in self._kinds.items())
        print(f"{title}: {', '.join(spent)}", flush=True)

    def memory(self, title):
        print(f"{title}: {', '.join(f'{name} {self._kinds[name].megabytes():.0f}' for name in ('API', 'runners'))}")

    def ask(self, sql):
        with psycopg.connect(self._url) as connection:
            return connection.execute(sql).fetchone()[0]

    def kilobytes(self):
        return self.ask("SELECT pg_database_size(current_database())") / 1000


async def working_jobs(meter, count):
    async def job(_):
        await planned_job(meter.http, 5, "worker", lambda number: str(number + 3))

    await each(8, job, 4)
    before = meter.kilobytes()
    await meter.cpu("CPU ms for a job of five five-turn tasks", each(count, job, 4), count / 1000)
    print(f"Stored for such a job: {(meter.kilobytes() - before) / count:.0f} kB")


async def parked_jobs(meter, count):
    async def park(number):
        job_id = await submit(meter.http, prompt=f"asker park{number}")
        job = (await meter.http.get(f"/v1/jobs/{job_id}", params={"wait": 300})).json()
        expect(job["status"], "needs_input", "A parked job")

    await meter.cpu("Percent of a core, idle", asyncio.sleep(IDLE_SECONDS), IDLE_SECONDS / 100)
    meter.memory("MB, idle")
    await each(count, park, 4)
    await asyncio.sleep(IDLE_SECONDS)
    await meter.cpu(f"Percent of a core, {count} jobs parked", asyncio.sleep(IDLE_SECONDS), IDLE_SECONDS / 100)
    meter.memory(f"MB, {count} jobs parked")


async def without_redis(meter, members):
    """A small job from submission to result, beside the parked ones."""

    async def seconds():
        return statistics.median([await seconds_of(planned_job(meter.http, 1)) for _ in range(5)])

    with_redis = await seconds()
    with members.redis.down():
        await asyncio.sleep(IDLE_SECONDS)
        print(f"Seconds for a job of one task: {with_redis:.1f}, and {await seconds():.1f} while Redis is down")


async def takeover(meter, members, parked):
    """Kill a runner that holds runs. The API then looks at every live job, and this lasts until it is quiet."""
    recovered = "SELECT count(*) FROM runs WHERE attempts > 1 AND status <> 'pending'"
    await each(20, lambda number: submit(meter.http, prompt=f"napper nap{number}"))
    await until(lambda: asyncio.to_thread(meter.ask, "SELECT count(*) > 10 FROM runs WHERE token > ''"), "runs")
    members.runners.pop().kill()
    began = time.monotonic()

    async def recover():
        await until(lambda: asyncio.to_thread(meter.ask, recovered), "a takeover")
        print(f"From kill -9 of a runner until its runs go on: {time.monotonic() - began:.1f} s")
        api = Processes("API", members.apis)
        while await asyncio.to_thread(api.percent_of_a_core, 2) > 15:
            pass

    await meter.cpu("CPU ms for each live job, after a process has died", recover(), parked / 1000)


async def main(options):
    with services(durable=True) as both, cluster(both, JOBS, {}) as members:
        print("Two API replicas and two runners. Each figure is the sum for its kind of process.")
        meter = Meter(members)
        await working_jobs(meter, options.jobs)
        await parked_jobs(meter, options.parked)
        await takeover(meter, members, options.parked)
        await without_redis(meter, members)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.sizing")
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--parked", type=int, default=1000)
    asyncio.run(main(parser.parse_args()))
