import re

import pytest
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import middleware as langchain
from langchain_core.messages import AIMessage, HumanMessage

from tests.support.agents import Run, chat, size
from tests.support.model import Reply, refuse, say, use
from tests.support.small_window import WINDOW, chatter, fetches, scripted, worker
from towpath_graphs import create_worker
from towpath_graphs._compat import FORK_PREAMBLES
from towpath_graphs.compaction.history import summary_message
from towpath_graphs.runtime.errors import RunFailed


async def test_history_is_compacted_at_85_percent_and_stays_readable(model):
    script = scripted(model, *fetches(20), use("read_file", file_path="/conversation_history/history.md"), say("Done."))
    prompt = f"Fetch twenty pages. {script.marker}"
    run = await Run(worker(model)).start(prompt)

    first = next(n for n, call in enumerate(script.turns) if "THE-SUMMARY" in call.text)
    assert 0.75 * WINDOW < size(script.turns[first - 1]) < 0.87 * WINDOW
    assert "page-0-ends" not in script.turns[first].text
    assert f"page-{first - 1}-ends" in script.turns[first].text
    assert all(size(call) <= WINDOW and prompt in call.text for call in script.calls)
    assert "page-0-ends" in script.turns[-1].tool_results[-1]
    record = (await run.meter()).compactions[0]
    assert record.trigger == "automatic"
    assert record.tokens_after < 0.6 * WINDOW < 0.85 * WINDOW - 1 <= record.tokens_before
    assert "page-0-ends" in await run.job.files.text(record.history_file)
    assert len(run.state["messages"]) == 44


async def test_the_model_can_choose_its_moment(model):
    twice = use("compact_conversation") + use("compact_conversation")
    script = scripted(model, *fetches(3), twice, use("fetch", number=9), say("Done."))
    run = await Run(worker(model, 128_000)).start(script.marker)

    assert [each.trigger for each in (await run.meter()).compactions] == ["model"]
    assert "THE-SUMMARY" in script.turns[-1].text
    assert "page-1-ends" not in script.turns[-1].text
    assert "a phase is done" in str(script.turns[0].body["tools"])


@pytest.mark.parametrize("text", ["filler " * 150, "<&>" * 350, "漢字" * 125], ids=["words", "markup", "chinese"])
async def test_summary_requests_fit_when_the_history_is_four_windows_long(model, text):
    script = scripted(model, say("Done."))
    await Run(worker(model)).start(script.marker, AIMessage(text * 40), *chatter(62, text))

    assert max(map(size, script.calls)) <= WINDOW
    assert max(call.text.count("漢") * 2 for call in script.calls) <= WINDOW
    seen = set(re.findall(r"said-(\d+)", " ".join(call.text for call in script.calls)))
    assert len(seen) == 62
    assert "THE-SUMMARY" in script.summaries[-1].text


async def test_later_instructions_outlast_a_summary_too(model):
    script = scripted(model, *fetches(20), say("Done."))
    await Run(worker(model)).start(script.marker, AIMessage("Yes."), HumanMessage("Answer in French."))
    assert script.summaries
    assert "Answer in French." in script.turns[-1].text


async def test_a_summary_is_not_streamed_as_the_reply(model):
    script = scripted(model, say("The reply."))
    run = await Run(worker(model)).open()
    given = {"messages": [script.marker, *chatter(20)]}
    streamed = [message.text async for message, _ in run.graph.astream(given, run.config, stream_mode="messages")]
    assert script.summaries
    assert "".join(streamed) == "The reply."


@pytest.mark.parametrize(
    "bad",
    [
        refuse(400, "No summaries today."),
        Reply("I cannot help.", ending="content_filter"),
        Reply("It fetched", ending="length"),
        say(" "),
        say("<think>What did it fetch?</think>"),
    ],
    ids=["error", "refused", "cut off", "empty", "only reasoning"],
)
async def test_a_failed_summary_changes_nothing(model, bad):
    replies = [*fetches(3), use("compact_conversation"), say("Done.")]
    script = scripted(model, *replies, summary=lambda call: bad)
    run = await Run(worker(model)).start(script.marker)
    assert script.summaries
    assert all(f"page-{number}-ends" in script.turns[-1].text for number in range(3))
    assert (await run.meter()).compactions == []


async def test_a_run_that_cannot_go_on_without_a_summary_fails_and_can_be_retried(model):
    summaries = [refuse(400, "No summaries today.")]
    script = scripted(model, say("Done."), summary=lambda call: summaries[-1])
    run = Run(worker(model))
    with pytest.raises(RunFailed, match="No summaries today"):
        await run.start(script.marker, *chatter(20))
    assert script.turns == []
    summaries.append(say("THE-SUMMARY"))
    await run.send(None)
    assert len(run.state["messages"]) == 42


async def test_a_step_that_runs_again_records_its_compaction_once(model):
    script = scripted(model, refuse(500, "Oops."), say("Done."))
    run = Run(worker(model))
    with pytest.raises(RunFailed):
        await run.start(script.marker, *chatter(20))
    await run.send(None)
    assert len((await run.meter()).compactions) == 1


@pytest.mark.parametrize("words", [1600, 8000])
async def test_large_tool_results_that_come_together_all_stay_reachable(model, words):
    def open_one(call):
        script.paths = re.findall(r"/large_tool_results/[\w.-]*\w", "\n".join(call.tool_results))
        return use("grep", pattern="page-2-ends", path="/large_tool_results/")

    script = scripted(model, sum(fetches(6, words=words), Reply()), open_one, say("Done."))
    run = await Run(worker(model, 12_000)).start(script.marker)

    assert max(map(size, script.calls)) <= 12_000
    texts = " ".join([await run.job.files.text(f"tasks/t1{path}") for path in set(script.paths)])
    assert all(f"page-{number}-ends" in texts for number in range(6))
    assert "/large_tool_results/" in script.turns[-1].tool_results[-1]


async def test_a_repeated_call_id_does_not_overwrite_a_large_result(model):
    script = scripted(model, *fetches(2, words=30_000), say("Done."))
    run = await Run(worker(model, 128_000)).start(script.marker)
    assert len([path for path in await run.paths() if "large_tool_results" in path]) == 2


async def test_a_request_that_the_provider_finds_too_long_is_compacted_and_sent_again(model):
    script = scripted(model, *fetches(3), refuse(400, "This model's maximum context length is less."), say("Done."))
    run = await Run(worker(model, 128_000)).start(script.marker)
    assert run.state["messages"][-1].text == "Done."
    assert size(script.turns[-1]) < size(script.turns[-2])


async def test_the_providers_own_count_brings_compaction_forward(model):
    def dense(call):
        return Reply(tools=use("fetch", number=call.turn).tools, tokens=(2 * size(call), 5))

    script = scripted(model, *[dense] * 25, say("Done."))
    await Run(worker(model, 20_000)).start(script.marker)
    assert 16_000 < max(2 * size(call) for call in script.turns) <= 20_000


async def test_a_request_that_cannot_fit_is_not_sent(model):
    script = scripted(model, say("Done."))
    with pytest.raises(RunFailed, match="lean=True"):
        await Run(worker(model, 600)).start(script.marker)
    assert script.calls == []


async def test_the_window_of_a_model_with_no_profile_is_a_setting(model, monkeypatch):
    monkeypatch.setenv("TOWPATH_MODEL_BASE_URL", model.url)
    monkeypatch.setenv("TOWPATH_CONTEXT_TOKENS", str(WINDOW))
    script = scripted(model, say("Done."))
    await Run(create_worker("openai:local", summary_model="openai:cheap")).start(script.marker, *chatter(20))
    assert {call.body["model"] for call in script.summaries} == {"cheap"}
    assert size(script.turns[0]) < WINDOW


async def test_the_thresholds_can_be_moved(model):
    script = scripted(model, say("Done."))
    await Run(worker(model, 100_000, compact_at=0.1, compact_keep=0.03)).start(script.marker, *chatter(20))
    assert 5 <= script.turns[0].text.count("said-") - script.turns[0].messages[1]["content"].count("said-") <= 12
    with pytest.raises(ValueError, match="compact_keep < compact_at"):
        worker(model, compact_at=85)


async def test_a_summarisation_middleware_of_the_users_sets_the_policy(model):
    script = scripted(model, *fetches(3), say("Done."))
    own = SummarizationMiddleware(
        chat(model),
        backend=StateBackend(),
        trigger=("messages", 7),
        keep=("messages", 2),
        summary_prompt="Summarise this part, my way. {messages}",
    )
    await Run(worker(model, 128_000, middleware=[own])).start(script.marker)
    assert ["my way" in call.text for call in script.summaries] == [True]
    with pytest.raises(ValueError, match="saves no history"):
        worker(model, middleware=[langchain.SummarizationMiddleware(chat(model))])


@pytest.mark.parametrize("editing", [True, False])
async def test_context_editing_clears_stale_tool_results_from_the_request_only(model, editing):
    script = scripted(model, *fetches(8, words=1500), say("Done."))
    run = await Run(worker(model, 24_000, context_editing=editing)).start(script.marker)
    assert ("page-0-ends" not in script.turns[-1].text) == editing
    assert "page-7-ends" in script.turns[-1].text
    assert "page-0-ends" in run.state["messages"][2].text
    assert script.summaries == []


async def test_context_editing_clears_no_result_before_it_has_been_read(model):
    script = scripted(model, sum(fetches(6, words=1400), Reply()), say("Done."))
    await Run(worker(model, 24_000, context_editing=[langchain.ClearToolUsesEdit(trigger=1)])).start(script.marker)
    assert script.turns[-1].text.count("-ends") == 6


def test_a_forks_own_task_outlasts_a_summary():
    task = FORK_PREAMBLES[0] + "rule " * 1800 + "FINAL"
    covered = [HumanMessage("The parent's prompt."), *chatter(3), HumanMessage(task), AIMessage("Begun.")]
    assert summary_message(covered, "So far.", "/history.md", WINDOW).text.startswith(f"The parent's prompt.\n\n{task}")
