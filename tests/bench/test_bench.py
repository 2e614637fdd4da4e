"""The benchmark still runs. No figure is asserted."""

import runpy
import sys

import pytest

from bench.figures import Figure


def test_a_small_row_checks_its_results_and_prints_a_ratio(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bench", "planned", "--scale", "0.03"])
    runpy.run_module("bench", run_name="__main__")
    measure, _, against, ratio, target, _ = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    assert (measure, against.partition(":")[0], target) == ("A planned job of 3 no-op tasks", "3 bare runs", "≤ 2.5")
    assert float(ratio) > 0


@pytest.mark.parametrize(("target", "verdict"), [("≤ 0.5", "met"), ("< 0.5", "**missed**"), ("≥ 4", "**missed**")])
def test_a_figure_is_judged_by_its_ratio(target, verdict):
    assert Figure("CPU", "ms", 1, "a peer", 2, target).verdict == verdict
