"""A conversation only grows. The scripted model refuses a changed prefix, so every other test checks that too."""

from datetime import date
from itertools import pairwise

import pytest
from langchain.agents.middleware import ModelRequest, ModelResponse, dynamic_prompt, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.types import Command

from tests.support.agents import Run, chat, is_summary, size
from tests.support.model import say, start, text_of, use
from towpath_graphs import create_supervisor, create_worker
from towpath_graphs.model import system_sections
from towpath_graphs.model.bound_reasoning import mark_reasoning, with_valid_reasoning
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.namespaces import JobItem, Part
from towpath_store.owner_documents import MEMORY, DocumentStore
from towpath_store.task_record import TaskRecord

WORKERS = [{"name": "w", "description": "Works.", "graph_id": "w"}]
LIST = use("ls", path="/")


@dynamic_prompt
def changes_the_system_prompt(request):
    return f"There are {len(request.messages)} messages."


@wrap_model_call
async def adds_a_message_that_is_not_stored(request, handler):
    return await handler(request.override(messages=[*request.messages, HumanMessage("A reminder.")]))


@wrap_model_call
async def drops_a_tool(request, handler):
    return await handler(request.override(tools=request.tools[len(request.messages) :]))


@pytest.mark.parametrize("fault", [changes_the_system_prompt, adds_a_message_that_is_not_stored, drops_a_tool])
async def test_the_scripted_model_refuses_a_changed_prefix(model, fault):
    with pytest.raises(RunFailed, match="The prefix has changed"):
        await Run(create_worker(chat(model), middleware=[fault])).start(model.script(LIST, say("Done.")).marker)


async def test_the_scripted_model_still_refuses_after_a_compaction(model):
    @wrap_model_call
    async def late_fault(request, handler):
        reminder = [HumanMessage("A reminder.")] if "<summary>" in request.messages[0].text else []
        return await handler(request.override(messages=[*request.messages, *reminder]))

    turns = iter([LIST, use("compact_conversation"), LIST, say("Done.")])
    script = model.script(lambda call: say("Short.") if is_summary(call) else next(turns))
    with pytest.raises(RunFailed, match="The prefix has changed"):
        await Run(create_worker(chat(model), middleware=[late_fault])).start(script.marker)
    assert "<summary>" in script.calls[-1].text


async def test_a_new_day_and_changed_memory_arrive_once_as_notices_and_outlast_a_compaction(model, monkeypatch):
    turns = iter([say("One."), LIST, use("compact_conversation"), say("Two.")])
    script = model.script(lambda call: say("Short.") if is_summary(call) else next(turns))
    run = Run(create_worker(chat(model)))
    memory = DocumentStore(run.job.kv, "owner", MEMORY)
    await memory.put("AGENTS.md", "Use miles.")
    monkeypatch.setattr(system_sections, "today", lambda: date(2031, 3, 1))
    await run.start(script.marker)
    await memory.put("AGENTS.md", "Use furlongs.")
    monkeypatch.setattr(system_sections, "today", lambda: date(2031, 3, 2))
    run.config["configurable"]["towpath"]["order"] = "the next run"
    await run.send({"messages": ["Again."]})

    first, *later = (call for call in script.calls if not is_summary(call))
    assert all(text in text_of(first.messages[0]) for text in ("Use miles.", "Saturday, 2031-03-01"))
    assert "<summary>" in later[-1].text
    for call in later:
        assert call.messages[0] == first.messages[0]
        assert (call.text.count("Use furlongs."), call.text.count("2031-03-02")) == (1, 1)
        assert all(one["role"] == "assistant" for one, two in pairwise(call.messages[1:]) if two["role"] == "user")
    said = [m.text for m in run.state["messages"] if m.type == "human" and "lc_source" not in m.additional_kwargs]
    assert said == [script.marker, "Again."]


async def finish(run, task_id, revision):
    """Store a task's success as the reconciler would, and wake the supervisor."""
    shelf, space = run.job.kv, run.job.job_key
    ended = {"phase": "succeeded", "result": "Fine.", "stamp": revision}
    entry = TaskRecord(id=task_id, parent=run.job.id, worker="w", graph_id="w", description="Work.", **ended)
    await shelf.put(space.part(Part.TASKS), task_id, entry.model_dump(mode="json"))
    await shelf.put(
        space.part(Part.JOB),
        JobItem.RECORD,
        await shelf.get(space.part(Part.JOB), JobItem.RECORD) | {"revision": revision},
    )
    await run.send(Command(resume=True))


async def test_each_wake_adds_a_few_lines_and_a_compaction_brings_every_task_back_once(model):
    turns = {0: start("w", *(f"Read contract {n}." for n in range(40))), 21: use("compact_conversation")}
    script = model.script(lambda call: say("Short.") if is_summary(call) else turns.get(call.turn, say("Waiting.")))
    run = await Run(create_supervisor(chat(model), WORKERS)).start(script.marker, task=None)
    tasks = list(run.state["async_tasks"])
    for revision, task_id in enumerate(tasks[:20], 1):
        await finish(run, task_id, revision)

    *wakes, summary, compacted = script.calls[2:]
    # At this rate, 300 wakes take less than a third of the window.
    assert max(size(later) - size(earlier) for earlier, later in pairwise(wakes)) < 128_000 / 3 / 300
    assert f"{tasks[19]} | w | success" in text_of(wakes[-1].messages[-1])
    assert "[Task ledger" not in summary.text
    assert compacted.text.count("[Task ledger") == 1
    for n, task_id in enumerate(tasks):
        assert f"{task_id} | w | {'success' if n < 20 else 'running'} | Read contract {n}." in compacted.text


def thought(text):
    blocks = [{"type": "thinking", "thinking": "", "signature": text}, {"type": "text", "text": text}]
    return AIMessage(blocks, response_metadata={"model_provider": "anthropic"})


def test_claudes_reasoning_is_left_out_from_where_the_prefix_has_changed_and_kept_otherwise(model):
    def sent(messages, system="Work.", tools=()):
        request = ModelRequest(model=llm, messages=messages, system_message=SystemMessage(system), tools=list(tools))
        return with_valid_reasoning(request)

    def kept(request):
        return [block["signature"] for each in request.messages for block in each.content if "signature" in block]

    llm, messages = chat(model), [HumanMessage("Go."), thought("stored by the release"), HumanMessage("Go on.")]
    for text in ("one", "two"):
        mark_reasoning(sent(messages), ModelResponse([reply := thought(text)]))
        messages += [reply, HumanMessage("And?")]

    assert kept(sent(messages)) == ["one", "two"]
    assert kept(sent([*messages[:4], HumanMessage("Cleared."), *messages[5:]])) == ["one"]
    assert kept(sent(messages, system="You are a fork.")) == kept(sent(messages, tools=[{"name": "new"}])) == []
