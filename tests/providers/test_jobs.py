"""Real jobs through the providers' real clients. Each runs on the providers whose rules it could break."""

import json
from itertools import pairwise
from typing import Any

import genai_prices
import pytest

from tests.providers.scenario import (
    ANSWER,
    CLAUDE,
    COMPATIBLE,
    CRITERION,
    DONE,
    EVERY,
    GEMINI,
    GPT,
    HOSTED,
    LIST,
    PIXEL,
    READ,
    SUBMIT,
    WAIT,
    Scenario,
    Step,
    answered,
    call,
    fails_at_once,
    on,
    start,
    streamed,
    structured,
)
from tests.providers.standin import Call, Reply, Request, Trouble

pytestmark = pytest.mark.embedded

# A job's life


@on(*EVERY, *streamed(*EVERY))
def test_a_job_delegates_parks_wakes_and_delivers(scenario):
    answered(scenario.run(supervisor=[start("researcher"), WAIT, SUBMIT]))
    if scenario.model.startswith(GPT):
        assert "encrypted_content" in json.dumps(scenario.provider.seen[-1].body)


@on(CLAUDE, COMPATIBLE)
def test_a_supervisor_keeps_a_plan_and_cites(scenario):
    todos = call("write_todos", todos=[{"content": "Ask", "status": "in_progress"}])
    cited = call("submit_result", text=ANSWER, citations=[{"path": "guide.md", "line": 2, "quote": "fourteen days"}])
    answered(scenario.run(supervisor=[todos, LIST, start("researcher"), WAIT, READ, cited]))


@on(CLAUDE, COMPATIBLE)
def test_a_plan_is_synthesised(scenario):
    tasks = [{"worker": "researcher", "description": "How long?"}]
    answered(scenario.run({"tasks": tasks}, supervisor=[READ, SUBMIT]))


@on(*EVERY)
def test_a_supervisor_parks_with_an_empty_reply(scenario):
    """Claude often ends its turn with no content after a tool's result."""
    answered(scenario.run(supervisor=[start("researcher"), Reply(), SUBMIT]))


@on(CLAUDE, COMPATIBLE)
def test_a_message_reaches_a_parked_supervisor(scenario):
    scenario.submit(supervisor=[start("researcher"), WAIT, Reply("Noted."), SUBMIT])
    scenario.parked()
    if not scenario.job.finished:
        scenario.job.send("Answer in days.")
    scenario.until(lambda job: len(scenario.by("supervisor")) > 2)
    answered(scenario.succeeds())


@on(CLAUDE, GPT)
def test_calls_are_rejected_approved_and_edited(scenario):
    write = call("write_file", file_path="notes.md", content="x")
    job = scenario.task(write, write, write, DONE, worker="careful")
    edit = {"type": "edit", "edited_action": {"name": "write_file", "args": {"file_path": "b.md", "content": "y"}}}
    for decision in ({"type": "reject", "message": "No."}, {"type": "approve"}, edit):
        assert job.status == "needs_input", f"{job.status}: {job.error and job.error.message}"
        job.answer(job.requests[0].id, {"decisions": [decision]})
        job = scenario.settle()
    answered(job)


@on(*EVERY)
def test_a_rubric_is_graded(scenario):
    def verdict(result: str, **criterion: Any) -> Step:
        criteria = [{"name": CRITERION, **criterion}]
        return structured("GraderResponse", {"result": result, "explanation": "So.", "criteria": criteria})

    grader = [verdict("needs_revision", passed=False, gap="No number."), verdict("satisfied", passed=True)]
    job = scenario.run({"rubric": [CRITERION]}, supervisor=[call("submit_result", text="Long."), SUBMIT], grader=grader)
    assert job.result.verdict == "passed"


@on(CLAUDE, GEMINI)
def test_the_model_is_shown_the_output_schema_and_data_that_misses_it_goes_back(scenario):
    shape = {"type": "object", "properties": {"mooring_days": {"type": "integer"}}, "required": ["mooring_days"]}
    steps = [call("submit_result", data={"mooring_days": days}) for days in ("many", 14)]
    assert scenario.run({"output_schema": shape}, supervisor=steps).result.data == {"mooring_days": 14}
    assert "mooring_days" in json.dumps(scenario.provider.seen[0].body), "the first request does not hold the schema"


@on(*HOSTED, *streamed(COMPATIBLE))
def test_a_worker_gives_structured_output(scenario):
    job = scenario.task(READ, structured("Days", {"days": 14}), worker="shaped")
    assert job.status == "succeeded", job.error.message
    assert json.loads(job.result.text) == {"days": 14}


@on(*EVERY)
def test_images_empty_files_and_errors_are_results(scenario):
    reads = [Call("read_file", {"file_path": f"/inputs/{name}"}) for name in ("map.png", "empty.md", "none.md")]
    answered(scenario.task(Reply(calls=reads), call("grep", pattern="nowhere"), call("no_such_tool"), DONE))


@on(CLAUDE, GPT)
def test_a_worker_goes_on_after_a_compaction(scenario):
    answered(scenario.task(READ, LIST, call("compact_conversation"), READ, DONE))
    assert scenario.job.tasks[0].compactions


@on(*HOSTED)
def test_a_request_that_is_too_long_is_compacted(scenario):
    answered(scenario.task(READ, LIST, Trouble("overflow"), DONE))
    assert scenario.job.tasks[0].compactions


@on(CLAUDE)
def test_a_background_fork_answers(scenario):
    answered(scenario.run(supervisor=[READ, start("twin"), WAIT, SUBMIT]))


@on(CLAUDE)
def test_an_inline_fork_answers(scenario):
    aside = call("task", description="Read it.", subagent_type="aside")
    answered(scenario.run(supervisor=[READ, aside, SUBMIT], inline=[READ, DONE]))


@on(*HOSTED, *streamed(GPT))
def test_a_reply_that_was_cut_off_is_asked_for_again(scenario):
    answered(scenario.task(Reply("Four", stop="length"), READ, DONE))


@on(CLAUDE)
def test_memory_changes_during_a_job(scenario):
    """A note that is saved before a park is in the memory of the next run."""
    note = call("write_file", file_path="/memory/AGENTS.md", content="Answer in days.")
    try:
        answered(scenario.run(supervisor=[note, start("researcher"), WAIT, SUBMIT]))
    finally:
        scenario.client.delete_document("memory", "AGENTS.md")


@on(CLAUDE)
def test_an_mcp_error_and_an_empty_mcp_result_are_accepted(scenario):
    answered(scenario.task(call("canal_broken"), call("canal_blank"), DONE, worker="tooled"))


@on(GPT, COMPATIBLE)
def test_the_model_is_sent_an_mcp_image(scenario):
    answered(scenario.task(call("canal_picture"), DONE, worker="tooled"))
    assert PIXEL in json.dumps(scenario.provider.seen[-1].body)


@on(GPT)
def test_a_tool_with_a_long_name_is_called(scenario):
    """The name has 60 characters, and 66 with its server's."""

    def call_it(request):
        return call(next(name for name in request.tools if name.startswith("canal_list")))

    answered(scenario.task(call_it, DONE, worker="wordy"))
    assert scenario.provider.seen[-1].request.texts[-1] == "The tool returned nothing."


# Stop reasons and errors


@on(*HOSTED, *streamed(GPT, COMPATIBLE))
def test_a_refusal_fails_at_once(scenario):
    fails_at_once(scenario, scenario.task(Reply("I can't help with that.", stop="refusal")), "stopped its reply")


@on(GEMINI, *streamed(GEMINI))
def test_a_blocked_prompt_fails_at_once(scenario):
    fails_at_once(scenario, scenario.task(Reply(stop="PROMPT_BLOCKED")), "stopped its reply")


@on(GEMINI)
def test_a_malformed_call_is_asked_for_again(scenario):
    answered(scenario.task(Reply("Let me look.", stop="MALFORMED_FUNCTION_CALL"), DONE))


@pytest.mark.parametrize(
    ("scenario", "stop"),
    [(CLAUDE, "pause_turn"), (GEMINI, "UNEXPECTED_TOOL_CALL"), (GEMINI, "OTHER"), (COMPATIBLE, "error")],
    indirect=["scenario"],
)
def test_an_ending_that_is_not_known_to_be_good_is_asked_for_again(scenario, stop):
    answered(scenario.task(Reply("Let me look.", stop=stop), READ, DONE))


@on(CLAUDE, GPT, COMPATIBLE)
def test_structured_output_and_grades_need_a_good_ending_too(scenario):
    job = scenario.task(Reply('{"days": 1}', stop="length"), structured("Days", {"days": 14}), worker="shaped")
    assert json.loads(job.result.text) == {"days": 14}
    scenario.submit({"rubric": [CRITERION]}, supervisor=[SUBMIT], grader=[Reply("No.", stop="refusal")])
    assert "stopped its reply" in scenario.settle().error.message
    assert len(scenario.by("grader")) == 1


@on(CLAUDE)
def test_reasoning_before_structured_output_is_left_out(scenario):
    job = scenario.task(Reply('<think>Hm.</think>{"days": 14}'), worker="shaped")
    assert json.loads(job.result.text) == {"days": 14}


@on(COMPATIBLE, *streamed(COMPATIBLE))
def test_a_local_model_has_its_tokens_counted_and_no_price(scenario):
    answered(job := scenario.task(READ, DONE))
    assert job.usage.tokens == sum(each.tokens.input + each.tokens.output for each in scenario.by("worker"))
    assert job.usage.cost_usd is None


@on(CLAUDE)
def test_a_refused_summary_leaves_the_history(scenario):
    """A summary that the provider refused must not replace the history."""
    scenario.steps["summary"] = [Reply(stop="refusal")]
    answered(scenario.task(READ, LIST, call("compact_conversation"), DONE))
    assert "fourteen" in "".join(scenario.by("worker")[-1].request.texts), "the history gave way to an empty summary"


@on(*HOSTED)
def test_a_bad_key_fails_at_once(scenario):
    fails_at_once(scenario, scenario.task(Trouble("bad_key")), "refused the API key")


def waited_out(scenario: Scenario, trouble: Trouble) -> None:
    """The trouble lasts until the client's own retries are spent and Towpath has seen it."""

    def step(request: Request) -> Reply | Trouble:
        tasks = scenario.job.refresh().tasks
        return DONE if any(event.kind == "retry" for event in tasks[0].timeline) else trouble

    answered(job := scenario.task(step))
    assert job.tasks[0].attempts == 1, "it cost one of the task's retries"


@on(GEMINI)
def test_a_rate_limit_is_waited_out(scenario):
    waited_out(scenario, Trouble("rate_limit"))


@on(*streamed(*HOSTED))
def test_an_overload_inside_a_stream_is_waited_out(scenario):
    waited_out(scenario, Trouble("mid_stream"))


@on(*HOSTED)
def test_a_spent_quota_is_not_waited_out(scenario):
    """A spent quota does not come back within a job's waits."""
    plan = [{"worker": "researcher", "description": "How long?"}]
    scenario.submit({"tasks": plan, "synthesize": False}, worker=[Trouble("quota")])
    scenario.go.set()
    scenario.until(lambda job: job.tasks and (job.tasks[0].error or "retry" in [e.kind for e in job.tasks[0].timeline]))
    assert scenario.job.tasks[0].error, f"it is waited out: {scenario.job.tasks[0].activity}"


# Money


@on(*HOSTED)
def test_the_prompt_cache_holds_and_no_thinking_is_dropped(scenario):
    """Each of a supervisor's calls reads from the cache nearly all that the one before sent."""
    answered(scenario.run(supervisor=[start("researcher"), WAIT, *[READ] * 4, SUBMIT]))
    used = [each.tokens for each in scenario.by("supervisor")]
    shares = [round(now.read / before.input, 2) for before, now in pairwise(used)]
    assert min(shares) > 0.85, f"shares read: {shares}"
    assert not (lost := [each.dropped_thinking for each in scenario.by("supervisor")])[-1], f"blocks dropped: {lost}"


@on(*HOSTED, *streamed(*HOSTED))
def test_usage_and_cost_are_exact(scenario):
    answered(job := scenario.task(READ, READ, READ, DONE))
    used = [each.tokens for each in scenario.by("worker")]
    sent = sum(each.input + each.output for each in used)
    assert job.usage.tokens == sent, f"counted {job.usage.tokens} tokens of {sent}"
    assert job.usage.cost_usd is not None, "no price is known"
    due = sum(_price(scenario.model.partition(":")[2].removesuffix("+stream"), tokens) for tokens in used)
    assert abs(job.usage.cost_usd - due) < 1e-6, f"counted ${job.usage.cost_usd:.5f} of ${due:.5f}"


def _price(model: str, tokens: Any) -> float:
    counts = {"input_tokens": tokens.input, "output_tokens": tokens.output}
    usage = genai_prices.Usage(**counts, cache_read_tokens=tokens.read, cache_write_tokens=tokens.written)
    return float(genai_prices.calc_price(usage, model).total_price)


# Maps

FIELDS = {
    "days": {"type": "integer", "minimum": 1},
    "since": {"type": "string", "format": "date"},
    "kind": {"oneOf": [{"enum": ["mooring", "locks"]}, {"type": "null"}]},
    "topics": {"type": "array", "items": {"type": "string"}},
}


def fill_in(scenario, *steps):
    wanted = {"files": "guide.md", "schema": {"properties": FIELDS}, "cite": True, "reuse": False}
    scenario.submit({"map": wanted}, worker=list(steps))
    return scenario.settle()


def row(quote):
    nothing = {"quote": None, "value": None}
    return Reply(json.dumps({"days": {"quote": quote, "value": 14}, "since": nothing, "kind": nothing, "topics": []}))


@on(*EVERY, *streamed(CLAUDE, COMPATIBLE))
def test_an_item_is_one_bound_call_and_a_refused_answer_goes_back(scenario):
    job = fill_in(scenario, Reply('{"days": ', stop="length"), row("two weeks"), row("fourteen days"))
    assert job.status == "succeeded", job.error.message
    [done] = job.list_rows().items
    assert (done.data["days"], done.evidence["days"][0].line) == (14, 2)
    assert [(each.request.wants_json, each.request.tools) for each in scenario.provider.seen] == [(True, [])] * 3
    assert job.usage.output_tokens == sum(each.tokens.output for each in scenario.provider.seen)


@on(*HOSTED)
def test_an_item_that_the_provider_refuses_is_not_asked_again(scenario):
    fails_at_once(scenario, fill_in(scenario, Reply("No.", stop="refusal")), "stopped its reply")
