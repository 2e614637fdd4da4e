"""Webhooks, schedules and traces go on after kill -9."""

import threading
from datetime import UTC, datetime, timedelta

from tests.support.integrations import EACH_SECOND, attempts, create, jobs_of, remove, scrape, spans_of
from tests.support.jobs import eventually


def test_what_was_owed_is_done_after_a_crash(ours, receiver, collector):
    gate, killed = ours.step(), threading.Event()
    traced = ours.plan("say early", f"wait {gate}")
    gate.begun()
    [early] = spans_of(collector, traced, 1)
    cut_off = receiver.inbox(lambda _: killed.wait(60), 200)
    put_off = receiver.inbox(lambda handler: handler.reply(429, retry_after=4), 200)
    hooked = [ours.plan("say hello", webhook=inbox.url) for inbox in (cut_off, put_off)]
    eventually(lambda: cut_off.received)
    attempts(ours, hooked[1], 1)
    schedule = create(ours, EACH_SECOND, overlap="allow")

    ours.host.kill()
    killed.set()
    down_at = datetime.now(UTC)
    eventually(lambda: datetime.now(UTC) > down_at + timedelta(seconds=2))
    ours.host.start()

    eventually(lambda: any(datetime.fromisoformat(job["created_at"]) > down_at for job in jobs_of(ours, schedule)))
    remove(ours, schedule)
    since = [at for job in jobs_of(ours, schedule) if (at := datetime.fromisoformat(job["created_at"])) > down_at]
    assert len(since) <= (since[-1] - since[0]).total_seconds() + 3, "the missed times made one job between them"

    assert [each["status_code"] for each in attempts(ours, hooked[0], 1)] == [200]
    refused, accepted = (datetime.fromisoformat(each["at"]) for each in attempts(ours, hooked[1], 2))
    assert accepted - refused >= timedelta(seconds=4)
    # On a slow machine the kill can cut off the second try of `put_off` too, which is then made again.
    for inbox, counts in ((cut_off, {2}), (put_off, {2, 3})):
        ids = [each.headers["webhook-id"] for each in inbox.received]
        assert (len(ids) in counts, len(set(ids))) == (True, 1), ids

    held = ours.until(traced, lambda now: "recovery" in str(now["tasks"][1]["timeline"]))["tasks"][1]
    assert datetime.fromisoformat(held["last_seen_at"]) > down_at
    gate.open()
    _, late, whole = spans_of(collector, traced, 3)
    assert early.parent_span_id == late.parent_span_id == whole.span_id
    assert "recovery" in [event.name for event in late.events]
    assert scrape(ours)["towpath_recoveries_total"] >= 1
