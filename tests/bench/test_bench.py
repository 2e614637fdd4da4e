"""The benchmark still runs. No figure is asserted."""

import subprocess
import sys

import pytest

from bench.figures import Figure
from tests.support.hosts import ROOT


def test_a_small_row_checks_its_results_and_prints_a_ratio():
    command = [sys.executable, "-m", "bench", "planned", "--scale", "0.03"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    measure, _, against, ratio, target, _ = done.stdout.splitlines()[-1].strip("| ").split(" | ")
    assert (measure, against.partition(":")[0], target) == ("A planned job of 3 no-op tasks", "3 bare runs", "≤ 2.5")
    assert float(ratio) > 0


@pytest.mark.parametrize(("target", "verdict"), [("≤ 0.5", "met"), ("< 0.5", "**missed**"), ("≥ 4", "**missed**")])
def test_a_figure_is_judged_by_its_ratio(target, verdict):
    assert Figure("CPU", "ms", 1, "a peer", 2, target).verdict == verdict
