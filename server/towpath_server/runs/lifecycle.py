"""A run's life, one transaction for each step.

    submit ─> pending ── claim ─> running ── finish ─> success | error | timeout | interrupted
                 ▲  └─ cancel        │ └─ cancel asks the runner to finish early
                 └── release ────────┤    (shutdown; free)
                 └── recover ────────┘    (crash; counted)

Each step locks the thread's row first. A thread runs one run at a time, and only its first unfinished run is queued.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, iso_time, raw
from towpath_server.errors import Conflict, Superseded
from towpath_server.events.changes import Change
from towpath_server.runs.configurable import merged
from towpath_server.runs.crash_policy import Blame, is_cleared, probation_seconds
from towpath_server.runs.dispatch import Dispatcher, QueuedRun
from towpath_server.storage import checkpoint_history, checkpoint_ids, runs, threads
from towpath_server.storage.filters import Filter
from towpath_server.storage.threads import ThreadState, Ttl

CANCELLED = {"error": "UserInterrupt", "message": "The run was cancelled."}
REPLACED = "replaced"
REQUESTED = "requested"


@dataclass(frozen=True)
class NewRun:
    """A run as it is asked for. `kwargs` is what the runner needs to execute it."""

    run_id: str
    thread_id: str
    assistant: Json
    metadata: Json
    kwargs: Json
    strategy: str = "enqueue"
    delay: float = 0
    owner: Json | None = None
    allowed: Filter = None
    new_thread: Json | None = None
    """Metadata for the thread, if it is to be created when absent."""
    ttl: Ttl | None = None
    idempotency_key: str | None = None


class ClaimedRun(NamedTuple):
    """A run that an attempt has claimed. `resumed` says that an earlier attempt began it."""

    run: Row
    thread: Row
    resumed: bool
    newest_checkpoint: str | None


class Outcome(NamedTuple):
    """How an attempt ended. With no `state`, the thread shows the state that it showed before."""

    status: str
    """A final status, or the action of the cancel that ended it."""
    error: Json | None = None
    state: ThreadState | None = None
    run_only: bool = False
    """The error is the run's alone, and does not mark the thread."""
    hidden: Collection[str] = ()
    """Keys of the state that are no part of the run's output."""


@dataclass(frozen=True)
class Lifecycle:
    """The transitions. Each takes a transaction and the time."""

    dispatcher: Dispatcher
    max_crashes: int
    result_seconds: float
    """How long a stateless run's result stays readable."""

    def submit(self, tx: Tx, new: NewRun, now: float) -> Json:
        """Store a run on its thread, as its multitask strategy says."""
        if new.new_thread is not None:
            threads.insert(tx, new.thread_id, new.new_thread, new.ttl, now)
        thread = threads.require(tx, new.thread_id, new.allowed, lock=True)
        replay = "SELECT * FROM runs WHERE thread_id = ? AND idempotency_key = ?"
        if new.idempotency_key and (first := tx.one(replay, new.thread_id, new.idempotency_key)):
            return runs.view(first)
        others = runs.live_on(tx, new.thread_id) if thread["status"] == "busy" else []
        if others and new.strategy == "reject":
            raise Conflict("Thread is already running a task. Wait for it, or choose another multitask strategy.")
        if new.strategy in ("interrupt", "rollback"):
            for other in others:
                self._cancel(tx, thread, other, new.strategy, REPLACED, now)
        run, metadata = _insert(tx, thread, new, now)
        tx.emit(Change("run", new.thread_id, new.run_id, "pending", metadata))
        if not others or runs.live_on(tx, new.thread_id)[0]["run_id"] == new.run_id:
            self._offer(tx, run, now)
        return runs.view(run)

    def claim(self, tx: Tx, run_id: str, token: str, now: float) -> ClaimedRun | None:
        """Give the run to the attempt `token`, if it is the first of its thread and is waiting."""
        if not self.dispatcher.is_current(tx, token):
            return None
        thread = _lock_thread_of(tx, run_id)
        first = next(iter(runs.live_on(tx, thread["thread_id"])), None) if thread else None
        if thread is None or first is None or first["run_id"] != run_id:
            return None
        if first["status"] == "running" and first["token"] != token:
            return None
        (run,) = tx.all(
            "UPDATE runs SET status = 'running', token = ?, started_at = ?, updated_at = ? "
            "WHERE run_id = ? RETURNING *",
            *(token, now, iso_time(now), run_id),
        )
        tx.emit(Change("run", thread["thread_id"], run_id, "running", thread["metadata"]))
        return ClaimedRun(run, thread, first["started_at"] is not None, checkpoint_ids.newest(tx, thread["thread_id"]))

    def fence(self, tx: Tx, run_id: str, token: str, *, even_if_cancelled: bool) -> None:
        """Refuse the write that follows, unless `token` still holds the run."""
        run = tx.one(f"SELECT token, cancel_action FROM runs WHERE run_id = ? {tx.for_share}", run_id)
        if run is None or run["token"] != token or (run["cancel_action"] and not even_if_cancelled):
            raise Superseded(f"Run {run_id} was cancelled or has moved on.")

    def finish(self, tx: Tx, run_id: str, token: str, outcome: Outcome, now: float) -> str | None:
        """End the run. If it has been cancelled and `outcome` does not reflect that, return the action instead."""
        thread, run = _lock_thread_of(tx, run_id), runs.summary(tx, run_id)
        if thread is None or run is None or run["token"] != token:
            return None
        if run["cancel_action"] and outcome.status != run["cancel_action"]:
            return str(run["cancel_action"])
        self._end(tx, thread, run, outcome, now)
        return None

    def fail(self, tx: Tx, run_id: str, token: str, error: Json, now: float) -> None:
        """End a run whose claim or finish cannot be stored. This writes as little as it can, and no state."""
        is_current, thread = self.dispatcher.is_current(tx, token), _lock_thread_of(tx, run_id)
        first = next(iter(runs.live_on(tx, thread["thread_id"])), None) if thread else None
        if is_current and thread and first and first["run_id"] == run_id and first["token"] in (None, token):
            self._end(tx, thread, first, Outcome("error", error), now)

    def cancel(self, tx: Tx, run_id: str, action: str, now: float) -> bool:
        """`interrupt` keeps the run's finished steps; `rollback` removes them and the run. False if it had ended."""
        thread = _lock_thread_of(tx, run_id)
        live = runs.live_on(tx, thread["thread_id"]) if thread else []
        run = next((each for each in live if each["run_id"] == run_id), None)
        if thread is None or run is None:
            return False
        if self._cancel(tx, thread, run, action, REQUESTED, now) and run is live[0] and live[1:]:
            self._offer(tx, live[1], now)
        return True

    def release(self, tx: Tx, run_id: str, token: str, now: float) -> None:
        """Give up a run at shutdown. It goes on from its last checkpoint, and this does not count as an attempt."""
        thread, run = _lock_thread_of(tx, run_id), runs.summary(tx, run_id)
        if thread and run and run["token"] == token:
            self._requeue(tx, thread, run_id, now, recovered=False)

    def recover(self, tx: Tx, lost: Sequence[tuple[str, str]], blame: Mapping[str, Blame], now: float) -> None:
        """Take back the (run id, token) attempts that died with one process. `blame` is what its report says.

        The run that ended the process gets a strike, and a run that is cleared gets none. When nothing is known, each
        run with no new checkpoint gets one. Runs with several are suspects and start one at a time, and a suspect is
        failed only if it crashed with no other beside it.
        """
        locked = [(_lock_thread_of(tx, run_id), runs.summary(tx, run_id), token) for run_id, token in sorted(lost)]
        held = [(thread, run) for thread, run, token in locked if thread and run and run["token"] == token]
        cleared = {run["run_id"] for _, run in held if is_cleared(run, blame.get(run["token"]))}
        suspects = sum(1 for _, run in held if self._probation(run) and run["run_id"] not in cleared)
        for thread, run in sorted(held, key=lambda pair: -pair[1]["started_at"]):
            tx.run("UPDATE runs SET attempts = attempts + 1 WHERE run_id = ?", run["run_id"])
            culprit = blame.get(run["token"]) is Blame.CULPRIT
            strikes = 0 if run["run_id"] in cleared else _add_strike(tx, run, culprit=culprit)
            if strikes >= self.max_crashes and (culprit or suspects <= 1) and not run["cancel_action"]:
                how = "while it ran this run's code" if culprit else "in a row during the same step of this run"
                message = f"The server's process died {strikes} times {how}."
                self._end(tx, thread, run, Outcome("error", {"error": "RunCrashed", "message": message}), now)
            else:
                self._requeue(tx, thread, run["run_id"], now, recovered=True)

    def recover_unclaimed(
        self, tx: Tx, lost: Sequence[tuple[str, str]], blame: Mapping[str, Blame], now: float
    ) -> None:
        """`recover`, for offers that died with a process, some of them before it had claimed their run."""
        for run_id, _ in sorted(lost):
            if _lock_thread_of(tx, run_id) and (run := runs.summary(tx, run_id)):
                self._offer(tx, run, now)
        self.recover(tx, lost, blame, now)

    def restart(self, tx: Tx, blame: Mapping[str, Blame], now: float) -> None:
        """For the only process there is: recover what was running, and offer every thread's first run again."""
        live = runs.all_live(tx)
        lost = [run for run in live if run["status"] == "running"]
        self.recover(tx, [(run["run_id"], run["token"]) for run in lost], blame, now)
        offered = {run["thread_id"] for run in lost}
        for run in sorted(live, key=lambda run: (run["started_at"] is None, run["due_at"], run["run_id"])):
            if run["thread_id"] not in offered:
                offered.add(run["thread_id"])
                self._offer(tx, run, now)

    def delete_thread(self, tx: Tx, thread: Row) -> None:
        """Remove a locked thread with all that it owns. A run that is going loses its token, and stops."""
        for run in runs.live_on(tx, thread["thread_id"]):
            tx.emit(Change("run", thread["thread_id"], run["run_id"], "interrupted", thread["metadata"]))
        threads.erase(tx, thread)  # First, because this waits for a fenced write that is under way.
        checkpoint_history.erase(tx, thread["thread_id"])

    def _cancel(self, tx: Tx, thread: Row, run: Row, action: str, reason: str, now: float) -> bool:
        """Say whether the run ended here. One that has begun needs a runner, to read the state that it leaves."""
        sql = "UPDATE runs SET cancel_action = ?, cancel_reason = ? WHERE run_id = ?"
        tx.run(sql, "rollback" if run["cancel_action"] == "rollback" else action, reason, run["run_id"])
        if run["started_at"] is not None:
            tx.emit(Change("stop", run["thread_id"], run["run_id"]))
            return False
        stored = self._close(tx, thread, run["run_id"], Outcome(action), now)
        if not runs.live_on(tx, run["thread_id"]):
            tx.run(
                "UPDATE threads SET status = rest_status, updated_at = ? WHERE thread_id = ?",
                iso_time(now),
                run["thread_id"],
            )
        self._after_end(tx, thread, stored, now)
        return True

    def _end(self, tx: Tx, thread: Row, run: Row, outcome: Outcome, now: float) -> None:
        stored = self._close(tx, thread, run["run_id"], outcome, now)
        state = outcome.state or ThreadState(thread["rest_status"], None, loads(thread["interrupts"]))
        error = CANCELLED if outcome.status == "interrupt" else None
        if outcome.error and not outcome.run_only:
            state, error = state._replace(status="error"), outcome.error
        elif outcome.status == "rollback" and thread["rest_status"] == "error":
            state, error = state._replace(status="error"), loads(thread["error"])
        waiting = runs.live_on(tx, run["thread_id"])
        threads.record_state(tx, thread, state, error, busy=bool(waiting), now=now)
        if waiting:
            self._offer(tx, waiting[0], now)
        self._after_end(tx, thread, stored, now)

    def _close(self, tx: Tx, thread: Row, run_id: str, outcome: Outcome, now: float) -> Row:
        status = "interrupted" if outcome.status in ("interrupt", "rollback") else outcome.status
        hidden = dumps(outcome.hidden) if outcome.hidden else None
        (run,) = tx.all(
            "UPDATE runs SET status = ?, token = NULL, error = ?, hidden = ?, updated_at = ? "
            "WHERE run_id = ? RETURNING *",
            *(status, outcome.error and dumps(outcome.error), hidden, iso_time(now), run_id),
        )
        if outcome.status == "rollback":
            tx.run("DELETE FROM runs WHERE run_id = ?", run_id)
        tx.emit(Change("run", thread["thread_id"], run_id, status, thread["metadata"], outcome.error))
        return run

    def _after_end(self, tx: Tx, thread: Row, run: Row, now: float) -> None:
        """Queue the run's webhook, and hide a stateless run's thread."""
        kwargs, thread_id = loads(run["kwargs"]), run["thread_id"]
        if kwargs.get("webhook"):
            times = {"run_started_at": run["started_at"] and iso_time(run["started_at"]), "run_ended_at": iso_time(now)}
            result = {"values": raw(threads.values_of(tx, thread_id)), "error": raw(run["error"])}
            body = dumps(runs.view(run) | times | result)
            tx.run("INSERT INTO webhooks VALUES (?, ?, 0, 0, ?)", run["run_id"], kwargs["webhook"], body)
            tx.emit(Change("timer", at=now))
        if kwargs.get("temporary") and not runs.live_on(tx, thread_id):
            checkpoint_history.erase(tx, thread_id)
            threads.hide(tx, thread, now + self.result_seconds)

    def _requeue(self, tx: Tx, thread: Row, run_id: str, now: float, *, recovered: bool) -> None:
        sql = (
            "UPDATE runs SET status = 'pending', token = NULL, updated_at = ? "
            f"WHERE run_id = ? RETURNING {runs.SUMMARY}"
        )
        (run,) = tx.all(sql, iso_time(now), run_id)
        tx.emit(Change("run", run["thread_id"], run_id, "pending", thread["metadata"], recovered=recovered))
        self._offer(tx, run, now)

    def _offer(self, tx: Tx, run: Row, now: float) -> None:
        if run["status"] == "pending":
            wait, probation = runs.seconds_to_wait(run, now), self._probation(run)
            self.dispatcher.offer(
                tx, QueuedRun(run["run_id"], run["graph_id"], run["lane"], run["due_at"], wait, probation)
            )

    def _probation(self, run: Row) -> float:
        return probation_seconds(run["strikes"], self.max_crashes)


def _add_strike(tx: Tx, run: Row, *, culprit: bool) -> int:
    """Count a crash against the run. A new checkpoint starts the count afresh, unless this run caused the crash."""
    progress = checkpoint_ids.newest(tx, run["thread_id"])
    strikes: int = run["strikes"] + 1 if culprit or progress == run["progress"] else 1
    tx.run("UPDATE runs SET strikes = ?, progress = ? WHERE run_id = ?", strikes, progress, run["run_id"])
    return strikes


def _lock_thread_of(tx: Tx, run_id: str) -> Row | None:
    sql = f"SELECT * FROM threads WHERE thread_id = (SELECT thread_id FROM runs WHERE run_id = ?) {tx.for_update}"
    return tx.one(sql, run_id)


def _insert(tx: Tx, thread: Row, new: NewRun, now: float) -> tuple[Row, bytes]:
    """Add the run and mark its thread busy. The thread keeps the run's `configurable`, to open its graph with."""
    now = runs.next_created_at(tx, new.thread_id, now)
    assistant, asked, at = new.assistant, new.kwargs["config"], iso_time(now)
    names = {"graph_id": assistant["graph_id"], "assistant_id": assistant["assistant_id"]}
    of_thread = loads(thread["metadata"])
    given = asked.get("configurable", {}) | (new.kwargs.get("context") or {})
    metadata = thread["metadata"] if names.items() <= of_thread.items() else threads.merge_metadata(tx, thread, names)
    tx.run(
        "UPDATE threads SET status = 'busy', metadata = ?, config = ?, updated_at = ? WHERE thread_id = ?",
        *(metadata, dumps({"configurable": given}), at, new.thread_id),
    )
    parent = of_thread.get("parent_thread_id")
    (run,) = tx.all(
        "INSERT INTO runs (run_id, thread_id, assistant_id, graph_id, status, created_at, updated_at, due_at, lane, "
        "multitask_strategy, idempotency_key, owner, metadata, kwargs) "
        "VALUES (?, ?, ?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
        *(new.run_id, new.thread_id, names["assistant_id"], names["graph_id"], at, at, now + new.delay),
        parent if isinstance(parent, str) and parent.isprintable() else new.thread_id,
        *(new.strategy, new.idempotency_key, new.owner and dumps(new.owner)),
        dumps(assistant["metadata"] | of_thread | new.metadata | names),
        dumps(new.kwargs | merged(assistant, new.kwargs)),
    )
    return run, metadata
