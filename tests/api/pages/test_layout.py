"""The arithmetic behind the task tree, the timeline and the forms."""

from datetime import UTC, datetime, timedelta

import pytest

from towpath.models.job import Event, InputRequest, Job
from towpath_api.errors import Invalid
from towpath_api.host.messages import calls_awaiting, transcript_of
from towpath_api.pages import formatting
from towpath_api.pages.forms import answer_of, choices_of
from towpath_api.pages.timeline import Axis
from towpath_api.pages.transcript import turns_of
from towpath_api.pages.tree import PAGE, tree_of
from towpath_store.task_record import Answer, TaskRecord

pytestmark = pytest.mark.unit

START = datetime(2030, 1, 1, tzinfo=UTC)


def task(name, phase="succeeded", **more):
    return TaskRecord(id=str(name), worker="w", graph_id="w", description="d", phase=phase, **more)


def stored(timeline):
    return [(event.at.timestamp(), event.kind, None) for event in timeline]


def events(**kinds):
    pairs = sorted((at, kind) for kind, times in kinds.items() for at in times)
    return [Event(at=START + timedelta(seconds=at), kind=kind) for at, kind in pairs]


def test_children_follow_their_parent():
    tree = tree_of([task("a"), task("b"), task("a1", parent="a"), task("a11", parent="a1")])
    assert [(row.record.id, row.depth) for row in tree.rows] == [("a", 0), ("a1", 1), ("a11", 2), ("b", 0)]


def test_a_thousand_tasks_come_a_page_at_a_time_with_trouble_first():
    tasks = [task(number, {700: "failed", 900: "asking"}.get(number, "succeeded")) for number in range(1000)]
    first = tree_of(tasks)
    assert (len(first.rows), [row.record.id for row in first.rows[:3]]) == (PAGE, ["900", "700", "0"])
    shown = [row.record.id for page in range(1, first.pages + 1) for row in tree_of(tasks, page=page).rows]
    assert sorted(shown) == sorted(each.id for each in tasks)
    assert tree_of(tasks, "errors", page=9).rows[0].record.id == "700"


def test_a_task_that_the_reader_has_open_stays_when_it_no_longer_fits_the_filter():
    tree = tree_of([task("read"), task("unread"), task("busy", "running")], "active", keep=["read"])
    assert [row.record.id for row in tree.rows] == ["read", "busy"]


def test_the_error_filter_includes_a_task_that_recovered():
    tree = tree_of([task("clean"), task("flaky", timeline=stored(events(retry=[1])))], "errors")
    assert [row.record.id for row in tree.rows] == ["flaky"]


def test_a_track_separates_queued_running_and_waiting_time_and_skips_the_time_spent_failed():
    axis = Axis(START, START + timedelta(seconds=200))
    track = axis.track(events(queued=[0], running=[10, 150], waiting=[30], failed=[100], retry=[150]))
    assert track.seconds == {"queued": 10, "running": 70, "waiting": 70}
    assert [(span.left, span.width) for span in track.spans] == [(0, 5), (5, 10), (15, 35), (75, 25)]
    assert [(mark.kind, mark.left) for mark in track.marks] == [("retry", 75)]


def test_a_night_spent_waiting_for_an_answer_leaves_most_of_the_axis_to_the_work():
    night = 36_000
    asker = events(running=[10, 40 + night], waiting=[40], succeeded=[70 + night])
    timeline = events(running=[0, 70 + night], waiting=[10], succeeded=[80 + night])
    job = Job(id="j", url="", prompt="", status="running", created_at=START)
    records = [task("j", timeline=stored(timeline)), task("a", timeline=stored(asker))]
    axis = Axis.of(job, records, START + timedelta(seconds=80 + night))
    track = axis.track(asker)
    assert [(span.left, span.width) for span in track.spans] == [(10, 30), (40, 20), (60, 30)]
    assert track.seconds == {"running": 60, "waiting": night}
    assert axis.ticks == [(0, 0), (30, 30), (40 + night, 60)]
    records.append(task("b", timeline=stored(events(running=[10], succeeded=[night]))))
    assert Axis.of(job, records, axis.end).folds == []


def test_each_answer_stands_with_its_call_and_a_notice_is_not_the_users():
    calls = [{"id": f"c{n}", "name": "ls", "args": {"path": n}} for n in range(3)]
    answers = [{"type": "tool", "name": "ls", "tool_call_id": f"c{n}", "content": f"at {n}"} for n in (2, 0, 1)]
    answers[0]["status"] = "error"
    notice = {"type": "human", "content": "[Frame]\n<task>\nFound.", "additional_kwargs": {"lc_source": "outcomes"}}
    calling, told = turns_of(transcript_of({"messages": [{"type": "ai", "tool_calls": calls}, *answers, notice]}))
    assert [(call.answer.text, call.answer.failed) for call in calling.calls] == [(f"at {n}", n == 2) for n in range(3)]
    assert (told.message.role, told.label, told.gist) == ("system", "Task outcomes", "Found.")


def test_a_decision_stands_with_its_own_call_though_another_is_the_same():
    calls = [{"id": f"c{n}", "name": "publish", "args": {}} for n in range(2)]
    earlier, last = ({"type": "ai", "id": name, "tool_calls": calls} for name in ("earlier", "last"))
    asked = {"action_requests": [{"name": "publish", "args": {}}] * 2, "review_configs": [{}]}
    keys = calls_awaiting(asked, {"messages": [earlier, last]})
    given = {"decisions": [{"type": "approve"}, {"type": "reject"}]}
    rejection = {"type": "tool", "tool_call_id": "c1", "content": "No.", "additional_kwargs": {"lc_source": "hitl"}}
    answer = Answer(request_id="r", at=0, by="ann", value=given, calls=keys)
    before, after = turns_of(transcript_of({"messages": [earlier, last, rejection]}, [answer]))
    assert [call.decision for call in before.calls] == [None, None]
    shown = [(call.decision["type"], call.decision["by"], bool(call.answer)) for call in after.calls]
    assert shown == [("approve", "ann", False), ("reject", "ann", True)]


@pytest.mark.parametrize("seconds", [0.2, 7, 3_000, 80_000, 40 * 86_400])
def test_an_axis_of_any_length_has_a_few_ticks(seconds):
    assert 2 <= len(Axis(START, START + timedelta(seconds=seconds)).ticks) <= 5


def test_figures_are_short():
    assert [formatting.duration(each) for each in (0, 0.25, 9.96, 61, 3_601, 90_000)] == [
        *("0s", "250ms", "10s", "1m 1s", "1h", "1d 1h")
    ]
    assert [formatting.amount(each) for each in (950, 12_440, 999_900, 5e7)] == ["950", "12.4k", "1M", "50M"]
    assert [formatting.money(each) for each in (0, 0.0004, 1234.5)] == ["$0.00", "$0.0004", "$1,234.50"]


def test_an_answer_is_text_unless_its_schema_wants_something_else():
    def answer(schema, **fields):
        return answer_of(InputRequest(id="r", task_id=None, value="?", response_schema=schema), fields)

    assert (answer(None, value="42"), answer({"type": "integer"}, value="42")) == ("42", 42)
    assert [answer(None, json=value) for _, value in choices_of({"enum": ["1", 1]})] == ["1", 1]
    with pytest.raises(Invalid, match="not valid JSON"):
        answer({"type": "number"}, value="NaN")
