"""A result counts only once it is checked."""

import hashlib
import json

import pytest

from tests.support.jobs import platform
from tests.support.model import garble, refuse, say, start, use
from tests.support.scripts import grade, is_grader

pytestmark = pytest.mark.embedded

INPUTS = {"docs/terms.md": "# Terms\n\nThe lease renews\n  each year.\nRent is due monthly.\n", "numbers.txt": "1 2 4"}
TRUE = {"path": "/inputs/docs/terms.md", "line": 3, "quote": "lease renews each year"}
COUNTED = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


@pytest.fixture(scope="module")
def verified(model):
    with platform(model, supervisor="verified") as jobs:
        yield jobs


def sha256(value):
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_receipt_binds_the_result_and_outputs_to_the_inputs(jobs, model):
    supervisor = model.script(
        use("write_file", file_path="/outputs/report.md", content="The report."),
        use("submit_result", text="It renews.", files=["/outputs/report.md"], citations=[TRUE], data={"total": 7}),
    )
    job = jobs.submit(supervisor.marker, inputs=INPUTS, output_schema=COUNTED)
    result, receipt = jobs.finished(job)["result"], jobs.get(job, "/receipt")
    assert (result["verdict"], result["files"], result["data"]) == ("passed", ["outputs/report.md"], {"total": 7})
    assert result["citations"] == [{"path": "docs/terms.md", "line": 3, "quote": "lease renews\n  each year"}]
    assert [check["name"] for check in receipt["checks"]] == ["files exist", "citations", "output schema"]
    hashes = {
        "result_sha256": sha256(result),
        "inputs": {f"inputs/{path}": sha256(text) for path, text in INPUTS.items()},
        "outputs": {"outputs/report.md": sha256("The report.")},
    }
    assert {key: receipt[key] for key in hashes} == hashes
    assert receipt["digest"] == sha256(hashes)


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"citations": [{**TRUE, "quote": "never renews"}]}, "is not there"),
        ({"text": "See docs/terms.md:99."}, "the file has 5 line"),
        ({"citations": [{**TRUE, "quote": " "}]}, "quote is empty"),
        ({"citations": [{**TRUE, "path": "other.md"}]}, "no readable input"),
        ({"citations": [{"path": "docs/terms.md"}]}, "well formed"),
        ({"files": ["/outputs/imagined.md"]}, "does not exist"),
        ({"data": {"total": "seven"}}, "is not of type"),
        ({"data": {"total": 7, "mean": float("nan")}}, "cannot be stored"),
        ({"data": {"total": 7, "serial": 10**30}}, "cannot be stored"),
        ({"data": {"total": 8}}, "differs from numbers.txt"),
        ({"text": "A forbidden thing."}, "forbidden word"),
        ({"text": "Now crash the verifier."}, "could not finish"),
    ],
)
def test_a_false_claim_never_succeeds(verified, model, claim, reason):
    supervisor = model.script(use("submit_result", **{"text": "Trust me.", "data": {"total": 7}, **claim}))
    done = verified.finished(verified.submit(supervisor.marker, inputs=INPUTS, output_schema=COUNTED), "failed")
    assert done["error"]["code"] == "verification_failed"
    assert reason in done["error"]["message"]
    assert reason in supervisor.calls[1].text
    assert len(supervisor.calls) == 4
    assert done["result"] is None
    assert done["draft"] is not None


def test_plain_text_meets_the_gate_too_and_a_retry_gets_new_tries(verified, model):
    supervisor = model.script(*[say("Still forbidden.")] * 5, say("Mended."))
    job = verified.submit(supervisor.marker)
    assert verified.finished(job, "failed")["draft"]["text"] == "Still forbidden."
    verified.post(job, "/retry")
    done = verified.finished(job)
    assert (done["result"]["text"], done["result"]["verdict"], done["draft"]) == ("Mended.", "passed", None)


def test_nothing_is_delivered_while_a_task_is_open_and_waiting_costs_no_try(ours, model):
    gates = [ours.step() for _ in range(5)]
    supervisor = model.script(
        start("stub", *(f"wait {gate}" for gate in gates)),
        lambda call: use("submit_result", text=f"Heard {call.text.count('<task id=')}."),
    )
    job = ours.submit(supervisor.marker)
    for heard, gate in enumerate(gates):
        assert ours.until(job, lambda _, heard=heard: len(supervisor.calls) == heard + 2)["result"] is None
        gate.open()
    result = ours.finished(job)["result"]
    assert (result["text"], result["verdict"]) == ("Heard 5.", "unchecked")


def test_the_grader_sees_the_whole_candidate_and_its_gaps_go_back(jobs, model):
    def reply(call):
        if is_grader(call):
            return grade(call, ("Is long", None), ("Has a moral", None if "THE MORAL" in call.text else "No moral."))
        return say("word " * 3000 + ("THE MORAL" if "No moral." in call.text else ""))

    script = model.script(reply)
    done = jobs.finished(jobs.submit(script.marker, rubric=["Is long", "Has a moral"]))
    assert [(check["name"], check["passed"]) for check in done["checks"]] == [
        ("rubric: Is long", True),
        ("rubric: Has a moral", True),
    ]
    assert list(map(is_grader, script.calls)) == [False, True, False, True]
    assert done["usage"]["input_tokens"] == 40


@pytest.mark.parametrize(
    "grader",
    [
        lambda call: refuse(400, "No grading today."),
        lambda call: grade(call, ("A", None)),
        lambda call: grade(call, ("A", None), ("A", None)),
        lambda call: say("It looks fine to me."),
        lambda call: use("GraderResponse", result="pass"),
        lambda call: grade(call, ("Is polite", None), ("Is English", None)),
    ],
)
def test_a_grader_that_fails_or_skips_a_criterion_passes_nothing(ours, model, grader):
    script = model.script(lambda call: grader(call) if is_grader(call) else say("An answer."))
    done = ours.finished(ours.submit(script.marker, rubric=["A", "B"]), "failed")
    assert done["error"]["code"] == "verification_failed"
    assert "could not decide" in done["error"]["message"]
    assert len(script.calls) <= 16


def test_a_verdict_counts_for_the_criterion_that_it_names_in_any_order(ours, model):
    graded = [("2. gives the notice period.", "No period."), ("Names every contract", None), ("Is polite", None)]
    graded.append(("Gives the notice periods", None))
    script = model.script(lambda call: grade(call, *graded))
    rubric = ["Names every contract", "Gives the notice period"]
    done = ours.finished(ours.plan(f"say {script.marker}", rubric=rubric), "failed")
    assert [(check["name"], check["problems"]) for check in done["checks"]] == [
        ("rubric: Names every contract", []),
        ("rubric: Gives the notice period", ["No period."]),
    ]


def test_a_rate_limit_on_the_grader_is_waited_out_and_refuses_nothing(ours, model):
    busy = [refuse(429, "Slow down.", retry_after="0.01")] * 3  # a run tries three times
    script = model.script(say("An answer."), *busy, lambda call: grade(call, ("A", None)))
    done = ours.finished(ours.submit(script.marker, rubric=["A"], limits={"task_retries": 0}))
    assert (done["result"]["text"], done["result"]["verdict"]) == ("An answer.", "passed")
    assert list(map(is_grader, script.calls)) == [False, True, True, True, True]


def test_plain_text_is_no_data_though_null_would_fit_the_schema(ours, model):
    supervisor = model.script(say("I could not do it."), say('{"total": 7}'))
    done = ours.finished(ours.submit(supervisor.marker, output_schema={"required": ["total"]}))
    assert done["result"]["data"] == {"total": 7}


def test_a_submission_beside_other_calls_ends_the_turn_unless_one_of_them_fails(ours, model):
    supervisor = model.script(
        use("submit_result", text="Too early.") + use("read_file", file_path="/inputs/none.md"),
        use("submit_result", text="Too early.") + garble("write_file", "{oops"),
        use("submit_result", text="Too early.") + start("nobody", "Do it."),
        use("submit_result", text="Done.") + use("write_file", file_path="/outputs/a.md", content="A"),
        say("This is never asked for."),
    )
    result = ours.finished(ours.submit(supervisor.marker))["result"]
    assert (result["text"], result["files"], len(supervisor.calls)) == ("Done.", ["outputs/a.md"], 4)
    assert "The call of read_file failed" in supervisor.calls[1].text


def test_a_nested_supervisors_data_reaches_its_parent(ours, model):
    nested = model.script(use("submit_result", text="See the data.", data={"total": 123456}))
    text = ours.finished(ours.plan(nested.marker, worker="nested"))["result"]["text"]
    assert text == 'See the data.\n\n{\n  "total": 123456\n}'


def test_structured_output_waits_for_tasks_and_becomes_the_data(model):
    def tally(call):
        count = call.text.count("<task id=")
        return say(json.dumps({"count": count})) if "response_format" in call.body else use("Tally", count=count)

    with platform(model, supervisor="structured") as jobs:
        gate = jobs.step()
        job = jobs.submit(model.script(start("stub", f"wait {gate}"), tally).marker)
        jobs.parked(job)
        gate.open()
        assert jobs.finished(job)["result"]["data"] == {"count": 1}
        evasive = model.script(*(use("submit_result", text="Counted.", data={"count": n}) for n in ("many", 2)))
        assert jobs.finished(jobs.submit(evasive.marker))["result"]["data"] == {"count": 2}
