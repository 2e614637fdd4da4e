"""Options that choose models, windows and tries."""

import pytest
from langchain.agents.middleware import ClearToolUsesEdit

from tests.support.agents import Run, chat, size
from tests.support.model import say
from tests.support.scripts import grade, is_grader
from tests.support.small_window import chatter, fetches, scripted, worker
from towpath_graphs import create_supervisor, create_worker, default


@pytest.mark.parametrize("max_refusals", [0, 2])
async def test_a_supervisors_own_rubric_goes_to_its_grader_until_the_tries_run_out(model, max_refusals):
    script = model.script(lambda call: grade(call, ("Rhymes", "No rhyme.")) if is_grader(call) else say("Prose."))
    grader = chat(model, name="grader")
    graph = create_supervisor(chat(model), rubric=["Rhymes"], grader_model=grader, max_refusals=max_refusals)
    run = Run(graph)
    await run.open(task=None, prompt=script.marker)
    await run.send({"messages": [script.marker]})
    assert [call.body["model"] for call in script.calls] == ["scripted", "grader"] * (max_refusals + 1)
    assert (await run.graph.aget_state(run.config)).values["job_error"]["code"] == "verification_failed"


async def test_context_tokens_wins_over_the_models_profile(model):
    script = scripted(model, say("Done."))
    await Run(worker(model, 128_000, context_tokens=8192)).start(script.marker, *chatter(20))
    assert script.summaries
    assert size(script.turns[0]) < 8192


async def test_context_editing_takes_edits_of_the_users(model):
    script = scripted(model, *fetches(2), say("Done."), strict=False)
    edit = ClearToolUsesEdit(trigger=1, keep=1, placeholder="GONE")
    await Run(worker(model, 128_000, context_editing=[edit])).start(script.marker)
    assert [result[:6] for result in script.turns[-1].tool_results] == ["GONE", "page-1"]


async def test_a_worker_can_be_given_a_plan(model):
    for plan in (None, True):
        script = model.script(say("Done."))
        await Run(create_worker(chat(model), plan=plan)).start(script.marker)
        assert ("write_todos" in script.calls[0].tools) == bool(plan)


async def test_the_packaged_workers_have_their_own_model_and_are_lean_in_a_small_window(model, monkeypatch):
    for name, value in {**model.env, "TOWPATH_WORKER_MODEL": "local", "TOWPATH_CONTEXT_TOKENS": "8192"}.items():
        monkeypatch.setenv(name, value)
    script = model.script(say("Done."))
    await Run(await default.researcher({})).start(script.marker)
    assert (script.calls[0].body["model"], sorted(script.calls[0].tools)) == ("local", ["grep", "ls", "read_file"])
