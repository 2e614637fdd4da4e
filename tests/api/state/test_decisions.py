"""Single decisions of the reconciler, with no host."""

import sys
import uuid
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from towpath import JobSpec, Limits, Result
from towpath_api.reconciler.dispatch import needs_dispatch
from towpath_api.state import user_actions
from towpath_api.state.job import advance, settle
from towpath_api.state.new_job import new_job
from towpath_api.state.observations import DispatchAck, Observations, TaskResult, ThreadObservation
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.supervisor_result import MOST_RESTARTS
from towpath_api.state.task import acknowledge
from towpath_api.state.views import task_counts
from towpath_store.commands import TaskCommand, TaskLaunch, planned_task_id
from towpath_store.gate_result import GateResult
from towpath_store.graph_info import WorkerSpec
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import JobKey
from towpath_store.receipts import issue_receipt
from towpath_store.task_record import Park
from towpath_store.telemetry import RunFailure, RunReport

pytestmark = pytest.mark.unit


class Job:
    """A job with its tasks `0`, `1`... started, on a host that does at once what it is asked."""

    def __init__(self, tasks=1, **limits):
        self.id, self.now = str(uuid.uuid4()), 1000.0
        job_request = JobRequest(spec=JobSpec(prompt="Go.", limits=Limits(**limits)))
        self.snapshot = new_job(JobKey("owner", self.id), "owner", job_request, "model", self.now)
        launches = [TaskLaunch(id=str(n), worker="w", graph_id="w", description="Do it.") for n in range(tasks)]
        self.advance(commands=[TaskCommand(id="m", sender=self.id, order=(0, 0), kind="launch", launches=launches)])

    @property
    def record(self):
        return self.snapshot.job

    def advance(self, **observations):
        update = JobUpdate(self.snapshot, self.now)
        for record in filter(needs_dispatch, self.snapshot.active):
            acknowledge(
                update,
                DispatchAck(record.id, record.generation, tuple(request.key for request in record.run_requests), "run"),
            )
        advance(update, Observations(**observations), request_seconds=10**6)
        self.snapshot = update.finish()[0]

    def control(self, change, *arguments):
        update = JobUpdate(self.snapshot, self.now)
        change(update, *arguments)
        settle(update)
        self.snapshot = update.finish()[0]

    def see(self, thread, state, gate_result=None, **details):
        self.advance(
            threads=[ThreadObservation(thread, self.snapshot.find(thread).generation, state, "run", **details)],
            gate_result=gate_result,
        )

    def deliver(self, tasks):
        receipt = issue_receipt(self.id, Result(text="Waiting."), [], [], datetime.now(UTC))
        self.see(self.id, "done", GateResult(seen=self.record.revision, tasks=tasks, receipt=receipt))


@pytest.mark.parametrize(
    ("known", "status"),
    [
        ({"0": "1:succeeded"}, "succeeded"),
        (None, "succeeded"),  # a receipt of the last release
        ({}, "running"),
        ({"0": "0:failed"}, "running"),
        ({"0": "cancel sent"}, "running"),
        ({"0": "1:succeeded", "unknown": ""}, "running"),
    ],
)
def test_a_receipt_counts_only_if_it_knew_each_outcome(known, status):
    job = Job()
    job.see("0", "done", outcome=TaskResult("Found."))
    job.deliver(known)
    assert job.record.status == status


def test_a_supervisor_that_keeps_missing_a_task_is_not_restarted_for_ever():
    job, pauses = Job(), []
    while job.record.open:
        job.deliver({})
        pauses.append(job.record.supervisor.not_before - job.now)
        job.now += 10
        job.advance()
        assert len(pauses) <= MOST_RESTARTS + 1
    assert pauses[:MOST_RESTARTS] == [0, 1, 2]
    assert (job.record.error.code, job.snapshot.tasks["0"].phase) == ("no_result", "cancelled")


def test_any_number_of_late_messages_can_restart_a_supervisor():
    job = Job(tasks=0)
    receipt = issue_receipt(job.id, Result(text="Done."), [], [], datetime.now(UTC))
    for _ in range(MOST_RESTARTS * 2):
        gate_result = GateResult(seen=job.record.revision, tasks={}, receipt=receipt)
        job.control(user_actions.add_message, "message", "And this.")
        job.see(job.id, "done", gate_result)
    job.deliver({})
    assert job.record.status == "succeeded"


def test_a_plans_failure_does_not_count_once_the_task_has_been_retried():
    job = Job()
    job.control(user_actions.cancel)
    job.control(user_actions.retry)
    job.see(job.id, "failed", failure=RunFailure(code="task_failed", message="Task 1 did not succeed: The job ended."))
    assert (job.record.status, job.snapshot.tasks["0"].phase) == ("running", "running")
    assert [request.kind for request in job.record.supervisor.run_requests] == ["message"]


def test_tasks_go_on_if_a_cancel_stored_them_and_not_the_job_record():
    job = Job()
    record = job.record
    job.control(user_actions.cancel)
    job.snapshot = type(job.snapshot)(job.snapshot.job_key, record, job.snapshot.job_request, job.snapshot.tasks)
    job.advance()
    assert [request.kind for request in job.snapshot.tasks["0"].run_requests][-1] == "continue"


def test_a_question_that_cannot_be_read_fails_only_its_task():
    job = Job(tasks=2)
    job.see("0", "paused", interrupts=[{"id": "a", "value": "Well?", "response_schema": "not an object"}])
    assert [task.phase for task in job.snapshot.tasks.values()] == ["failed", "running"]
    assert job.record.status == "running"


def lines_run(work):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(None)
    return count


def test_the_work_of_a_retry_grows_in_step_with_the_tasks():
    def retry(tasks):
        job = Job(tasks, max_tasks=tasks)
        job.control(user_actions.cancel)
        lines = lines_run(lambda: job.control(user_actions.retry))
        assert all(task.open for task in job.snapshot.tasks.values())
        return lines

    assert retry(800) < 8.5 * retry(100)


@pytest.mark.parametrize("until", ["news", "settled"])
def test_the_work_of_a_pass_does_not_grow_with_the_tasks(until):
    def one_outcome(tasks):
        job = Job(tasks, max_tasks=tasks, max_parallel=4)
        for number in range(tasks // 2):
            job.see(str(number), "done", outcome=TaskResult("Found."))
        park = Park(seen=job.record.revision, until=until)
        job.see(job.id, "paused", interrupts=[{"id": "park", "value": park.model_dump()}])
        lines = lines_run(lambda: job.see(str(tasks // 2), "done", outcome=TaskResult("Found.")))
        assert task_counts(job.snapshot) == {"succeeded": tasks // 2 + 1, "running": 4, "queued": tasks // 2 - 5}
        return lines

    assert one_outcome(400) <= 1.02 * one_outcome(20)


def test_a_task_that_waits_for_its_own_tasks_gives_up_its_slot():
    job = Job(tasks=2, max_parallel=1)
    job.see("0", "paused", interrupts=[{"id": "park", "value": Park(seen=job.record.revision).model_dump()}])
    assert (job.snapshot.index.phases["running"], task_counts(job.snapshot)) == (1, {"running": 2})


def planned_job(count):
    job = Job(tasks=0)
    spec = JobSpec(prompt="Go.", tasks=[{"worker": "w", "description": str(n)} for n in range(count)])
    job.snapshot = replace(job.snapshot, job_request=JobRequest(spec=spec))
    return job


def test_a_plan_that_was_stored_in_part_is_completed_in_its_order():
    job, workers = planned_job(3), [WorkerSpec(name="w", description="", graph_id="g", update_strategy="enqueue")]
    before = job.snapshot
    job.advance(workers=workers)
    last = planned_task_id(job.id, 2)
    job.snapshot = replace(before, tasks={last: job.snapshot.tasks[last]})
    job.advance(workers=workers)
    tasks = job.snapshot.changed_after(0)
    assert [(task.description, task.index, task.generation) for task in tasks] == [(str(n), n, 1) for n in range(3)]
    assert {(task.graph_id, task.update_strategy) for task in tasks} == {("g", "enqueue")}


def test_a_plan_whose_worker_is_gone_fails_the_job():
    job = planned_job(1)
    job.advance(workers=[])
    assert (job.record.error.code, job.snapshot.tasks) == ("unknown_worker", {})


def test_a_pause_and_a_deadline_keep_their_length_when_the_clock_is_set_back():
    job = Job(max_seconds=60)
    job.see("0", "failed", failure=RunFailure(code="x", message="It broke.", retry="counted"))
    job.now -= 300
    job.advance()
    assert job.snapshot.tasks["0"].phase == "queued"
    job.now += 1.5
    job.advance()
    assert job.snapshot.tasks["0"].phase == "running"
    job.now += 59
    job.advance()
    assert (job.record.error.code, job.record.error.limit) == ("deadline_exceeded", "max_seconds")


@pytest.mark.parametrize("skew", [-300, 300])
def test_a_sign_of_life_is_dated_by_the_jobs_clock(skew):
    job = Job()
    job.advance(reports={"0": RunReport(at=job.now + skew)})
    assert job.snapshot.tasks["0"].seen_at == job.now


def test_the_clock_stops_only_while_nothing_runs():
    job = Job(tasks=2, max_seconds=100)
    job.see(job.id, "paused", interrupts=[{"id": "park", "value": Park(seen=1, until="settled").model_dump()}])
    job.see("0", "paused", interrupts=[{"id": "question", "value": "Why?"}])
    job.now += 60
    job.see("1", "done", outcome=TaskResult("Found."))
    job.now += 1000
    job.control(user_actions.answer, job.snapshot.tasks["0"].questions[0].id, "Because.")
    assert (job.record.status, job.record.seconds) == ("running", 60)


@pytest.mark.parametrize(
    ("ending", "retried", "open_after"),
    [("cancelled", None, "123"), ("cancelled", "2", "2"), ("failed", None, "123"), ("failed", "2", "123")],
)
def test_a_cancel_holds_over_a_retry(ending, retried, open_after):
    job = Job(tasks=4)
    job.control(user_actions.cancel_task, "0")
    job.see("1", "failed", failure=RunFailure(code="x", message="It broke."))
    if ending == "failed":
        job.see(job.id, "failed", failure=RunFailure(code="x", message="It broke."))
    else:
        job.control(user_actions.cancel)
    job.control(*((user_actions.retry_task, retried) if retried else (user_actions.retry,)))
    job.advance()
    assert (job.record.open, "".join(key for key, task in job.snapshot.tasks.items() if task.open)) == (
        True,
        open_after,
    )


def test_a_task_can_be_left_out_of_the_retry_of_a_cancelled_job():
    job = Job(tasks=2)
    job.control(user_actions.cancel)
    job.control(user_actions.cancel_task, "0")
    job.control(user_actions.retry)
    assert [task.open for task in job.snapshot.tasks.values()] == [False, True]


def test_a_plan_that_failed_because_every_task_was_cancelled_restarts_them():
    job = Job()
    job.control(user_actions.cancel_task, "0")
    job.see(job.id, "failed", failure=RunFailure(code="task_failed", message="Task 1 did not succeed."))
    job.control(user_actions.retry)
    assert job.snapshot.tasks["0"].open
