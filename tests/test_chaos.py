import functools

import pytest

from bench.chaos.cluster import cluster
from bench.chaos.embedded import embedded
from bench.chaos.run import run


def test_a_small_chaos_run_loses_and_doubles_nothing():
    report = run(embedded, jobs=18, faults=3)
    assert report.broken == {}
    assert report.steps_cut_short > 0


@pytest.mark.services
def test_so_does_one_on_a_cluster_with_each_kind_of_fault():
    report = run(functools.partial(cluster, lease=3), jobs=18, faults=6)
    assert report.broken == {}
    assert len(report.faults) == 6
