"""Walks every route, so that one which is added later is held to the same rules."""

import re
import uuid
from dataclasses import dataclass

import httpx
import pytest

from tests.access.walk import PUBLIC, SELDOM, routes_of
from tests.support.jobs import eventually
from tests.support.owners import said
from tests.support.shared import cancel_live_jobs

SECRET = uuid.uuid4().hex
READING_POSTS = ("/search", "/count", "/versions", "/history", "/state/checkpoint", "/store/namespaces", "/v1/mcp")
CONTROL = re.compile(r'method="post" action="(?!/sign-out)|href="[^"]*/new\b|>(Delete|Cancel|Share|Pause)</summary>')


@dataclass
class Estate:
    """One of everything that an owner can have, each holding the secret."""

    owners: object
    holder: object
    ids: dict
    routes: list
    official: bool

    def state(self):
        places = ["/v1/jobs/{job_id}", "/v1/schedules/{schedule_id}", "/v1/memory/AGENTS.md", "/threads/{thread_id}"]
        places += ["/threads/{thread_id}/runs", "/assistants/{assistant_id}", "/store/items?namespace=walk&key=one"]
        got = [self.holder.http.get(place.format(**self.ids)).raise_for_status().json() for place in places]
        return [*got, self.holder.sdk.crons.search()]


@pytest.fixture(scope="module")
def estate(owners):
    holder = owners.member("holder")
    sdk = holder.sdk
    job = holder.plan(f"ask {SECRET}?", prompt=SECRET, inputs={"a.txt": SECRET})
    [asked] = holder.asking(job)
    holder.parked(job)
    holder.quiet(job)
    thread = sdk.threads.create(metadata={"word": SECRET})["thread_id"]
    sdk.runs.wait(thread, "stub", input=said(f"say {SECRET}"))
    sdk.store.put_item(["walk"], "one", {"word": SECRET})
    holder.http.put("/v1/memory/AGENTS.md", json={"text": SECRET}).raise_for_status()
    schedule = holder.http.post("/v1/schedules", json={"cron": SELDOM, "job": {"prompt": SECRET}}).json()
    assistant = sdk.assistants.create("stub", name=SECRET)["assistant_id"]
    ids = {
        "job_id": job["id"],
        "task_id": asked["task_id"],
        "request_id": asked["id"],
        "schedule_id": schedule["id"],
        "thread_id": thread,
        "run_id": sdk.runs.list(thread)[0]["run_id"],
        "checkpoint_id": sdk.threads.get_state(thread)["checkpoint"]["checkpoint_id"],
        "assistant_id": assistant,
        "agent_id": assistant,
        "cron_id": sdk.crons.create("stub", schedule=SELDOM, input=said(SECRET))["cron_id"],
        "path": "inputs/a.txt",
        "kind": "csv",
    }
    routes = routes_of(holder.http)
    assert len(routes) > 90
    yield Estate(owners, holder, ids, routes, official=owners.host.data_dir is None)
    sdk.crons.delete(ids["cron_id"])
    sdk.assistants.delete(assistant)
    sdk.store.delete_item(["walk"], "one")


def link(estate, seconds=600):
    url = estate.holder.post(estate.ids["job_id"], "/share", seconds=seconds).raise_for_status().json()["url"]
    return url.rpartition("/")[2]


def wrong(answers, expected):
    return [
        f"{route.method} {route.path}: {got.status_code} {got.text[:99]}"
        for route, got in answers
        if not expected(route, got)
    ]


def test_nobody_is_refused_everywhere(estate):
    answers = [(route, route.call(estate.owners.nobody.http, estate.ids)) for route in estate.routes]
    assert (
        wrong(
            answers,
            lambda route, got: route.path in PUBLIC or got.status_code == (404 if "token" in route.names else 401),
        )
        == []
    )
    assert (
        wrong(answers, lambda _, got: SECRET not in got.text and estate.ids["job_id"] not in got.headers.values()) == []
    )


def test_only_the_owner_is_told_that_a_job_is_unchanged(estate):
    owners, path = estate.owners, f"/v1/jobs/{estate.ids['job_id']}"
    known = {"If-None-Match": estate.holder.http.get(path).headers["etag"]}
    answers = [who.http.get(path, headers=known).status_code for who in (estate.holder, owners.bob, owners.nobody)]
    assert answers == [304, 404, 401]


def test_another_owner_finds_nothing_and_changes_nothing(estate):
    """A host knows nothing of roles, so the official one is walked only with the stronger."""

    def hidden(route, got):
        if not route.names & (set(estate.ids) - {"path", "kind"}):
            return got.status_code < 500
        if route.names & {"job_id", "schedule_id"}:
            return got.status_code == 404
        refused_within = got.text.startswith("event: error") or '"error":{"code"' in got.text  # SSE, JSON-RPC
        nothing = got.text == "[]" or (got.text == "" and "text/event-stream" in got.headers.get("content-type", ""))
        return got.status_code in (400, 404, 409, 422) or nothing or refused_within

    before = estate.state()
    for role in ("admin",) if estate.official else ("member", "admin"):
        prowler = estate.owners.new_key("prowler", role)
        answers = [(route, route.call(prowler.http, estate.ids)) for route in estate.routes]
        cancel_live_jobs(prowler)
        for_admins = [got for route, got in answers if route.path.startswith(("/v1/keys", "/v1/budgets/", "/admin"))]
        assert [got.status_code == 403 for got in for_admins] == [role != "admin"] * 11
        assert wrong(answers, hidden) == wrong(answers, lambda _, got: SECRET not in got.text) == [], role
        assert estate.state() == before, role


def _reads(route):
    return route.method == "GET" or (route.method == "POST" and route.path.endswith(READING_POSTS))


def test_a_viewer_reads_what_the_owner_reads_and_changes_nothing(estate):
    before, viewer = estate.state(), estate.owners.new_key("holder", "viewer")
    routes = [route for route in estate.routes if route.path not in PUBLIC]
    reads = [route for route in routes if _reads(route)]
    changes = [(route, route.call(viewer.http, estate.ids)) for route in routes if route not in reads]
    assert wrong(changes, lambda _, got: got.status_code == 403 and "viewer" in got.text) == []
    joining = "/threads/{thread_id}/runs/{run_id}/stream?cancel_on_disconnect=1".format(**estate.ids)
    assert viewer.http.get(joining).status_code == 403

    def as_for_the_owner(route, got):
        if CONTROL.search(got.text):
            return False
        if route.path.endswith("/new"):
            return got.status_code == 403
        if estate.official and got.is_success:
            return True
        return got.status_code == route.call(estate.holder.http, estate.ids).status_code

    finite = [route for route in reads if not route.path.endswith(("/events", "/stream"))]
    assert wrong([(route, route.call(viewer.http, estate.ids)) for route in finite], as_for_the_owner) == []
    assert CONTROL.search(estate.holder.http.get(f"/jobs/{estate.ids['job_id']}").text)
    assert estate.state() == before


def test_a_share_link_reads_one_job_and_opens_nothing_else(estate):
    before, token = estate.state(), link(estate)
    sent = {"Authorization": f"Bearer {token}", "Cookie": f"towpath_session={token}"}
    shared = [route for route in estate.routes if "token" in route.names]
    assert {route.method for route in shared} == {"GET"}
    with httpx.Client(base_url=estate.owners.host.url, headers=sent, trust_env=False, timeout=60) as visitor:
        others = [(route, route.call(visitor, estate.ids)) for route in estate.routes if route not in shared]
        assert wrong(others, lambda route, got: route.path in PUBLIC or got.status_code == 401) == []
        finite = [route for route in shared if not route.path.endswith(("/events", "/receipt", "/table.{kind}"))]
        finite = [route for route in finite if "/preview" not in route.path]  # this job has written no file
        pages = [
            (
                route,
                route.call(
                    visitor, estate.ids | {"token": token} | ({"path": "a.txt"} if "source" in route.path else {})
                ),
            )
            for route in finite
        ]
        assert wrong(pages, lambda _, got: got.status_code == 200 and 'method="post"' not in got.text) == []
        assert SECRET in visitor.get(f"/shared/{token}").text
        assert visitor.get(f"/shared/{token}/tasks/{estate.ids['thread_id']}").status_code == 404
    assert estate.state() == before


@pytest.mark.parametrize("owners", ["ours"], indirect=True)
def test_a_link_ends_with_its_time_its_owners_word_or_its_job(estate):
    def opens(token):
        return estate.owners.nobody.http.get(f"/shared/{token}").status_code == 200

    holder, brief, lasting = estate.holder, link(estate, 0.01), link(estate)
    eventually(lambda: not opens(brief))
    assert opens(lasting)
    assert not opens(lasting[:-1] + ("A" if lasting[-1] != "A" else "B"))
    holder.http.delete(holder.path(estate.ids["job_id"], "/share")).raise_for_status()
    assert not opens(lasting)
    assert "TOWPATH_MAX_SHARE_DAYS" in holder.post(estate.ids["job_id"], "/share", seconds=10**9).text

    def submit():
        body = {"prompt": "Go.", "tasks": [{"worker": "stub", "description": "say x"}], "synthesize": False}
        return holder.finished(holder.http.post("/v1/jobs", json=body, headers={"Idempotency-Key": SECRET}).json())

    token = holder.post(job := submit(), "/share").json()["url"].rpartition("/")[2]
    holder.http.delete(holder.path(job)).raise_for_status()
    assert submit()["id"] == job["id"]
    assert not opens(token)


def test_every_change_by_cookie_must_come_from_our_own_pages(estate):
    url, before = estate.owners.host.url, estate.state()
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as browser:
        key = estate.holder.http.headers["authorization"].removeprefix("Bearer ")
        cookie = browser.post("/sign-in", data={"key": key}).headers["set-cookie"]
        assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie, key in cookie) == (
            True,
            True,
            False,
            False,
        )
        page = browser.get(f"/jobs/{estate.ids['job_id']}")
        assert SECRET in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert "unsafe" not in page.headers["content-security-policy"]
        changes = [route for route in estate.routes if route.method != "GET" and route.path not in PUBLIC]
        forged = [{"Origin": "http://127.0.0.1:1"}, {}, {"Sec-Fetch-Site": "same-site", "Origin": url}]
        for sent in forged[:1] if estate.official else forged:  # one check of ours reads the headers on any host
            answers = [(route, route.call(browser, estate.ids, headers=sent)) for route in changes]
            assert wrong(answers, lambda _, got: got.status_code in (401, 403)) == []
        assert browser.post("/sign-in", data={"key": key}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert browser.post(f"/v1/jobs/{estate.ids['job_id']}/share", headers={"Origin": url}).status_code == 200
        browser.post("/sign-out", headers={"Origin": url})
        assert browser.get("/v1/jobs").status_code == 401
        behind_tls = {"Origin": url.replace("http:", "https:")}
        assert "Secure" in browser.post("/sign-in", data={"key": key}, headers=behind_tls).headers["set-cookie"]
    assert estate.state() == before
