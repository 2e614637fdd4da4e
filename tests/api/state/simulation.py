"""A world for the reconciler's decisions: a host whose runs end in any way, and a reconciler that can crash."""

import random
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain

from towpath import JobSpec, Limits, PlannedTask, Result, Usage
from towpath_api.errors import Problem
from towpath_api.reconciler.dispatch import needs_dispatch
from towpath_api.state import user_actions
from towpath_api.state.job import advance, settle
from towpath_api.state.new_job import new_job
from towpath_api.state.observations import DispatchAck, Observations, TaskResult, ThreadObservation
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.stages import in_write_order
from towpath_api.state.task import acknowledge
from towpath_store.commands import TaskCommand, TaskLaunch, planned_task_id
from towpath_store.gate_result import GateResult
from towpath_store.graph_info import WorkerSpec
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import JobKey
from towpath_store.receipts import issue_receipt
from towpath_store.task_record import Park
from towpath_store.telemetry import RunFailure, RunReport


@dataclass
class Run:
    key: str
    kind: str
    state: str = "running"
    details: dict = field(default_factory=dict)


@dataclass
class Mind:
    """What a supervisor's checkpoint holds."""

    launched: list = field(default_factory=list)
    reported_outcome: dict = field(default_factory=dict)
    seen: int = 0


class World:
    def __init__(self, seed, stages=0):
        self.random = rng = random.Random(seed)
        self.now = 86_390.0  # shortly before midnight
        limits = Limits(
            max_parallel=rng.randint(1, 4),
            task_retries=rng.randint(0, 2),
            max_tokens=rng.choice([800, 10**9, 10**9, 10**9]),
            max_seconds=rng.choice([4, 10**6, 10**6]),
            task_seconds=rng.choice([20, 10**6]),
        )
        self.id = str(uuid.UUID(int=rng.getrandbits(128)))
        plan = [
            PlannedTask(worker="w", description="Do it.", id=n, needs=rng.sample(range(n), rng.randint(0, min(n, 2))))
            for n in range(stages)
        ]
        rng.shuffle(plan)
        job_request = JobRequest(spec=JobSpec(prompt="Go.", limits=limits, tasks=plan or None))
        self.snapshot = new_job(JobKey("owner", self.id), "owner", job_request, "model", self.now)
        self.runs = defaultdict(list)
        self.minds = defaultdict(Mind)
        self.planned = [planned_task_id(self.id, n) for n in range(stages)]
        self.minds[self.id].launched += self.planned
        self.commands, self.reports, self.gate_result, self.acks = {}, {}, None, []
        self.told = Counter()
        self.pass_due, self.next_look, self.half_stored = True, None, False

    # The reconciler

    def reconcile(self, crash=None):
        self.pass_due = False
        update = JobUpdate(self.snapshot, self.now)
        acks, self.acks = self.acks, []
        for ack in acks:
            acknowledge(update, ack)
        watched = [
            each
            for each in update.snapshot.records
            if each.phase in ("running", "parked", "asking") and not each.run_requests
        ]
        observations = Observations(
            list(map(self.look, watched)),
            list(self.commands.values()),
            dict(self.reports),
            self.gate_result,
            [WorkerSpec(name="w", description="W.", graph_id="w")],
        )
        advance(update, observations, request_seconds=10**6)
        snapshot, changed = update.finish()
        self.next_look = update.next_look
        if crash == "storing":
            self.cut_short(snapshot, changed)
            return
        for task in changed:
            if task.phase == "running" and self.snapshot.tasks.get(task.id, task).waits:
                assert all(snapshot.tasks[need].phase == "succeeded" for need in task.needs), "it waits for its needs"
        self.snapshot, self.half_stored = snapshot, False
        for record in filter(needs_dispatch, snapshot.records):
            if crash != "acting" or self.random.random() < 0.5:
                self.acks.append(self.carry_out(record))
        if crash:
            self.acks = []
        else:
            self.commands = {}
        self.pass_due = bool(crash or self.acks)

    def cut_short(self, snapshot, changed):
        """Some tasks are stored and the job record is not. Opening the job again keeps them under a new revision."""
        groups = in_write_order(sorted(changed, key=lambda task: task.id)) or [[]]
        *stored, last = groups[: self.random.randint(1, len(groups))]
        kept = [*chain(*stored), *(task for task in last if self.random.random() < 0.5)]
        job = self.snapshot.job.model_copy(update={"revision": snapshot.job.revision} if kept else {})
        self.snapshot, self.pass_due = self.snapshot.followed_by(job, kept, self.snapshot.gate_result), True
        self.half_stored |= bool(kept)

    def look(self, record):
        run = self.runs[record.id][-1]
        return ThreadObservation(record.id, record.generation, run.state, run.key, **run.details)

    def carry_out(self, record):
        runs, requests = self.runs[record.id], record.run_requests if record.phase == "running" else []
        for run in runs:
            if (
                record.cancel_requested
                and run.state == "running"
                and run.key not in [request.key for request in record.run_requests]
            ):
                run.state = "cancelled"
        for request in requests:
            if all(run.key != request.key for run in runs):
                runs.append(Run(request.key, request.kind))
        return DispatchAck(
            record.id,
            record.generation,
            tuple(request.key for request in requests),
            requests[-1].key if requests else None,
        )

    # The host

    def going(self):
        return [(thread, run) for thread, runs in self.runs.items() for run in runs if run.state == "running"]

    def step(self, thread, run, *, kind=False):
        """Let one run end. A `kind` world has no more failures."""
        self.pass_due = True
        earlier = self.reports.get(thread, RunReport())
        self.reports[thread] = report = RunReport(at=self.now, usage=earlier.usage, by_model=earlier.by_model)
        if not kind:
            report.add_usage("large" if earlier.usage.tokens % 200 else "small", Usage(input_tokens=100))
        fate = "work" if kind else self.random.choices(["work", "fail", "ask", "cancel"], [12, 3, 2, 0.5])[0]
        if fate == "fail":
            retry = self.random.choice(["never", "counted", "counted", "free"])
            run.state, run.details = "failed", {"failure": RunFailure(code="x", message="It broke.", retry=retry)}
        elif fate == "ask":
            run.state, run.details = "paused", {"interrupts": [{"id": "same", "value": "Well?"}]}
        elif fate == "cancel":
            run.state = "cancelled"
        elif thread == self.id or thread.endswith("nested"):
            self.supervise(thread, run, kind)
        else:
            run.state, run.details = "done", {"outcome": TaskResult("A result.")}

    def supervise(self, thread, run, kind):
        mind = self.minds[thread]
        if not (kind or self.planned) and len(mind.launched) < 6 and self.random.random() < 0.6:
            for _ in range(self.random.randint(1, 3)):
                nested = thread == self.id and self.random.random() < 0.2
                mind.launched.append(f"{thread}/{len(mind.launched)}{'nested' if nested else ''}")
            for task in mind.launched:  # all of them again, as replayed steps would
                launch = TaskLaunch(id=task, worker="w", graph_id="w", description="Do it.")
                self.commands[task] = TaskCommand(
                    id=task, sender=thread, order=(0, 0), kind="launch", launches=[launch]
                )
        for task in mind.launched:
            if (record := self.snapshot.tasks.get(task)) and record.revision > mind.seen:
                outcome = None if record.open or record.stopped else f"{record.generation}:{record.phase}"
                self.told[task, outcome] += bool(outcome) and outcome != mind.reported_outcome.get(task)
                mind.reported_outcome[task] = outcome
        mind.seen = self.snapshot.job.revision
        if not all(map(mind.reported_outcome.get, mind.launched)):
            park = Park(seen=mind.seen, until=self.random.choice(["news", "settled"]))
            run.state, run.details = "paused", {"interrupts": [{"id": "park", "value": park.model_dump()}]}
            return
        run.state, run.details = "done", {"outcome": TaskResult("A result.")}
        if thread == self.id:
            receipt = issue_receipt(self.id, Result(text="A result."), [], [], datetime.now(UTC))
            self.gate_result = GateResult(seen=mind.seen, tasks=dict(mind.reported_outcome), receipt=receipt)

    # The user

    def open_requests(self):
        return [question.id for record in self.snapshot.records for question in record.questions]

    def control(self, change, *arguments, crash=False):
        update = JobUpdate(self.snapshot, self.now)
        with suppress(Problem):
            change(update, *arguments)
            settle(update)
            if crash:
                self.cut_short(*update.finish())
            else:
                self.snapshot, self.pass_due = update.finish()[0], True

    def meddle(self):
        task = self.random.choice([*self.snapshot.tasks, "none"])
        request = self.random.choice([*self.open_requests(), "none"])
        actions = [
            (user_actions.answer, request, "Yes."),
            (user_actions.add_message, "message", "Hello."),
            (user_actions.cancel_task, task),
            (user_actions.retry_task, task),
            (user_actions.retry, Limits(max_tokens=10**9)),
            (user_actions.cancel,),
        ]
        self.control(*self.random.choices(actions, [8, 2, 2, 2, 3, 0.5])[0], crash=self.random.random() < 0.25)
