"""The error that a host reports for a run decides whether its task is retried."""

import pytest

from towpath_api.reconciler.run_errors import failure_from_error
from towpath_store.failure_text import tagged_text
from towpath_store.telemetry import RunFailure

pytestmark = pytest.mark.unit

FAILURES = [
    RunFailure(code="model_error", message="Le fournisseur est en panne.", retry="free", wait_reason="outage"),
    RunFailure(code="model_error", message="Slow down.", retry="free", retry_after=12.5),
    RunFailure(code="model_error", message="Mentions a RateLimit, and is still final."),
    RunFailure(code="tool_error", message="The tool raised AuthenticationError.\nTwice.", retry="counted"),
    RunFailure(code="tool_error", message='It quotes a tag. [towpath:{"code":"stopped"}]', retry="counted"),
]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("shape", [lambda text: {"error": "RunFailed", "message": text}, "RunFailed: {}".format, str])
def test_a_towpath_graphs_code_counts_and_its_words_do_not(failure, shape):
    assert failure_from_error(shape(tagged_text(failure))) == failure


def test_a_long_message_is_cut_and_keeps_its_code():
    found = failure_from_error(tagged_text(RunFailure(code="tool_error", message="x" * 5000)))
    assert (found.code, found.retry, len(found.message)) == ("tool_error", "never", 2000)


@pytest.mark.parametrize(
    ("message", "code", "retry"),
    [
        ("The model's provider refused the API key. AuthenticationError: 401", "model_error", "never"),
        ("The model kept giving an empty reply.", "model_error", "never"),
        ("The model's provider is rate limiting. RateLimitError: 429", "model_error", "free"),
        ("The tool fetch raised KeyError: 'a'", "graph_error", "counted"),
    ],
)
def test_the_released_versions_errors_are_sorted_by_their_words(message, code, retry):
    found = failure_from_error({"error": "JobFault", "message": message})
    assert (found.message, found.code, found.retry) == (message, code, retry)


@pytest.mark.parametrize(
    ("text", "code", "retry"),
    [
        ("GraphRecursionError: 25 steps", "step_limit", "never"),
        ("OverloadedError: 529", "model_error", "free"),
        ("ValueError: no", "graph_error", "counted"),
        ('ValueError: [towpath:{"code":"stopped"}] and more', "graph_error", "counted"),
        ('ValueError: no [towpath:{"code":"x","retry":"unknown"}]', "graph_error", "counted"),
        ("ValueError: no [towpath:{broken}]", "graph_error", "counted"),
    ],
)
def test_other_graphs_errors_are_sorted_by_their_words(text, code, retry):
    found = failure_from_error(text)
    assert (found.code, found.retry) == (code, retry)
    assert found.message.endswith(text)
