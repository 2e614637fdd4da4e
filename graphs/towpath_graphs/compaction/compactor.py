"""One compaction. The thread's messages are never changed: an event says how they are shown from now on."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from deepagents.backends.protocol import BackendProtocol
from langchain_core.messages import AnyMessage, HumanMessage

from towpath.models.job import Compaction, CompactionRequest
from towpath_graphs._compat import Summariser, is_overflow
from towpath_graphs.compaction import history
from towpath_graphs.files.access import scratch_file
from towpath_graphs.model.endings import answer_text
from towpath_graphs.model.notices import is_notice
from towpath_graphs.model.resolve import window_of
from towpath_graphs.model.tokens import clip, message_tokens
from towpath_graphs.runtime.context import current_run, inline_name

Trigger = Literal["automatic", "model", "user"]
SummaryEvent = Mapping[str, Any]
"""deepagents' `SummarizationEvent`, with its `number` and the `preview` size of the messages that it kept."""

BATCH_SHARE = 0.7
FILLED_SHARE = 0.75
"""How much of the window a request may take just after a compaction."""


class Compactor:
    """Saves the history, then summarises it. If either fails it raises, and nothing has changed."""

    def __init__(self, summariser: Summariser, backend: BackendProtocol) -> None:
        self.summariser = summariser
        self._backend = backend

    def view(self, messages: Sequence[AnyMessage], event: SummaryEvent | None) -> list[AnyMessage]:
        """The messages as the model sees them. Notices from before the compaction are out of date, and left out."""
        view = self._summary_and_tail(messages, event)
        stale = 1 + event["created_at_index"] - event["cutoff_index"] if event else 0
        return [*_without_notices(view[:stale]), *view[stale:]]

    def _summary_and_tail(self, messages: Sequence[AnyMessage], event: SummaryEvent | None) -> list[AnyMessage]:
        view = self.summariser.view(messages, event)
        if event and (preview := event.get("preview")):
            for at, index in enumerate(range(event["cutoff_index"], event["created_at_index"]), 1):
                if at < len(view) and history.is_over(view[at], preview):
                    view[at] = history.previewed(view[at], preview, _spill_file(index))
        return view

    async def compact(
        self, messages: Sequence[AnyMessage], event: SummaryEvent | None, *, window: int, overhead: int, asked: bool
    ) -> SummaryEvent | None:
        """The next event, or None if there is nothing to gain. `overhead` is the rest of the request."""
        view = self._summary_and_tail(messages, event)
        room = int(window * FILLED_SHARE) - overhead
        cutoff = max(1, self.summariser.cutoff(view))
        if asked and cutoff == 1:
            cutoff = max(1, history.last_turn(view))
        fits = message_tokens(_without_notices(view[1:])) <= max(room - message_tokens(view[:1]), 0)
        if len(view) < 2 or (cutoff == 1 and fits):
            return None
        path = f"/conversation_history/history{inline_name()}.md"
        await self.save(path, history.transcript(_without_notices(messages)))
        shift = len(messages) - len(view)
        summary = await self._summarise(view[:cutoff], window) if cutoff > 1 else (event or {}).get("summary", "")
        opening = history.summary_message(messages[: shift + cutoff], summary, path, window)
        room = max(room - message_tokens([opening]), window // 10)
        tail, preview = messages[shift + cutoff :], None
        shown = _without_notices(tail)
        if message_tokens(shown) > room and not (preview := history.preview_tokens(shown, room)):
            summary = await self._summarise([opening, *tail], window)
            opening, tail = history.summary_message(messages, summary, path, window), []
        kept_from = len(messages) - len(tail)
        for index, message in enumerate(tail, kept_from):
            if preview and history.is_over(message, preview):
                await self.save(_spill_file(index), message.text)
        return {
            "cutoff_index": kept_from,
            "summary_message": opening,
            "file_path": path,
            "created_at_index": len(messages),
            "summary": clip(summary, window),
            "preview": preview,
            "number": (event or {}).get("number", 0) + 1,
        }

    async def save(self, path: str, text: str) -> None:
        """Write a file that the model will be pointed to."""
        if error := (await self._backend.awrite(path, text)).error:
            raise OSError(f"{path} could not be written: {error}")

    async def _summarise(self, messages: list[AnyMessage], window: int) -> str:
        """Fold the messages into a summary, in requests that fit. A request that overflows is halved."""
        own = window_of(self.summariser.model)
        tokens = int(min(own, max(window, own // 2)) * BATCH_SHARE)
        for _ in range(2):
            try:
                return await self._fold(messages, tokens)
            except Exception as error:
                if not is_overflow(error):
                    raise
                tokens //= 2
        return await self._fold(messages, tokens)

    async def _fold(self, messages: list[AnyMessage], tokens: int) -> str:
        summary, aim = "", clip(messages[0].text, tokens // 12)
        carried: list[AnyMessage] = []
        for batch in history.batches(_without_notices(messages), tokens):
            summary = answer_text(await self.summariser.summarise([*carried, *batch]))
            carried = [HumanMessage(f"{aim}\n\n[Summary of what came before]\n{clip(summary, tokens // 6)}")]
        return summary


async def record_compaction(event: SummaryEvent, trigger: Trigger, before: int, after: int) -> None:
    """Show a compaction on the job's page. A step that runs again replaces its own record."""
    if run := await current_run():
        file = scratch_file(run, event["file_path"])
        again = [each for each in run.report.compactions if each.history_file == file][event["number"] - 1 :]
        new = Compaction(
            at=datetime.now(UTC), trigger=trigger, tokens_before=before, tokens_after=after, history_file=file
        )
        run.report.compactions = [*(each for each in run.report.compactions if each not in again), new]
        await run.save_report()


async def record_request_outcome(outcome: str, error: str | None = None) -> None:
    """Tell the user what came of their newest request for a compaction."""
    if (run := await current_run()) and (asked := (await run.job()).compaction_asked_at):
        run.report.compaction_request = CompactionRequest(at=asked, outcome=outcome, error=error and error[:500])
        await run.save_report()


def _without_notices(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    return [message for message in messages if not is_notice(message)]


def _spill_file(index: int) -> str:
    return f"/large_tool_results/message-{index + 1}{inline_name()}.txt"
