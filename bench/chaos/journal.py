"""Audits the journal, in which each step writes a line as it begins."""

from collections import Counter, defaultdict
from typing import NamedTuple

from bench.chaos.shape import STEPS


class Begun(NamedTuple):
    thread_id: str
    run_id: str
    attempt: int
    step: int


def audit_journal(journal, tasks, report):
    lines = defaultdict(list)
    for description, thread_id, run_id, attempt, step in map(str.split, journal):
        lines[description].append(Begun(thread_id, run_id, int(attempt), int(step)))
    for worker, description in tasks:
        begun = lines[description]
        in_order = _by_attempt(begun)
        if findings := +_findings(in_order, STEPS[worker]):
            report.broken.update(findings)
            print(f"{description}  {', '.join(findings)}", *begun, sep="\n  ")
        report.steps_cut_short += len(begun) - len({each.step for each in begun})
        report.steps_begun_late += in_order != begun


def _by_attempt(begun):
    """A runner that was paused just after a checkpoint begins its next step on waking, however late that is.

    That step was in flight. Had the runner gone on to one more, this order would show it as a step repeated.
    """
    runs = list(dict.fromkeys(each.run_id for each in begun))
    return sorted(begun, key=lambda each: (runs.index(each.run_id), each.attempt))


def _findings(begun, count):
    """A step is checkpointed before the next begins, so a task's steps may repeat in place but never go back."""
    if not (steps := [each.step for each in begun]):
        return Counter({"missing task": 1})
    return Counter(
        {
            "duplicate task": len({each.thread_id for each in begun}) - 1,
            "checkpointed step repeated": sum(step < max(steps[: n + 1]) for n, step in enumerate(steps)),
            "step skipped or added": len(set(steps) ^ set(range(count))),
        }
    )
