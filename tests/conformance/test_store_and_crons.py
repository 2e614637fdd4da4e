import uuid
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from langgraph_sdk.errors import UnprocessableEntityError

from tests.support.protocol import new_thread, plan


@pytest.fixture
def root():
    return uuid.uuid4().hex


async def test_an_item_is_put_replaced_and_deleted(client, root):
    await client.store.put_item([root, "a"], "my key/é", {"n": 1})
    await client.store.put_item([root, "a"], "my key/é", {"n": 2})
    item = await client.store.get_item([root, "a"], "my key/é")
    assert (item["namespace"], item["key"], item["value"]) == ([root, "a"], "my key/é", {"n": 2})
    await client.store.delete_item([root, "a"], "my key/é")
    assert await client.store.get_item([root, "a"], "my key/é") is None


async def test_search_matches_whole_labels_and_filters(client, root):
    for number, labels in enumerate((["a"], ["a", "deep"], ["ab"], ["a"])):
        await client.store.put_item([root, *labels], f"k{number}", {"n": number, "tags": {"odd": number % 2}})

    async def keys(**options):
        return sorted(item["key"] for item in (await client.store.search_items([root, "a"], **options))["items"])

    assert await keys() == ["k0", "k1", "k3"]
    assert await keys(filter={"n": {"$gte": 1, "$ne": 3}}) == ["k1"]
    assert await keys(filter={"tags": {"odd": 1}}) == ["k1", "k3"]
    assert sorted([*await keys(limit=2), *await keys(limit=2, offset=2)]) == ["k0", "k1", "k3"]

    async def namespaces(**options):
        return [each[1:] for each in (await client.store.list_namespaces(prefix=[root], **options))["namespaces"]]

    assert await namespaces() == [["a"], ["a", "deep"], ["ab"]]
    assert await namespaces(max_depth=2) == [["a"], ["ab"]]
    assert await namespaces(suffix=["deep"]) == [["a", "deep"]]
    assert await namespaces(limit=1, offset=2) == [["ab"]]


async def test_a_query_ranks_items_by_meaning(client, root):
    for key, text in {"cats": "cat cat", "both": "cat dog", "dogs": "dog"}.items():
        await client.store.put_item([root], key, {"text": text})
    found = (await client.store.search_items([root], query="dog", limit=2))["items"]
    assert [(item["key"], round(item["score"], 1)) for item in found] == [("dogs", 1.0), ("both", 0.7)]


async def test_a_graph_and_a_client_share_the_store(client, root):
    await client.runs.wait(None, "plain", input=plan(f"remember:{root}/x"))
    assert (await client.store.get_item([root, "x"], "note"))["value"] == {"text": f"{root}/x"}


async def test_crons_are_created_found_changed_and_deleted(client, root):
    thread, tag = await new_thread(client), {"tag": root}
    loose = await client.crons.create(
        "plain", schedule="30 9 1 1 *", timezone="Asia/Tokyo", input=plan("a"), metadata=tag
    )
    bound = await client.crons.create_for_thread(thread, "plain", schedule="0 0 1 1 *", input=plan("a"), metadata=tag)
    coming = datetime.fromisoformat(loose["next_run_date"])
    assert coming > datetime.now(UTC)
    assert f"{coming.astimezone(ZoneInfo('Asia/Tokyo')):%m-%d %H:%M}" == "01-01 09:30"
    assert await client.crons.count(metadata=tag) == 2
    assert await client.crons.search(thread_id=thread, select=["cron_id"]) == [{"cron_id": bound["cron_id"]}]

    changed = await client.crons.update(loose["cron_id"], schedule="0 1 2 1 *", enabled=False, input=plan("b"))
    assert (changed["schedule"], changed["enabled"], changed["payload"]["input"]) == ("0 1 2 1 *", False, plan("b"))
    assert [each["cron_id"] for each in await client.crons.search(metadata=tag, enabled=True)] == [bound["cron_id"]]
    with pytest.raises(UnprocessableEntityError):
        await client.crons.create("plain", schedule="now and then", input=plan("a"))

    for cron in (loose, bound):
        await client.crons.delete(cron["cron_id"])
    assert await client.crons.count(metadata=tag) == 0
