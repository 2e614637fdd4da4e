"""The invariants hold whatever the order of events and wherever the reconciler crashes."""

from collections import Counter

from tests.api.state.simulation import World
from towpath_api.state import user_actions
from towpath_api.state.snapshot import launch_order
from towpath_api.state.task_index import TaskIndex

SEEDS = range(400)


def check_index(snapshot, revision):
    tasks = snapshot.tasks.values()
    assert vars(snapshot.index) == vars(TaskIndex(tasks)), "the index follows every change"
    changed = sorted((task for task in tasks if task.revision > revision), key=launch_order)
    assert snapshot.changed_after(revision) == changed


def check(world, before):
    job, tasks = world.snapshot.job, world.snapshot.tasks
    if not before.open and job.retry_count == before.retry_count:
        assert job.status == before.status, "a final status changes only by a retry"
    if job.revision != before.revision:
        check_index(world.snapshot, before.revision)
    assert job.revision >= before.revision
    places = [task.index for task in tasks.values()]
    assert places == sorted(set(places)), "tasks are in the order of launch, each in a place of its own"
    for task in tasks.values():
        if task.phase == "running" and task.run_id is None:
            assert all(tasks[need].phase == "succeeded" for need in task.needs), "no start is stored before its needs"
    by_day = [used.tokens for models in job.daily_usage.values() for used in models.values()]
    assert (sum(by_day), min(by_day, default=1) > 0) == (job.usage.tokens, True), "each token is on one day"
    assert all(count <= 1 for count in world.told.values()), "an outcome is told once"
    for runs in world.runs.values():
        assert sum(run.kind == "start" for run in runs) <= 1, "one launch, one task"
        assert sum(run.state == "running" for run in runs) <= 1, "a thread has one run at a time"
    if job.status == "succeeded" and not world.half_stored:
        assert world.gate_result.receipt
        assert not any(task.open for task in tasks.values()), "done means delivered"
        assert all(note.revision <= world.gate_result.seen for note in job.inbox), "every message was read"
        for task in tasks.values():
            met = all(tasks[need].phase == "succeeded" for need in task.needs)
            assert not (task.skipped and met), "a failed task stops only what needs it"
            assert met or task.phase != "succeeded", "no result rests on a task that did not succeed"
        own = {task.id: task.outcome_key for task in tasks.values() if task.parent == job.id}
        assert world.minds[job.id].reported_outcome == own, "the supervisor and the record agree on every task"


def random_event(world):
    rng = world.random
    event = rng.choices(["reconcile", "crash", "run", "user", "time"], [5, 1.5, 6, 1.5, 2])[0]
    if event == "reconcile":
        world.reconcile()
    elif event == "crash":
        world.reconcile(crash=rng.choice(["storing", "acting"]))
    elif event == "run" and (going := world.going()):
        world.step(*rng.choice(going))
    elif event == "user":
        world.meddle()
    else:
        world.now += rng.choice([0.1, 1, 5])


def calm(world):
    """Take only the steps that something has asked for. If none is left while the job is live, it hangs."""
    if world.pass_due:
        world.reconcile()
    elif not world.snapshot.live:
        return False
    elif going := world.going():
        world.step(*going[0], kind=True)
    elif requests := world.open_requests():
        world.control(user_actions.answer, requests[0], "Yes.")
    else:
        assert world.next_look, "the job waits for nothing"
        assert world.next_look - world.now < 100, "the job waits for something that has already happened"
        world.now, world.pass_due = world.next_look, True
    return True


def live_through(seed, stages=0):
    world = World(seed, stages)
    for _ in range(world.random.randint(10, 150)):
        before = world.snapshot.job
        random_event(world)
        check(world, before)
    for _ in range(1000):
        before = world.snapshot.job
        if not calm(world):
            break
        check(world, before)
    assert not world.snapshot.live, "the job never comes to rest"
    assert not world.going(), "nothing outlives its job"
    assert not any(task.open for task in world.snapshot.tasks.values())
    if world.snapshot.job.status == "succeeded":
        assert all(map(world.minds[world.id].reported_outcome.get, world.minds[world.id].launched)), (
            "every outcome arrives"
        )
    job = world.snapshot.job
    return job.error.code if job.error else job.status


def test_the_invariants_hold_under_random_events_and_crashes():
    endings = Counter()
    for seed in SEEDS:
        try:
            endings[live_through(seed)] += 1
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    assert endings.keys() >= {"succeeded", "cancelled", "budget_exceeded", "deadline_exceeded"}
    assert endings["succeeded"] > len(SEEDS) / 3


def test_the_invariants_hold_for_a_plan_in_stages():
    endings = Counter()
    for seed in range(75):
        try:
            endings[live_through(seed, stages=6)] += 1
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    assert endings["succeeded"] > 25
