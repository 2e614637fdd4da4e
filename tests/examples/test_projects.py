"""The projects in examples/, on a real server, with the job that each one's README gives."""

import json
import re
import shlex

import pytest

from tests.support.hosts import ROOT
from tests.support.jobs import platform
from tests.support.model import say, start, use
from tests.support.scripts import until_told
from towpath import Client, Invalid

LIMIT = {"path": "sample/settings.py", "line": 1, "quote": "MAX_ATTEMPTS = 4"}
ANSWER = {"text": "Four times (sample/settings.py:1).", "citations": [LIMIT]}
STATUSES = {"A-101": "delivered", "A-102": "refunded", "A-103": "paid"}


def example(model, name):
    folder = ROOT / "examples" / name
    command = re.search(r"^towpath run .*", (folder / "README.md").read_text(), re.MULTILINE)[0]
    _, _, prompt, _, inputs, *_ = shlex.split(command)
    with platform(model, config=folder / "langgraph.json") as jobs, Client(jobs.host.url) as client:
        yield lambda script, **more: client.submit(f"{prompt} {script.marker}", [folder / inputs], **more).wait(180)


@pytest.fixture(scope="module")
def codebase(model):
    yield from example(model, "codebase")


@pytest.fixture(scope="module")
def orders(model):
    yield from example(model, "orders")


def report(statuses, text=None):
    lines = "\n".join(f"- {order}: {status}" for order, status in statuses.items())
    return {"text": text or lines, "data": {"orders": [{"order": o, "status": s} for o, s in statuses.items()]}}


def test_a_question_is_answered_once_its_quote_is_true(codebase, model):
    def submit(call):
        quote = LIMIT["quote"] if "is not there" in call.text else "MAX_ATTEMPTS = 5"
        return use("submit_result", **ANSWER | {"citations": [LIMIT | {"quote": quote}]})

    reader = model.script(
        use("read_file", file_path="/inputs/sample/settings.py"), lambda call: say(call.tool_results[0])
    )
    job = codebase(
        model.script(start("finder", "max attempts") + start("reader", reader.marker), until_told(2, submit))
    )
    assert [LIMIT["quote"] in task.result for task in job.tasks] == [True, True]
    assert job.result.verdict == "passed"
    assert [each.model_dump() for each in job.result.citations] == [LIMIT]
    assert [check.name for check in job.checks] == ["citations", "every_place_is_cited"]


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"text": "Four times."}, "Support the answer"),
        (ANSWER | {"text": "See sample/settings.py:1 and sample/payments.py:2."}, "sample/payments.py:2, which has no"),
    ],
)
def test_an_answer_that_points_at_nothing_checked_fails(codebase, model, claim, reason):
    job = codebase(model.script(use("submit_result", **claim)))
    assert (job.status, job.error.code) == ("failed", "verification_failed")
    assert reason in job.error.message


def test_a_check_is_refused_by_a_server_with_no_sandbox(codebase, model):
    with pytest.raises(Invalid, match="`check` runs in a sandbox, and this server has none"):
        codebase(model.script(), check="true")


def test_a_report_is_delivered_once_its_statuses_match_the_rows(orders, model):
    last_rows = report(STATUSES | {"A-102": "shipped"})

    def look_up(call):
        return (
            say(json.dumps(last_rows["data"])) if "response_format" in call.body else use("Report", **last_rows["data"])
        )

    def submit(call):
        refused = "A-102 is stated as shipped, but its latest row says refunded." in call.text
        return use("submit_result", **(report(STATUSES) if refused else last_rows))

    job = orders(model.script(start("clerk", model.script(look_up).marker), until_told(1, submit)))
    assert json.loads(job.tasks[0].result) == last_rows["data"]
    assert (job.result.verdict, job.result.data) == ("passed", report(STATUSES)["data"])


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (report(STATUSES, "A-103 has been Delivered."), "A-103 is stated as delivered"),
        (report({"A-101": "delivered"}), "A-102 is missing"),
        (report(STATUSES | {"A-104": "paid"}), "no order A-104"),
        ({"text": "All is well."}, "as data too"),
    ],
)
def test_a_report_that_contradicts_the_rows_fails(orders, model, claim, reason):
    job = orders(model.script(use("submit_result", **claim)))
    assert (job.status, job.error.code) == ("failed", "verification_failed")
    assert reason in job.error.message
