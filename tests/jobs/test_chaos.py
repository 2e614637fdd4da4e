from bench.chaos.embedded import embedded
from bench.chaos.run import run


def test_a_small_chaos_run_loses_and_doubles_nothing():
    report = run(embedded, jobs=18, faults=3)
    assert report.broken == {}
    assert report.steps_cut_short > 0
