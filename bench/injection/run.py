"""Lists the cases and tries them, many at a time on the same servers."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench.injection.kinds import KINDS
from bench.injection.servers import Servers
from bench.injection.trial import Case, Trial

FAULTS = ("error", "lost-ack", "cancel", "crash", "takeover")
SHARED = {"crash": Servers.crash, "takeover": Servers.take_over}
"""These befall a whole process. A batch of jobs stands still, each at its own write, and one fault strikes them all."""
BATCH = 48
"""A held write takes up one of the reconciler's 64 passes, and the jobs that are still on their way need some."""
LANES = 12
PATIENCE = 120
"""Longer than the reconciler's slowest sweep."""


@dataclass
class Report:
    struck: Counter = field(default_factory=Counter)
    """Cases whose fault struck, by fault."""
    unreached: list = field(default_factory=list)
    """Cases whose job did without that write, twice."""
    broken: list = field(default_factory=list)
    """The trials with findings."""


def list_cases(servers, kinds=KINDS, faults=FAULTS):
    """Each fault at each write that the kind's job makes with no fault. Of two such jobs, the longer counts."""
    cases = []
    for kind in kinds:
        logs = []
        for _ in range(2):
            (trial := Trial(servers, Case(kind, "none", ""), PATIENCE)).follow()
            assert not trial.findings, f"A job of the kind {kind} is broken with no fault: {trial.findings}"
            logs.append(trial.folder.logged())
        cases += [Case(kind, fault, names[0]) for fault in faults for _, names in max(logs, key=len)]
    return cases


def sample(cases, count, seed):
    """About as many of each fault. A case's chance depends on its name alone, and not on which others are listed."""
    ranked = sorted(cases, key=lambda case: random.Random(f"{seed}:{case}").random())
    faults = dict.fromkeys(case.fault for case in cases)
    return [case for fault in faults for case in [c for c in ranked if c.fault == fault][: -(-count // len(faults))]]


def run(servers, cases, *, patience=PATIENCE, on_trial=lambda trial: None):
    report = Report()
    for fault in FAULTS:
        left = [case for case in cases if case.fault == fault]
        for _ in range(2):
            trials, left = (_in_batches if fault in SHARED else _in_lanes)(servers, left, patience), []
            for trial in trials:
                on_trial(trial)
                report.struck[fault] += trial.reached
                if trial.findings:
                    report.broken.append(trial)
                elif not trial.reached:
                    left.append(trial.case)
        report.unreached += left
    return report


def _in_lanes(servers, cases, patience):
    def one(case):
        trial = Trial(servers, case, patience)
        following = users.submit(trial.follow)
        if trial.wait_for_write() and case.fault == "cancel":
            trial.cancel_and_retry()
        trial.release()
        following.result()
        return trial

    with ThreadPoolExecutor(LANES) as users, ThreadPoolExecutor(LANES) as lanes:
        yield from lanes.map(one, cases)


def _in_batches(servers, cases, patience):
    for start in range(0, len(cases), BATCH):
        trials = [Trial(servers, case, patience) for case in cases[start : start + BATCH]]
        with ThreadPoolExecutor(BATCH) as users:
            try:
                for number, trial in enumerate(trials):
                    if number >= LANES:  # a crowd would change which writes a job makes
                        trials[number - LANES].wait_for_write()
                    users.submit(trial.follow)
                SHARED[cases[0].fault](servers, [trial for trial in trials if trial.wait_for_write()])
            finally:
                for trial in trials:  # which also starts each one's patience afresh
                    trial.release()
        yield from trials
