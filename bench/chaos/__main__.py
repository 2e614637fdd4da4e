"""python -m bench.chaos [embedded | cluster] [--jobs 500] [--faults 50] [--seed 0]"""

import argparse
import sys

from bench.chaos.cluster import cluster
from bench.chaos.embedded import embedded
from bench.chaos.run import run
from tests.support import forking, hosts

TARGETS = {"embedded": embedded, "cluster": cluster}
ALWAYS_SHOWN = (
    "lost",
    "hung",
    "failed",
    "wrong result",
    "duplicate task",
    "missing task",
    "checkpointed step repeated",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.chaos")
    parser.add_argument("target", nargs="?", choices=TARGETS, default="embedded")
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    hosts.fork = forking.Forked
    report = run(TARGETS[options.target], jobs=options.jobs, faults=options.faults, seed=options.seed)
    print(f"{report.jobs} jobs through {dict(report.faults)} in {report.seconds:.0f} s")
    print(f"steps in flight at a fault, which ran again: {report.steps_cut_short}")
    print(f"tasks with a step that a paused runner began late: {report.steps_begun_late}")
    print(f"model calls that met an outage: {report.calls_refused}")
    print(f"retries of tasks: {report.retries}")
    for kind in dict.fromkeys([*ALWAYS_SHOWN, *report.broken]):
        print(f"{kind}: {report.broken[kind]}")
    sys.exit(bool(report.broken))


if __name__ == "__main__":
    main()
