"""`towpath doctor --job`."""

import json
import os
import re

import pytest

from tests.support.model import Call, refuse, say, start, use
from towpath_cli.doctor.job import check_job
from towpath_cli.options import ServerOptions


@pytest.fixture
def answering(model, monkeypatch):
    """The doctor's requests hold no marker, so one function answers them all."""
    return lambda reply: monkeypatch.setattr(model, "answer", lambda body: reply(Call(body, 0, 0)))


READ = use("read_file", file_path="/inputs/ticket.txt")


def capable(call):
    number = re.search(r"ticket number is (\d+)", call.text)
    if "start_async_task" not in call.tools:
        return say(number[0] if number else "ready") if number or not call.tools else READ
    if not call.tool_results:
        return start("researcher", "Read /inputs/ticket.txt.")
    return say(number[1] if number else "Waiting.")


def test_the_job_delegates_and_its_cost_is_printed_and_nothing_is_left_behind(spawn, model, answering, home):
    answering(capable)
    os.environ.update(model.env, TOWPATH_MODEL_PRICES='{"gpt-4o": {"input": 1000, "output": 0}}')
    found = json.loads(spawn("doctor", "--job", "--json").end().out)["items"][-1]
    assert (found["level"], found["subject"]) == ("ok", "job")
    tokens, dollars = re.search(r"delegated to researcher.* (\d+) tokens, \$([\d.]+)\.$", found["detail"]).groups()
    assert float(dollars) == pytest.approx(int(tokens) / 15 * 0.01)
    assert not [path for path in (home / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: say("It is 7."), "started no task"),
        (lambda _: refuse(401, "Wrong key."), "refused the API key"),
        (
            lambda call: capable(call) if "start_async_task" in call.tools else say("The ticket number is 7."),
            "The worker did",
        ),
    ],
)
def test_a_model_that_cannot_do_the_job_is_a_problem_with_its_cause(keyless, answering, reply, cause):
    answering(reply)
    found = check_job(ServerOptions(), keyless.host.url)
    assert found.level == "problem"
    assert cause in found.detail
