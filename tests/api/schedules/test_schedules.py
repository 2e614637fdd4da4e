"""A schedule starts a job each time that it falls due."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.integrations import EACH_SECOND, body, create, jobs_of, remove
from tests.support.jobs import eventually


def read(jobs, schedule):
    return jobs.http.get(f"/v1/schedules/{schedule['id']}").raise_for_status().json()


def test_each_time_starts_one_job_for_its_owner(jobs, owners):
    schedule = create(jobs, "*/2 * * * * *", overlap="allow")
    eventually(lambda: len(jobs_of(jobs, schedule)) >= 2)
    shown = read(jobs, schedule)
    assert remove(jobs, schedule) == 204

    started = jobs_of(jobs, schedule)
    assert shown["last_run"]["job_id"] in [job["id"] for job in started]
    assert datetime.fromisoformat(shown["next_run_at"]) > datetime.fromisoformat(shown["last_run"]["at"])
    elapsed = datetime.fromisoformat(started[-1]["created_at"]) - datetime.fromisoformat(schedule["next_run_at"])
    assert len(started) <= elapsed.total_seconds() // 2 + 1
    assert jobs.finished(started[0])["result"]["text"] == "hello"
    assert jobs_of(owners.member("ben"), schedule) == []


def test_an_unfinished_job_is_given_way_to_or_replaced(ours):
    gate = ours.step()
    skip, replace = (create(ours, EACH_SECOND, f"wait {gate}", **rule) for rule in ({}, {"overlap": "replace"}))

    eventually(lambda: (read(ours, skip)["last_run"] or {}).get("outcome") == "skipped")
    eventually(lambda: len(jobs_of(ours, replace)) >= 2)
    remove(ours, replace)

    [first] = jobs_of(ours, skip)
    assert read(ours, skip)["last_run"]["job_id"] == first["id"]
    *earlier, last = jobs_of(ours, replace)
    assert {job["status"] for job in earlier} == {"cancelled"}
    gate.open()
    ours.finished(last)
    eventually(lambda: len(jobs_of(ours, skip)) >= 2)
    remove(ours, skip)


@pytest.mark.parametrize("owners", ["ours"], indirect=True)
def test_a_paused_schedule_starts_a_job_only_when_it_is_run(jobs):
    def post(action, key=None):
        return jobs.http.post(f"/v1/schedules/{schedule['id']}/{action}", headers={"Idempotency-Key": key or action})

    schedule, clock = create(jobs, EACH_SECOND, overlap="allow"), create(jobs, EACH_SECOND)
    paused = post("pause").json()
    assert (paused["paused"], paused["next_run_at"], paused["next_runs"]) == (True, None, [])
    before, tick = len(jobs_of(jobs, schedule)), read(jobs, clock)["next_run_at"]
    eventually(lambda: read(jobs, clock)["next_run_at"] > tick)
    remove(jobs, clock)

    started = post("run")
    assert (started.status_code, post("run").json()["id"]) == (202, started.json()["id"])
    assert [job["id"] for job in jobs_of(jobs, schedule)[before:]] == [started.json()["id"]]
    assert (read(jobs, schedule)["last_run"]["job_id"], read(jobs, schedule)["paused"]) == (started.json()["id"], True)

    assert post("resume").json()["paused"] is False
    eventually(lambda: len(jobs_of(jobs, schedule)) > before + 1)
    remove(jobs, schedule)


@pytest.mark.parametrize(("overlap", "status", "first_ends"), [("skip", 409, False), ("replace", 202, True)])
def test_running_now_keeps_the_rule_for_overlap_and_the_times(ours, overlap, status, first_ends):
    schedule = create(ours, "0 9 3 2,8 *", "ask Which?", timezone="europe/paris", overlap=overlap)
    assert schedule["timezone"] == "Europe/Paris"
    assert {at[4:] for at in schedule["next_runs"]} == {"-02-03T09:00:00+01:00", "-08-03T09:00:00+02:00"}
    path = f"/v1/schedules/{schedule['id']}/run"

    first, again = (ours.http.post(path, headers={"Idempotency-Key": "once"}).json() for _ in range(2))
    assert (again["id"], again["finished_at"]) == (first["id"], None)
    assert ours.http.post(path).status_code == status

    assert (ours.get(first)["status"] == "cancelled") == first_ends
    assert read(ours, schedule)["next_runs"] == schedule["next_runs"]
    ours.post(jobs_of(ours, schedule)[-1], "/cancel")
    remove(ours, schedule)


def test_a_job_that_can_no_longer_start_says_why(ours):
    earlier, asked = ours.finished(ours.plan("say first")), body(EACH_SECOND, overlap="allow")
    asked["job"]["after"] = earlier["id"]
    schedule = ours.http.post("/v1/schedules", json=asked).json()
    ours.http.delete(ours.path(earlier))

    eventually(lambda: "names no job" in ((read(ours, schedule)["last_run"] or {}).get("error") or ""))

    assert read(ours, schedule)["last_run"]["outcome"] == "refused"
    remove(ours, schedule)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cron": "every day"}, "not a cron expression"),
        ({"cron": "0 0 30 2 *"}, "not a cron expression"),
        ({"timezone": "Paris"}, "not an IANA time zone"),
        ({"timezone": "Europe"}, "not an IANA time zone"),
        ({"overlap": "sometimes"}, "overlap"),
        ({"job": {"prompt": "x", "each": "nobody"}}, "no worker named 'nobody'"),
        ({"job": {"prompt": "x", "webhook": "/here"}}, "absolute URL"),
        ({"job": {"prompt": "x", "inputs": {"../a": "x"}}}, "input cannot be taken"),
        ({"job": {"prompt": "x", "metadata": {str(n): n for n in range(64)}}}, "63 keys"),
    ],
)
def test_a_schedule_that_could_not_work_is_refused(ours, change, cause):
    response = ours.http.post("/v1/schedules", json=body("@daily") | change)

    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_schedules_belong_to_one_owner_who_may_have_only_so_many(ours, our_owners):
    ben, keyed = our_owners.member("ben"), {"Idempotency-Key": "once"}
    asked = body("0 9 29 2 *", timezone="Asia/Tokyo")
    first, again = (ben.http.post("/v1/schedules", json=asked, headers=keyed).json() for _ in range(2))
    assert first == again == read(ben, first)
    assert first["next_run_at"].endswith("02-29T00:00:00Z")
    assert timedelta(0) < datetime.fromisoformat(first["next_run_at"]) - datetime.now(UTC) <= timedelta(4 * 366)
    assert ben.http.post("/v1/schedules", json=body("@yearly"), headers=keyed).status_code == 422
    rest = [create(ben, "0 0 29 2 *") for _ in range(5)]

    assert "TOWPATH_MAX_SCHEDULES" in ben.http.post("/v1/schedules", json=asked).json()["detail"]
    assert (remove(ours, first), ours.http.get(f"/v1/schedules/{first['id']}").status_code) == (404, 404)
    assert first not in ours.http.get("/v1/schedules").json()["items"]
    assert ben.http.get("/v1/schedules").json()["items"] == [first, *rest]
