"""Replies that a model gets wrong, or that its provider cuts short."""

import threading
from dataclasses import replace

import pytest

from tests.support.jobs import eventually
from tests.support.model import garble, refuse, say, use

pytestmark = pytest.mark.embedded

FLAWED = {
    "not valid JSON": say("I will look first.") + garble("ls", '{"path": "a "b"}'),
    "cut off": replace(say("The three contracts are: 1. Lea"), ending="length"),
}


@pytest.fixture(params=["supervisor", "worker"])
def ask(request, ours):
    return ours.submit if request.param == "supervisor" else lambda marker: ours.plan(marker, worker="researcher")


@pytest.mark.parametrize("flaw", FLAWED)
def test_a_flawed_reply_is_asked_for_again_and_is_never_the_result(ours, model, ask, flaw):
    mending, stubborn = model.script(FLAWED[flaw], say("Whole.")), model.script(FLAWED[flaw])
    mended, failed = ask(mending.marker), ask(stubborn.marker)
    assert ours.finished(mended)["result"]["text"] == "Whole."
    assert flaw in mending.calls[1].text
    assert flaw in ours.finished(failed, "failed")["error"]["message"]
    assert len(stubborn.calls) == 3


def test_a_reply_that_the_provider_filtered_fails_with_that_cause(ours, model, ask):
    script = model.script(replace(say("The first half"), ending="content_filter"))
    assert "content_filter" in ours.finished(ask(script.marker), "failed")["error"]["message"]
    assert len(script.calls) == 1


def test_a_tool_call_with_no_id_is_given_one(ours, model, ask):
    script = model.script(replace(use("ls", path="/"), ids=False), say("Seen."))
    assert ours.finished(ask(script.marker))["result"]["text"] == "Seen."
    assert len(script.calls[1].tool_results) == 1


def test_a_message_sent_while_a_rate_limit_is_waited_out_is_in_the_next_request(ours, model):
    busy = [refuse(429, "Slow down.", retry_after="0.01")] * 2  # a run tries three times
    told = threading.Event()

    def refuse_once_told(_):
        told.wait(60)
        return refuse(429, "Slow down.", retry_after="0.01")

    script = model.script(*busy, refuse_once_told, use("ls", path="/"), say("Stopped."))
    job = ours.submit(script.marker)
    eventually(lambda: len(script.calls) == 3)
    ours.post(job, "/messages", text="Change of plan").raise_for_status()
    told.set()
    ours.finished(job)
    assert [call.text.count("Change of plan") for call in script.calls] == [0, 0, 0, 1, 1]


def test_a_file_cannot_take_the_name_of_a_folder(ours, model):
    writes = [use("write_file", file_path=f"/outputs/{path}", content="x") for path in ("r/a.md", "r", "r/a.md/b")]
    script = model.script(*writes, say("Written."))
    assert ours.finished(ours.submit(script.marker))["result"]["files"] == ["outputs/r/a.md"]
    assert script.calls[-1].text.count("both a file and a folder") == 2
