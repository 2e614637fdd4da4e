"""A project with its own auth and its own app, behind tight limits."""

import asyncio
import json
import uuid

import httpx
import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import NotFoundError, RateLimitError

from tests.support.hosts import towpath_host
from tests.support.protocol import PROJECT, collect, log_of, new_thread, plan, start, until

PUBLIC = {"/ok", "/ready", "/info", "/metrics", "/docs", "/openapi.json"}


@pytest.fixture(scope="module")
def host():
    env = {
        "TOWPATH_LOCAL_ONLY": 1,
        "TOWPATH_LEASE_SECONDS": 30,
        "TOWPATH_MAX_BODY_BYTES": 100_000,
        "TOWPATH_MAX_JSON_DEPTH": 20,
        "TOWPATH_MAX_STREAMS": 3,
    }
    with towpath_host(PROJECT / "secured.json", env=env) as running:
        yield running


@pytest.fixture
async def client(host):
    async with get_client(url=host.url, api_key="ann") as connected:
        yield connected


@pytest.fixture
async def other(host):
    async with get_client(url=host.url, api_key="bob") as connected:
        yield connected


@pytest.fixture
def trusted(client):
    return lambda method, path, body=None, headers=None: client.http.post(
        "/site/trusted", json={"method": method, "path": path, "json": body, "headers": headers}
    )


@pytest.fixture
async def requests(client, control):
    """A well-formed request for each protocol route, aimed at Ann's things."""
    thread, run = await start(client, "plain", control.plan("a", "gate:b"), metadata={"private": "ann-secret"})
    await control.reached("gate:b")
    assistant = (await client.assistants.create("plain", name="ann-secret"))["assistant_id"]
    cron = (await client.crons.create("plain", schedule="0 0 1 1 *", metadata={"private": "ann-secret"}))["cron_id"]
    await client.store.put_item(["a"], "k", {"private": "ann-secret"})
    checkpoint = (await client.threads.get_state(thread))["checkpoint_id"]
    ids = {"thread_id": thread, "run_id": run, "assistant_id": assistant, "cron_id": cron, "checkpoint_id": checkpoint}
    samples = ids | {
        "assistant_id": "plain",
        "graph_id": "plain",
        "schedule": "0 0 1 1 *",
        "version": 1,
        "checkpoint": {},
    }
    samples |= {"thread_ids": [thread], "namespace": ["a"], "key": "k", "value": {}}
    special = {"/runs/batch": [{"assistant_id": "plain", "thread_id": thread}], "/runs/cancel": {"run_ids": [run]}}
    special |= {path: {"thread_id": thread} for path in ("/runs", "/runs/wait", "/runs/stream", "/threads")}
    document, found = await client.http.get("/openapi.json"), []
    for path, item in document["paths"].items():
        for method, operation in item.items():
            schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            shape = document["components"]["schemas"].get(schema.get("$ref", "").rpartition("/")[2], {})
            body = special.get(path) or {name: samples[name] for name in shape.get("required", ())}
            url = path.format(**ids, namespace="inner") + ("?namespace=a&key=k" if path == "/store/items" else "")
            found.append((path, method.upper(), url, body))
    assert len(found) > 65
    yield found
    control.open("b")
    assert (await client.runs.join(thread, run))["log"] == ["a", "b"]
    assert (len(await client.runs.list(thread)), (await client.assistants.get(assistant))["version"]) == (1, 1)
    assert (await client.store.get_item(["a"], "k"))["value"] == {"private": "ann-secret"}
    await client.crons.delete(cron)


def is_the_apps(path):
    return path in ("/", "/agents/site") or path.startswith("/site")


async def test_with_no_key_every_route_refuses_but_a_short_list(http, requests):
    for path, method, url, body in requests:
        response = await http.request(method, url, json=body, headers={"x-api-key": ""})
        assert response.status_code == (200 if path in PUBLIC else 401), (method, path)


async def test_deny_all_rules_refuse_every_protocol_route(http, requests):
    for path, method, url, body in requests:
        if path not in PUBLIC and not is_the_apps(path):
            response = await http.request(method, url, json=body, headers={"x-api-key": "banned"})
            assert response.status_code == 403, (method, path, response.text)


async def test_another_owner_finds_nothing_on_any_route(other, requests):
    for path, method, url, body in requests:
        if path not in PUBLIC and not is_the_apps(path):
            response = await other.http.client.request(method, url, json=body)
            assert "ann-secret" not in response.text, (method, path)
            if (
                ("{" in path or "thread_id" in json.dumps(body).replace("thread_ids", ""))
                and "/commands" not in path
                and "/events" not in path
            ):
                assert response.status_code == 404, (method, path, response.text)


async def test_another_owner_cannot_adopt_a_thread_or_use_an_assistant(client, other):
    thread = await new_thread(client)
    assistant = (await client.assistants.create("plain"))["assistant_id"]
    for attempt in (
        other.threads.create(thread_id=thread, if_exists="do_nothing"),
        other.runs.create(thread, "plain", input=plan("a"), if_not_exists="create"),
        other.runs.create(None, assistant, input=plan("a")),
    ):
        with pytest.raises(NotFoundError):
            await attempt
    assert await log_of(client, thread) == []


async def test_identity_comes_from_the_login_alone(client):
    forged = {"langgraph_auth_user_id": "bob", "__pregel_checkpointer": False}
    steps = plan("setting:langgraph_auth_user_id", "setting:langgraph_auth_user")
    identity, user = (
        await client.runs.wait(None, "plain", input=steps, config={"configurable": forged}, context=forged)
    )["log"]
    assert (identity, user["owners"], user["permissions"]) == ("ann", "owners of ann", ["loopback"])


async def test_a_runs_loopback_client_acts_as_its_owner(client, other, trusted):
    tag = uuid.uuid4().hex
    await other.threads.create(metadata={"tag": tag})
    seen, status = (await client.runs.wait(None, "plain", input=plan(f"look_around:{tag}", "read_transitions:")))["log"]
    assert (seen, status) == ({"made": {"tag": tag, "owner": "ann", "by_run": True}, "owners": ["ann"]}, 403)

    async def run_by_the_app(metadata):
        thread = (await trusted("POST", "/threads", {"metadata": metadata}))["thread_id"]
        return await trusted(
            "POST", f"/threads/{thread}/runs/wait", {"assistant_id": "plain", "input": plan(f"look_around:{tag}")}
        )

    assert (await run_by_the_app({"owner": "bob"}))["log"][0]["owners"] == ["bob", "bob"]
    assert (await run_by_the_app({}))["__error__"]["error"] == "AuthenticationError"
    assert await trusted("POST", "/threads/count", {"metadata": {"tag": tag}}) == 3


async def test_the_app_keeps_its_root_lifespan_middleware_handlers_and_mounts(http, trusted):
    home = await http.get("/")
    assert home.json() == {
        "greeting": "hello",
        "user": "ann",
        "auth": {"path": f"{PROJECT.resolve() / 'access.py'}:auth"},
    }
    assert home.headers["x-site"] == (await http.get("/ok")).headers["x-site"] == "yes"
    assert [(await http.get(path)).text for path in ("/site/divide", "/site/mounted/x")] == ["handled", "mounted"]
    assert (await http.get("/agents/site")).json() == "ours"
    assert "assistant" in (await http.get("/agents/none")).json()["detail"]
    assert (await trusted("GET", "/store/items?namespace=site&key=started"))["value"] == {"yes": True}


async def test_loopback_streams_as_events_happen(http, control):
    async with http.stream("POST", "/site/relay", json=control.plan("a", "gate:b")) as response:
        logs = []
        async for line in response.aiter_lines():
            if logs := logs + json.loads(line).get("step", {}).get("log", []):
                control.open("b")
    assert logs == ["a", "b"]


async def test_the_app_is_told_of_transitions(client, http, trusted):
    assert [(await http.get(path)).status_code for path in ("/transitions", "/runners")] == [403, 403]
    assert (await http.get("/noauth/transitions")).status_code == 404
    cursor = (await trusted("GET", "/transitions"))["cursor"]
    thread = await new_thread(client, metadata={"n": 1})
    await client.runs.wait(thread, "plain", input=plan("remember:wanted/x", "remember:unwanted"))
    await client.threads.delete(thread)
    items = []

    async def caught_up():
        nonlocal cursor
        page = await trusted("GET", f"/transitions?cursor={cursor}&wait=30&namespace=wanted")
        assert not page["gap"]
        cursor = page["cursor"]
        items.extend(item for item in page["items"] if item.get("thread_id", thread) == thread)
        return items and items[-1]["kind"] == "thread"

    await until(caught_up)
    assert [item.get("status") or item["namespace"] for item in items] == [
        "pending",
        "running",
        ["wanted", "x"],
        "success",
        "deleted",
    ]
    assert {item["metadata"]["n"] for item in items if item["kind"] != "store"} == {1}
    assert (await trusted("GET", "/transitions?cursor=old-1&wait=30"))["gap"]


@pytest.mark.parametrize("headers", [{"host": "evil.example"}, {"origin": "https://evil.example"}, {"origin": "null"}])
async def test_a_local_server_refuses_foreign_pages(host, http, headers):
    assert [(await http.get(path, headers=headers)).status_code for path in ("/ok", "/")] == [403, 403]
    assert (await http.get("/", headers={"origin": host.url})).status_code == 200


async def test_limits_name_themselves_and_leave_the_app_alone(http):
    async def in_pieces():
        for _ in range(11):
            yield b" " * 10_000

    for content in (b" " * 100_001, in_pieces()):
        refused = await http.post("/threads", content=content)
        assert (refused.status_code, "TOWPATH_MAX_BODY_BYTES" in refused.text) == (413, True)
    assert (await http.post("/site/size", content=b" " * 200_000)).json() == 200_000

    def nested(depth):
        return '{"metadata":' * depth + "1" + "}" * depth

    assert (await http.post("/threads", content=nested(20))).status_code == 200
    assert "TOWPATH_MAX_JSON_DEPTH" in (await http.post("/threads", content=nested(21))).text
    assert (await http.post("/threads", content=nested(5000))).status_code == 422


async def test_streams_past_the_limit_are_refused_before_a_run_is_made(client, control):
    streams = [
        asyncio.create_task(collect(client.runs.stream(None, "plain", input=control.plan("gate:a")))) for _ in range(3)
    ]
    await control.reached("gate:a", times=3)
    thread = await new_thread(client)
    with pytest.raises(RateLimitError, match="TOWPATH_MAX_STREAMS"):
        await collect(client.runs.stream(thread, "plain", input=plan("a")))
    assert await client.runs.list(thread) == []
    control.open("a")
    await asyncio.gather(*streams)
    assert (await client.runs.wait(thread, "plain", input=plan("a")))["log"] == ["a"]


async def test_shutdown_cuts_long_polls_and_stops_the_app_before_the_store(host, trusted):
    cursor = (await trusted("GET", "/transitions"))["cursor"]
    polling = asyncio.ensure_future(trusted("GET", f"/transitions?cursor={cursor}&wait=600"))
    await trusted("GET", "/ok")
    assert await asyncio.to_thread(host.terminate) == 0
    await asyncio.gather(polling, return_exceptions=True)
    assert "Exception in ASGI" not in host.log
    host.start()
    assert await trusted("GET", "/store/items?namespace=site&key=stopped")


async def test_the_apps_fenced_writes_land_only_while_its_claim_stands(trusted):
    claim = (await trusted("POST", "/threads", {"metadata": {"towpath_claim": "first"}}))["thread_id"]

    async def put(holder, value):
        item = {"namespace": ["fenced"], "key": claim, "value": {"by": value}}
        await trusted("PUT", "/store/items", item, {"Towpath-Fence": f"{claim}/{holder}"})

    await put("first", "its holder")
    with pytest.raises(httpx.HTTPStatusError, match="held up"):
        await put("second", "another")
    await trusted("DELETE", f"/threads/{claim}")
    with pytest.raises(httpx.HTTPStatusError, match="held up"):
        await put("first", "a late holder")
    assert (await trusted("GET", f"/store/items?namespace=fenced&key={claim}"))["value"] == {"by": "its holder"}
