"""The task that answers one page of a map. It stores each answer before it asks for the next."""

import asyncio
from collections.abc import Iterator

from langchain_core.language_models import BaseChatModel

from towpath.models.spec import Limits
from towpath.models.table import RowCounts
from towpath_graphs.provider.endpoints import endpoint_of
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import RunFailed, record_failure
from towpath_graphs.tables.item_answer import ERROR_CHARS, ItemAsker
from towpath_graphs.tables.items import Items
from towpath_graphs.tables.model_calls import CallFailed, ModelCalls
from towpath_graphs.tables.question import Question
from towpath_graphs.tables.spend import unreported
from towpath_store.map_request import Batch
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Answer, Item, Manifest, Page
from towpath_store.telemetry import RunFailure

REPORT_SECONDS = 2.0
"""Each report costs a pass of the reconciler, and several batches report side by side."""
HOPELESS = 10
"""A batch stops once the provider has refused this many of its items and answered none."""


async def run_batch(run: RunContext, batch: Batch, model: BaseChatModel) -> list[Answer]:
    """Return the batch's own answers. Raises `RunFailed` if it must wait for the provider, or cannot go on."""
    store = MapStore(run.store, run.job_key, str(run.record.parent))
    if (manifest := await store.manifest()) is None:
        raise FileNotFoundError("the batch's map has been deleted")
    page, limits = await store.page(manifest, batch.page), (await run.job()).limits
    own, endpoint = [answer for answer in page.answers.values() if not answer.reused], endpoint_of(model, {})
    run.report.usage += unreported(own, run.report.usage, endpoint.model, endpoint.url)
    await _BatchRun(run, batch, store, manifest, page, limits, ModelCalls(model, limits.task_retries)).run()
    return [answer for _, answer in sorted(page.answers.items()) if not answer.reused]


class _BatchRun:
    def __init__(
        self,
        run: RunContext,
        batch: Batch,
        store: MapStore,
        manifest: Manifest,
        page: Page,
        limits: Limits,
        calls: ModelCalls,
    ) -> None:
        self._run, self._number, self._store, self._page, self._calls = run, batch.page, store, page, calls
        self._width = min(batch.width, limits.max_parallel)
        self._question = Question(manifest.request.spec.item_schema, cite=manifest.request.spec.cite)
        self._items = Items(manifest, run.job_store.files)
        self._unsaved: list[Answer] = []
        self._saving = asyncio.Lock()
        self._errors: list[Exception] = []
        self._refused = 0
        self._answered = any(answer.error is None for answer in page.answers.values())

    async def run(self) -> None:
        """After an error no item is begun, and those in flight are finished, so that none is paid for twice."""
        page, attempt = self._page, self._run.record.attempts
        for index in [index for index, answer in page.answers.items() if answer.error and answer.attempt < attempt]:
            del page.answers[index]
        waiting = iter(
            [(index, item) for index, item in enumerate(page.items, page.start) if index not in page.answers]
        )
        self._run.reports_each_call = False
        reporting = asyncio.create_task(self._keep_reporting())
        try:
            await asyncio.gather(*(self._work(waiting) for _ in range(self._width)))
        finally:
            reporting.cancel()
            self._calls.close()
        self._run.report.rows = self._counts()
        if self._errors and isinstance(error := self._errors[0], RunFailed):
            raise await record_failure(error.failure)
        await self._run.save_report()
        if self._errors:
            raise self._errors[0]
        await self._store.replace_answers(self._number, page.answers.values())

    async def _work(self, waiting: Iterator[tuple[int, Item]]) -> None:
        try:
            while not self._errors and (taken := next(waiting, None)):
                answer = await self._answer(*taken)
                answer.attempt = self._run.record.attempts
                await self._save(answer)
        except Exception as error:
            self._errors.append(error)

    async def _answer(self, index: int, item: Item) -> Answer:
        if item.problem:
            return Answer(index=index, digest=item.digest, error=item.problem)
        shown = await self._items.shown(item)
        try:
            answer = await ItemAsker(
                self._calls, self._question, self._store, self._number, index, item, shown
            ).answer()
        except CallFailed as error:
            self._refused += 1
            if self._refused >= HOPELESS and not self._answered:
                raise RunFailed(RunFailure(code="model_error", message=str(error))) from None
            return Answer(index=index, digest=item.digest, error=str(error)[:ERROR_CHARS])
        self._answered = True
        return answer

    async def _save(self, answer: Answer) -> None:
        """Answers that come during one write share the next."""
        self._unsaved.append(answer)
        async with self._saving:
            if answer.index not in self._page.answers:
                answers = list(self._unsaved)
                await self._store.add_answers(self._number, answers)
                del self._unsaved[: len(answers)]
                self._page.answers.update((each.index, each) for each in answers)

    def _counts(self) -> RowCounts:
        own = [answer.error is None for answer in self._page.answers.values() if not answer.reused]
        return RowCounts(done=sum(own), failed=len(own) - sum(own))

    async def _keep_reporting(self) -> None:
        """A report for each call would cost more than the call."""
        report = self._run.report
        saved = self._run.record.rows or RowCounts(), report.usage, report.wait
        while True:
            report.rows = self._counts()
            if saved != (now := (report.rows, report.usage, report.wait)):
                saved = now
                try:
                    await self._run.save_report()
                except Exception as error:
                    self._errors.append(error)
                    return
            await asyncio.sleep(REPORT_SECONDS)
