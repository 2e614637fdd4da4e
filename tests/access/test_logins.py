"""Keys, cookies and a project's own auth, and the set-ups that must not start."""

import json
import uuid
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from langgraph.store.memory import InMemoryStore
from pydantic import SecretStr

from tests.access.stored import database, tables_with
from tests.access.walk import PUBLIC, routes_of
from tests.support.hosts import towpath_host
from tests.support.jobs import PROJECT, Platform, eventually, platform
from tests.support.owners import status_of
from towpath_api.auth.keys import Misconfigured, keys_in, parse_keys
from towpath_api.auth.sessions import Sessions
from towpath_graphs.runtime.store import GraphStore
from towpath_store.namespaces import SESSIONS


def keys(setting):
    return parse_keys(SecretStr(setting))


def project(folder, auth):
    config = json.loads(PROJECT.read_text()) | {"auth": auth and {"path": auth}}
    (path := folder / "langgraph.json").write_text(json.dumps(config))
    return path


@pytest.mark.parametrize("setting", ["hunter2", "a:", ":hunter2", " ", ",", "a:hunter2,b:hunter2", "a:hunter2 b:c"])
def test_a_malformed_setting_is_refused_without_showing_it(setting):
    with pytest.raises(Misconfigured, match=r"TOWPATH_API_KEYS: entry \d") as refusal:
        keys(setting)
    assert "hunter2" not in str(refusal.value)


def test_a_key_names_its_owner_in_either_header():
    def owners_of(headers):
        return [keys(" ann : one:1 , ann:two,ben:three,").owner_of(key) for key in keys_in(headers)]

    assert owners_of({"authorization": "bearer one:1"}) == owners_of({"x-api-key": "two"}) == ["ann"]
    assert owners_of({"authorization": "Bearer three", "x-api-key": "twö"}) == ["ben", None]
    assert owners_of({}) == owners_of({"authorization": "two"}) == []


async def test_a_session_ends_with_its_time_or_with_too_many_after_it_and_stores_no_key(monkeypatch):
    monkeypatch.setattr("towpath_api.auth.sessions.MOST_SESSIONS", 2)
    store = GraphStore(InMemoryStore())
    sessions = Sessions(SimpleNamespace(store=store))
    expired = await sessions.begin("hunter2", "ben", 0)
    assert await sessions.key_of(expired) is None
    cookies = [await sessions.begin("hunter2", "ann", 100 + later) for later in range(3)]
    mixed = f"{cookies[1].partition('.')[0]}.{cookies[2].partition('.')[2]}"
    assert [await sessions.key_of(each) for each in (*cookies, mixed, "junk")] == [
        None,
        "hunter2",
        "hunter2",
        None,
        None,
    ]
    await sessions.delete_expired()
    stored = await store.search(SESSIONS)
    assert (len(stored), "hunter2" in repr([stored, cookies])) == (2, False)


@pytest.mark.parametrize(
    ("auth", "setting", "cause"),
    [
        ("towpath_api.auth:auth", "hunter2", "TOWPATH_API_KEYS: entry 1"),
        (None, "ann:hunter2", "towpath_api.auth:auth"),
    ],
    ids=["malformed keys", "keys and no auth"],
)
def test_an_unsafe_server_does_not_start(tmp_path, auth, setting, cause):
    config = project(tmp_path, auth)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"graphs": {"p": "tests.support.project.stub:stub"}}))
    with towpath_host(config, env={"TOWPATH_API_KEYS": setting}, wait=False) as host:
        assert host.process.wait(100) != 0
        assert (cause in host.log, "hunter2" in host.log, "Traceback" in host.log) == (True, False, False), host.log


@pytest.fixture(scope="module", params=["ours", "official"])
def as_user(request, model, tmp_path_factory):
    """A host with a project's own auth, which keeps ended jobs for seconds."""
    config = project(tmp_path_factory.mktemp("own-auth"), f"{Path(__file__).with_name('own_auth.py')}:auth")
    env = {"TOWPATH_MAX_REQUESTS_PER_SECOND": 20, "TOWPATH_RETENTION_DAYS": 1 / 86_400}
    with platform(model, "towpath" if request.param == "ours" else "langgraph-dev", config=config, env=env) as nobody:
        yield lambda name: Platform(nobody.host, nobody.journal, name and {"Authorization": f"Bearer token-of-{name}"})


def test_a_projects_own_auth_names_the_owners_and_the_rules_still_hold(as_user):
    ann, ben = as_user("ann"), as_user("ben")
    ann.asking(job := ann.plan("ask Mine?"))
    assert (ben.http.get(ben.path(job)).status_code, status_of(ben.sdk.threads.get, job["id"])) == (404, 404)
    assert as_user(None).http.get("/v1/jobs").json()["detail"] == "Show your token."
    assert status_of(ann.sdk.threads.update_state, job["id"], {"async_tasks": {}}) == 403
    assert ben.sdk.store.search_items([])["items"] == []
    assert ben.sdk.threads.create()["metadata"] == {"made_by": "ben", "owner": "ben"}
    studio = as_user(None).http.post(
        "/store/items/search", json={"namespace_prefix": []}, headers={"x-auth-scheme": "langsmith"}
    )
    assert studio.status_code in (401, 403)
    with httpx.Client(base_url=ann.host.url, trust_env=False, timeout=60) as browser:
        assert browser.post("/sign-in", data={"key": "junk"}).status_code == 401
        browser.post("/sign-in", data={"key": "token-of-ann"})
        assert browser.get(ann.path(job)).status_code == 200
        assert browser.delete(ann.path(job)).status_code == 403
        copy = {"cookie": f"towpath_session={browser.cookies['towpath_session']}"}
        browser.post("/sign-out")
        assert browser.get(ann.path(job), headers=copy).status_code == 401
    assert ann.get(job)["submitted_by"] == "ann"


def test_rules_that_deny_everything_close_every_route_of_the_job_layer(as_user):
    http = as_user("guest").http
    routes = [route for route in routes_of(http) if route.path.startswith(("/v1/", "/jobs", "/schedules"))]
    assert {route.call(http, {}).status_code for route in routes if route.path not in PUBLIC} == {403}
    assert http.post("/threads/search", json={}).status_code == 403


@pytest.mark.parametrize("as_user", ["ours"], indirect=True)
def test_retention_removes_ended_jobs_and_their_space_is_used_again(as_user):
    def pages():
        with database(jobs.host) as db:
            return db.execute("PRAGMA page_count").fetchone()[0]

    def big():
        return jobs.plan("say done", inputs={"a.txt": " ".join(uuid.uuid4().hex for _ in range(80_000))})

    jobs = as_user("cy")
    jobs.asking(waiting := jobs.plan("ask Still here?"))
    empty, old, full = pages(), big(), pages()
    eventually(lambda: jobs.http.get(jobs.path(old)).status_code == 404)
    eventually(lambda: not tables_with(jobs.host, old["id"]))
    big()
    assert pages() - full < (full - empty) / 4
    assert jobs.get(waiting)["status"] == "needs_input"


@pytest.mark.parametrize("as_user", ["ours"], indirect=True)
def test_one_owners_flood_is_refused_and_costs_the_others_nothing(as_user):
    """On a busy machine the official host answers too slowly to be flooded."""
    flood = as_user("flood").http
    refused = next(got for _ in range(5000) if (got := flood.get("/v1/jobs/none")).status_code == 429)
    assert "TOWPATH_MAX_REQUESTS_PER_SECOND" in refused.text
    assert int(refused.headers["retry-after"]) > 0
    assert as_user("calm").http.get("/v1/jobs").status_code == 200
