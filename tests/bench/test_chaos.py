import functools

import pytest

from bench.chaos.cluster import cluster
from bench.chaos.embedded import embedded
from bench.chaos.run import Report, audit_journal, run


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
    ("steps", "broken"),
    [
        ("a0 a1 a2", {}),
        ("a0 a1 a1 a1 a2", {}),
        ("a0 a1 a0 a1 a2", {"checkpointed step repeated": 1}),
        ("a0 b0 a1 a2", {"duplicate task": 1}),
        ("a0 a2", {"step skipped or added": 1}),
        ("", {"missing task": 1}),
    ],
)
def test_the_journal_shows_a_task_that_is_missing_or_doubled_and_allows_a_step_that_was_cut_short(steps, broken):
    report = Report(jobs=1)
    audit_journal([f"job/task0 {thread} {step}" for thread, step in steps.split()], [("stepper", "job/task0")], report)
    assert +report.broken == broken
