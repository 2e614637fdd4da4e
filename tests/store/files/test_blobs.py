"""Blobs under races and crashes, on a store that changes one item at a time and has no atomic update."""

import asyncio
import itertools
import random
from contextlib import suppress

import pytest

from towpath_store.files import blobs as blobs_module
from towpath_store.files.blobs import BlobStore, Content

DATA, TEXT = b"two chunks", b"its own text"


class Crash(Exception):
    pass


class SteppedStore:
    """One process's connection to `items`. It awaits `before(n)` ahead of its nth read or write."""

    def __init__(self, items, before=None):
        self.items, self.before, self.steps = items, before, 0

    async def step(self):
        self.steps += 1
        if self.before:
            await self.before(self.steps)

    async def get(self, namespace, key):
        await self.step()
        return self.items.get((namespace, key))

    async def get_many(self, namespace, keys):
        return [await self.get(namespace, key) for key in keys]

    async def put(self, namespace, key, value):
        await self.step()
        self.items[namespace, key] = value

    async def put_many(self, namespace, values):
        for key, value in values.items():
            await self.put(namespace, key, value)

    async def delete(self, namespace, keys):
        for key in keys:
            await self.step()
            self.items.pop((namespace, key), None)

    async def search(self, namespace, where=None):
        await self.step()
        return {key: value for (found, key), value in self.items.items() if found[: len(namespace)] == namespace}

    async def has_items(self, namespace):
        return bool(await self.search(namespace))


@pytest.fixture(autouse=True)
def small_chunks_and_no_threads(monkeypatch):
    async def inline(function, *args):
        return function(*args)

    monkeypatch.setattr(blobs_module, "CHUNK_BYTES", 8)
    monkeypatch.setattr(asyncio, "to_thread", inline)


class Owner:
    """`promised` has what each job was told is stored. It must stay readable until that job is deleted."""

    def __init__(self):
        self.items, self.promised, self.first = {}, {}, None

    def blobs(self, job, store=None):
        return BlobStore(store or SteppedStore(self.items), "owner", job)

    async def submit(self, job, store=None):
        blobs = self.blobs(job, store)
        [blob] = await blobs.put([Content.of(DATA)])
        text = await blobs.get_derived(blob, "text-1") or await blobs.put_derived(blob, "text-1", Content.of(TEXT))
        self.promised[job] = {blob: DATA, text.blob: TEXT}
        self.first = self.first or self.promised[job]

    async def follow_up(self, job, store=None):
        with suppress(FileNotFoundError):
            await self.blobs(job, store).hold(self.first, held_by="old")
            self.promised[job] = self.first

    async def derive_late(self, _, store=None):
        with suppress(FileNotFoundError):
            await self.blobs("old", store).put_derived(list(self.first)[1], "index-1", Content.of(b"an index of it"))

    async def delete(self, job, store=None):
        self.promised.pop(job, None)
        await self.blobs(job, store).release()

    async def check_then_delete(self, jobs):
        for job in [*jobs, None]:
            for holder, promised in self.promised.items():
                assert await self.blobs(holder).read_many(list(promised)) == list(promised.values())
            if job:
                await self.delete(job)
        assert self.items == {}


async def owner_with(jobs):
    owner = Owner()
    for job in jobs:
        await owner.submit(job)
    return owner


async def interleave(owner, first, second, first_steps, second_steps):
    """`first` takes some steps, then `second` does, then `first` ends, then `second`. Returns each one's steps."""
    first_waits, second_waits, first_ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def run(action, allowed, waits, resumed):
        async def before(step):
            if step > allowed:
                waits.set()
                await resumed.wait()

        await getattr(owner, action[0])(action[1], store := SteppedStore(owner.items, before))
        waits.set()
        return store.steps

    leading = asyncio.create_task(run(first, first_steps, first_waits, second_waits))
    leading.add_done_callback(lambda _: (first_waits.set(), first_ended.set()))
    await first_waits.wait()
    return await asyncio.gather(leading, run(second, second_steps, second_waits, first_ended))


RACES = {
    "two submissions": ([], ("submit", "a"), ("submit", "b")),
    "a submission and the last deletion": (["old"], ("submit", "a"), ("delete", "old")),
    "a follow-up and the deletion of its job": (["old"], ("follow_up", "a"), ("delete", "old")),
    "the last two deletions": (["old", "a"], ("delete", "a"), ("delete", "old")),
    "a run that outlives its job": (["old"], ("derive_late", None), ("delete", "old")),
}


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("race", RACES)
async def test_a_race_loses_nothing_and_leaves_nothing(race, order):
    stored, *actions = RACES[race]
    deleted = {job for action, job in actions if action == "delete"}
    for first_steps in itertools.count():
        for second_steps in itertools.count():
            owner = await owner_with(stored)
            taken = await interleave(owner, *actions[::order], first_steps, second_steps)
            await owner.check_then_delete(sorted({"a", "b", "old"} - deleted))
            if taken[1] <= second_steps:
                break
        if taken[0] <= first_steps:
            break


@pytest.mark.parametrize(
    ("stored", "action", "job"),
    [([], "submit", "a"), (["old"], "submit", "a"), (["old"], "follow_up", "a"), (["old"], "delete", "old")],
)
@pytest.mark.parametrize("resubmitted", [False, True])
async def test_deleting_again_finishes_what_a_crash_left(stored, action, job, resubmitted):
    async def before(step):
        if step > allowed:
            raise Crash

    for allowed in itertools.count():
        owner = await owner_with(stored)
        with suppress(Crash):
            await getattr(owner, action)(job, store := SteppedStore(owner.items, before))
        if resubmitted:
            await owner.submit("b")
        await owner.check_then_delete([job, "old", "b"])
        if store.steps <= allowed:
            break


async def test_many_jobs_come_go_and_crash_at_once():
    async def live(owner, job, chance):
        async def before(_):
            for _ in range(chance.choice([0, 0, 1, 1, 2, 30])):
                await asyncio.sleep(0)
            if chance.random() < 0.02:
                raise Crash

        store = SteppedStore(owner.items, before)
        with suppress(Crash):
            await chance.choice([owner.submit, owner.submit, owner.follow_up])(job, store)
        while job not in ("a", "b"):
            with suppress(Crash):
                return await owner.delete(job, store)
        return None

    for seed in range(150):
        owner, chance = await owner_with(["old"]), random.Random(seed)
        await asyncio.gather(owner.delete("old"), *(live(owner, job, chance) for job in "abcde"))
        await owner.check_then_delete("ab")


async def test_a_second_job_shares_the_content_and_its_text_but_another_owner_does_not():
    owner = await owner_with(["old"])
    unopened = Content.of(DATA)._replace(open=None)
    [blob] = await owner.blobs("a").put([unopened])
    text = await owner.blobs("a").get_derived(blob, "text-1")
    assert [blob, text.blob] == list(owner.first)
    assert await owner.blobs("a").get_derived(blob, "text-2") is None
    assert await BlobStore(SteppedStore(owner.items), "other", "a").put([Content.of(DATA)]) != [blob]


async def test_a_text_stays_readable_when_its_name_is_stored_again():
    owner = await owner_with(["old", "a"])
    await owner.blobs("a").put_derived(next(iter(owner.first)), "text-1", Content.of(b"another text"))
    await owner.check_then_delete(["a", "old"])


async def test_a_file_that_changes_while_it_is_stored_is_never_shared():
    owner = Owner()
    with pytest.raises(ValueError, match="changed while"):
        await owner.blobs("a").put([Content.of(DATA)._replace(open=Content.of(DATA.upper()).open)])
    await owner.submit("b")
    await owner.check_then_delete("ab")
