import pytest

from towpath.models.job import Usage
from towpath_graphs.tables.spend import unreported
from towpath_store.pricing import cost_of
from towpath_store.tables.records import Answer

pytestmark = pytest.mark.unit


def test_answers_that_were_stored_after_the_last_report_are_counted_once():
    answers = [Answer(index=n, digest="", usage=Usage(input_tokens=100, output_tokens=10)) for n in range(4)]
    gap = unreported(answers, reported := Usage(input_tokens=100, output_tokens=10), "gpt-4o", "")
    assert (gap.input_tokens, gap.output_tokens) == (300, 30)
    assert gap.cost_usd == pytest.approx(cost_of("gpt-4o", 300, 30))
    assert unreported(answers, reported + gap, "gpt-4o", "") == Usage()
    assert unreported(answers, reported, "no-such-model", "").cost_usd is None
