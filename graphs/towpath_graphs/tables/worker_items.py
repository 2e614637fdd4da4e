"""A map with a `worker`: each item is a task, and the map's thread checks its result."""

from collections import defaultdict
from collections.abc import Iterable

from towpath.models.table import RowCounts
from towpath_graphs.model.reasoning_tags import without_reasoning
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tables import wording
from towpath_graphs.tables.draft import Draft
from towpath_graphs.tables.item_answer import ASKS, ERROR_CHARS, answer_of
from towpath_graphs.tables.items import Items
from towpath_graphs.tables.launches import launch, send_back
from towpath_graphs.tables.question import Question
from towpath_graphs.tasks.state import Tasks
from towpath_store.commands import TaskLaunch
from towpath_store.files.job_path import JobPath
from towpath_store.graph_info import WorkerSpec
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Answer, Item, Manifest, Page, item_task_id
from towpath_store.task_record import TaskRecord

LARGEST_SHARE = 100


async def whole_result(run: RunContext, record: TaskRecord) -> str:
    """A task's result, of which its record holds only the beginning."""
    if record.result_file and record.result_chars > len(record.result or ""):
        return without_reasoning(await run.job_store.files.text(record.result_file) or "")
    return without_reasoning(record.result or "")


def may_ask_again(run: RunContext, record: TaskRecord) -> bool:
    """Twice, and twice more for each retry."""
    return len(record.applied_commands) < (ASKS - 1) * run.record.attempts


class WorkerItems:
    """Its methods return the tasks that they have started or sent back."""

    def __init__(self, run: RunContext, store: MapStore, manifest: Manifest, worker: WorkerSpec) -> None:
        self._run, self._store, self._manifest, self._worker = run, store, manifest, worker
        self._question = Question(manifest.request.spec.item_schema, cite=manifest.request.spec.cite)
        self._items = Items(manifest, run.job_store.files)

    async def take(self, outcomes: Iterable[TaskRecord], tasks: Tasks) -> Tasks:
        """Store the answer of each task that has ended, or tell the task why it is refused."""
        by_page, again = defaultdict(list), Tasks()
        for record in outcomes:
            if record.item is not None and not record.open:
                by_page[self._manifest.page_of(record.item)].append(record)
        for number, records in by_page.items():
            page = await self._store.page(self._manifest, number)
            before = _counts(page)
            for record in records:
                again |= await self._judge(record, page, tasks)
            await self._save(number, page, before)
        return again

    async def start(self, tasks: Tasks) -> Tasks:
        """With no task open: start the items that have none and, after a retry, send back those that were refused."""
        launches, again, share = [], Tasks(), await self._share()
        for number in (number for number, count in enumerate(self._manifest.pending) if count):
            page = await self._store.page(self._manifest, number)
            before, known = _counts(page), dict(page.answers)
            for index, item in enumerate(page.items, page.start):
                task_id, answer = item_task_id(self._store.id, index), page.answers.get(index)
                if answer and (answer.error is None or answer.attempt >= self._run.record.attempts):
                    continue
                if item.problem:
                    page.answers[index] = self._failure(index, item, item.problem)
                elif task_id not in tasks:
                    launches.append(await self._launch(index, item, share))
                elif record := await self._run.job_store.task(task_id):
                    again |= await self._judge(record, page, tasks)
            if page.answers != known:
                await self._save(number, page, before)
        return again | await launch(self._run, launches)

    async def _judge(self, record: TaskRecord, page: Page, tasks: Tasks) -> Tasks:
        index = record.item or 0
        item = page.items[index - page.start]
        if record.error:
            page.answers[index] = self._failure(index, item, record.error.message)
            return {}
        draft = Draft(self._question, (await self._items.shown(item)).evidence)
        draft.doubted.update(self._question.fields if record.applied_commands else ())
        await draft.take(await whole_result(self._run, record))
        if draft.problems and may_ask_again(self._run, record):
            return await send_back(self._run, tasks[record.id], wording.refusal(wording.listed(draft.problems)))
        page.answers[index] = answer = answer_of(index, item, draft)
        answer.attempt, answer.usage, answer.seconds = self._run.record.attempts, record.usage, record.seconds
        return {}

    def _failure(self, index: int, item: Item, error: str) -> Answer:
        return Answer(index=index, digest=item.digest, error=error[:ERROR_CHARS], attempt=self._run.record.attempts)

    async def _save(self, number: int, page: Page, before: RowCounts) -> None:
        await self._store.replace_answers(number, page.answers.values())
        after, rows = _counts(page), self._run.report.rows or RowCounts()
        changes = {"done": rows.done + after.done - before.done, "failed": rows.failed + after.failed - before.failed}
        self._run.report.rows = rows.model_copy(update=changes)
        await self._run.save_report()

    async def _share(self) -> list[str] | None:
        """A row's task gets the job's other inputs. With the file of rows, it could answer for the wrong row."""
        names = self._run.record.inputs
        if names is None:
            names = [JobPath.input_name(info.path) for info in await self._run.job_store.files.listing(JobPath.INPUTS)]
        others = [name for name in names if name != self._manifest.source]
        return others if len(others) <= LARGEST_SHARE else self._run.record.inputs

    async def _launch(self, index: int, item: Item, share: list[str] | None) -> TaskLaunch:
        if self._manifest.source:
            about = (await self._items.shown(item)).whole
        else:
            path, share = JobPath.model_input(str(item.key)), [str(item.key)]
            about = "\n\n".join(
                filter(None, [self._manifest.request.prompt, self._manifest.context, f"The item: {path}"])
            )
        worker = self._worker
        return TaskLaunch(
            id=item_task_id(self._store.id, index),
            worker=worker.name,
            graph_id=worker.graph_id,
            url=worker.url,
            update_strategy=worker.update_strategy,
            description=f"{about}\n\n{self._question.instructions}",
            inputs=share,
            item=index,
        )


def _counts(page: Page) -> RowCounts:
    failed = sum(answer.error is not None for answer in page.answers.values())
    return RowCounts(done=len(page.answers) - failed, failed=failed)
