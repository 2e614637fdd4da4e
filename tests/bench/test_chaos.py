import functools

import pytest

from bench.chaos.cluster import cluster
from bench.chaos.embedded import embedded
from bench.chaos.journal import audit_journal
from bench.chaos.run import Report, run


def test_a_small_chaos_run_loses_and_doubles_nothing():
    report = run(embedded, jobs=16, faults=4)
    assert report.broken == {}
    assert len(report.faults) == 3
    assert report.steps_cut_short > 0
    assert report.calls_refused > 0


@pytest.mark.services
def test_so_does_one_on_a_cluster_with_each_kind_of_fault():
    report = run(functools.partial(cluster, lease=3), jobs=16, faults=8)
    assert report.broken == {}
    assert len(report.faults) == 8


@pytest.mark.parametrize(
    ("steps", "broken", "late"),
    [
        ("a1:0 a1:1 a1:2", {}, 0),
        ("a1:0 a1:1 a2:1 a3:1 a3:2", {}, 0),
        ("a1:0 a2:1 a2:2 a1:1", {}, 1),
        ("a1:0 a2:1 a2:2 a1:1 a1:2", {"checkpointed step repeated": 1}, 1),
        ("a1:0 a1:1 a2:0 a2:1 a2:2", {"checkpointed step repeated": 1}, 0),
        ("a1:0 b1:0 b1:1 b1:2", {"duplicate task": 1}, 0),
        ("a1:0 a1:2", {"step skipped or added": 1}, 0),
        ("", {"missing task": 1}, 0),
    ],
)
def test_the_journal_shows_a_task_that_is_missing_or_doubled_and_allows_a_step_that_was_cut_short(steps, broken, late):
    """Each word is a thread, an attempt and a step."""
    report = Report(jobs=1)
    lines = [f"job/task0 {thread} run-{thread} {attempt} {step}" for thread, attempt, _, step in steps.split()]
    audit_journal(lines, [("stepper", "job/task0")], report)
    assert (+report.broken, report.steps_begun_late) == (broken, late)
