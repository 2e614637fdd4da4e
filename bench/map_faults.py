"""A map rides out kills and a provider's outage: `python -m bench.map_faults [--rows 20000] [--kills 10]`.

It exits with 1 unless every row is right and there once, and only calls that were in flight at a kill were repeated.
"""

import argparse
import random
import re
import sys
import threading
import time
from collections import Counter

from tests.support.jobs import platform
from tests.support.maps import LABEL, csv_rows, label_of, reply, tickets
from tests.support.model import refuse, say, scripted_model

MAX_PARALLEL = 32
PATIENCE = 1_800


class Provider:
    """Counts the answers that it gives for each row."""

    def __init__(self):
        self.answers, self.refused, self.down = Counter(), 0, False
        self._lock = threading.Lock()

    def answer(self, body):
        found = re.search(r"Ticket (\d+)", str(body["messages"]))
        with self._lock:
            if self.down:
                self.refused += 1
                return refuse(503, "The service is not available.")
            self.answers.update([int(found[1])] if found else [])
        return reply(label=label_of(int(found[1]))) if found else say("OK")

    def wait_for(self, rows):
        deadline = time.monotonic() + PATIENCE
        while len(self.answers) < rows:
            assert time.monotonic() < deadline, f"It has stopped at {len(self.answers)} rows."
            time.sleep(0.01)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--outage", type=float, default=30, help="seconds")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    numbers, provider, chance = range(1, options.rows + 1), Provider(), random.Random(options.seed)
    faults = ["kill"] * options.kills
    faults.insert(options.kills // 2, "outage")
    with scripted_model() as model, platform(model) as jobs:
        model.answer = provider.answer
        job = jobs.submit(
            "Label this: {text}",
            inputs={"tickets.csv": tickets(numbers)},
            map={"rows": "tickets.csv", "schema": LABEL},
            limits={"max_parallel": MAX_PARALLEL},
        )
        for number, fault in enumerate(faults):
            provider.wait_for((number + chance.uniform(0.5, 1)) * options.rows / (len(faults) + 1))
            if fault == "kill":
                print(f"kill -9 at {len(provider.answers):,} rows", flush=True)
                jobs.host.kill()
                jobs.host.start()
            else:
                provider.down = True
                time.sleep(options.outage)
                print(f"In the outage: {jobs.get(job, '?tasks=none')['activity']}", flush=True)
                provider.down = False
        provider.wait_for(options.rows)
        done, table = jobs.until(job, lambda now: now["finished_at"], PATIENCE), csv_rows(jobs, job)
    right = [(row["id"], row["label"], row["error"]) for row in table] == [
        (f"{n:05}", label_of(n), "") for n in numbers
    ]
    repeated, allowed = provider.answers.total() - options.rows, options.kills * MAX_PARALLEL
    print(f"{done['status']}: {done['rows']}. Every row right and once: {right}.")
    print(f"Calls repeated: {repeated}, of at most {allowed} in flight. Refused in the outage: {provider.refused}.")
    sys.exit(0 if right and repeated <= allowed and done["rows"]["done"] == options.rows else 1)


if __name__ == "__main__":
    main()
