"""A world for the reconciler's decisions: a host whose runs end in any way, and a reconciler that can crash."""

import random
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from towpath import JobSpec, Limits, Result, Usage
from towpath_api.errors import Problem
from towpath_api.reconciler.dispatch import has_errand
from towpath_api.state import user_actions
from towpath_api.state.job import advance, settle
from towpath_api.state.new_job import new_book
from towpath_api.state.observations import Ack, Facts, Outcome, Sighting
from towpath_api.state.snapshot import Draft
from towpath_api.state.task import acknowledge
from towpath_store.commands import Launch, Mail
from towpath_store.gate_result import Verdict
from towpath_store.job_record import Brief
from towpath_store.namespaces import Space
from towpath_store.receipts import issue_receipt
from towpath_store.task_record import Park
from towpath_store.telemetry import Fault, Meter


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
    heard: dict = field(default_factory=dict)
    seen: int = 0


class World:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.now = 1000.0
        limits = Limits(
            max_parallel=rng.randint(1, 4),
            task_retries=rng.randint(0, 2),
            max_tokens=rng.choice([800, 10**9, 10**9, 10**9]),
            max_seconds=rng.choice([4, 10**6, 10**6]),
            task_seconds=rng.choice([20, 10**6]),
        )
        self.id = str(uuid.UUID(int=rng.getrandbits(128)))
        brief = Brief(spec=JobSpec(prompt="Go.", limits=limits))
        self.book = new_book(Space("owner", self.id), "owner", brief, "model", self.now)
        self.runs = defaultdict(list)
        self.minds = defaultdict(Mind)
        self.mail, self.meters, self.verdict, self.acks = {}, {}, None, []
        self.told = Counter()
        self.poked, self.next_look = True, None

    # The reconciler

    def reconcile(self, crash=None):
        self.poked = False
        draft = Draft(self.book, self.now)
        acks, self.acks = self.acks, []
        for ack in acks:
            acknowledge(draft, ack)
        watched = [
            each for each in draft.book.entries if each.phase in ("running", "parked", "asking") and not each.orders
        ]
        facts = Facts(list(map(self.look, watched)), list(self.mail.values()), dict(self.meters), self.verdict)
        advance(draft, facts, request_seconds=10**6)
        book, changed = draft.seal()
        self.next_look = draft.next_look
        if crash == "storing":
            # Some tasks are stored and the head is not. Opening the job again keeps them under a new revision.
            kept = {task.id: task for task in sorted(changed, key=lambda task: task.id) if self.random.random() < 0.5}
            head = self.book.head.model_copy(
                update={"revision": book.head.revision if kept else self.book.head.revision}
            )
            self.book, self.poked = replace(self.book, head=head, tasks=self.book.tasks | kept), True
            return
        self.book = book
        for entry in filter(has_errand, book.entries):
            if crash != "acting" or self.random.random() < 0.5:
                self.acks.append(self.carry_out(entry))
        if crash:
            self.acks = []
        else:
            self.mail = {}
        self.poked = bool(crash or self.acks)

    def look(self, entry):
        run = self.runs[entry.id][-1]
        return Sighting(entry.id, entry.turn, run.state, run.key, **run.details)

    def carry_out(self, entry):
        runs, orders = self.runs[entry.id], entry.orders if entry.phase == "running" else []
        for run in runs:
            if entry.halt and run.state == "running" and run.key not in [order.key for order in entry.orders]:
                run.state = "cancelled"
        for order in orders:
            if all(run.key != order.key for run in runs):
                runs.append(Run(order.key, order.kind))
        return Ack(entry.id, entry.turn, tuple(order.key for order in orders), orders[-1].key if orders else None)

    # The host

    def going(self):
        return [(thread, run) for thread, runs in self.runs.items() for run in runs if run.state == "running"]

    def step(self, thread, run, *, kind=False):
        """Let one run end. A `kind` world has no more faults."""
        self.poked = True
        used = self.meters.get(thread, Meter()).usage + Usage(input_tokens=0 if kind else 100)
        self.meters[thread] = Meter(at=self.now, usage=used)
        fate = "work" if kind else self.random.choices(["work", "fail", "ask", "cancel"], [12, 3, 2, 0.5])[0]
        if fate == "fail":
            retry = self.random.choice(["never", "counted", "counted", "free"])
            run.state, run.details = "failed", {"fault": Fault(code="x", message="It broke.", retry=retry)}
        elif fate == "ask":
            run.state, run.details = "paused", {"interrupts": [{"id": "same", "value": "Well?"}]}
        elif fate == "cancel":
            run.state = "cancelled"
        elif thread == self.id or thread.endswith("nested"):
            self.supervise(thread, run, kind)
        else:
            run.state, run.details = "done", {"outcome": Outcome("A result.")}

    def supervise(self, thread, run, kind):
        mind = self.minds[thread]
        if not kind and len(mind.launched) < 6 and self.random.random() < 0.6:
            for _ in range(self.random.randint(1, 3)):
                nested = thread == self.id and self.random.random() < 0.2
                mind.launched.append(f"{thread}/{len(mind.launched)}{'nested' if nested else ''}")
            for task in mind.launched:  # all of them again, as replayed steps would
                launch = Launch(id=task, worker="w", graph_id="w", description="Do it.")
                self.mail[task] = Mail(id=task, sender=thread, order=(0, 0), kind="launch", launches=[launch])
        for task in mind.launched:
            if (entry := self.book.tasks.get(task)) and entry.stamp > mind.seen:
                outcome = None if entry.open or entry.stopped else f"{entry.turn}:{entry.phase}"
                self.told[task, outcome] += bool(outcome) and outcome != mind.heard.get(task)
                mind.heard[task] = outcome
        mind.seen = self.book.head.revision
        if not all(map(mind.heard.get, mind.launched)):
            park = Park(seen=mind.seen, until=self.random.choice(["news", "settled"]))
            run.state, run.details = "paused", {"interrupts": [{"id": "park", "value": park.model_dump()}]}
            return
        run.state, run.details = "done", {"outcome": Outcome("A result.")}
        if thread == self.id:
            receipt = issue_receipt(self.id, Result(text="A result."), [], [], datetime.now(UTC))
            self.verdict = Verdict(seen=mind.seen, tasks=dict(mind.heard), receipt=receipt)

    # The user

    def open_requests(self):
        return [question.id for entry in self.book.entries for question in entry.questions]

    def control(self, change, *arguments):
        draft = Draft(self.book, self.now)
        with suppress(Problem):
            change(draft, *arguments)
            settle(draft)
            self.book, self.poked = draft.seal()[0], True

    def meddle(self):
        task = self.random.choice([*self.book.tasks, "none"])
        request = self.random.choice([*self.open_requests(), "none"])
        actions = [
            (user_actions.answer, request, "Yes."),
            (user_actions.leave_note, "message", "Hello."),
            (user_actions.cancel_task, task),
            (user_actions.retry_task, task),
            (user_actions.retry, Limits(max_tokens=10**9)),
            (user_actions.cancel,),
        ]
        self.control(*self.random.choices(actions, [8, 2, 2, 2, 3, 0.5])[0])
