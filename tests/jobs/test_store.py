"""A job needs no more of its host's store than LangGraph's own stores give."""

import asyncio
import uuid

import psycopg
import pytest
from langgraph_sdk import get_client

from tests.support.model import say, start
from tests.support.scripts import until_told
from towpath_api.host.sdk_store import SdkStore
from towpath_store.kv import FIRST_PAGE


@pytest.mark.embedded
def test_the_official_host_keeps_its_items_in_postgres(official):
    job = official.plan("say stored")
    with psycopg.connect(official.host.env["STORE_URL"]) as connection:
        assert connection.execute("SELECT 1 FROM store WHERE value->>'id' = %s", [job["id"]]).fetchone()


def test_an_outcome_arrives_after_the_revision_has_gained_a_digit(jobs, model):
    gate, lines = jobs.step(), [jobs.step() for _ in range(8)]
    work = "".join(f"progress {n}\nwait {step}\n" for n, step in enumerate(lines)) + f"wait {gate}"
    supervisor = model.script(start("stub", work), until_told(1, lambda call: say("Done.")))
    job = jobs.submit(supervisor.marker)
    jobs.parked(job)
    [parked] = jobs.sdk.threads.get_state(job["id"])["interrupts"]
    seen = parked["value"]["seen"]
    for n, step in enumerate(lines):
        jobs.until(job, lambda now, n=n: (now["tasks"][0]["progress"] or {}).get("done") == n)
        step.open()
    assert len(str(seen)) < len(str(jobs.get(job)["revision"]))
    gate.open()
    assert jobs.finished(job)["result"]["text"] == "Done."


def test_text_with_a_nul_is_stored(jobs):
    job = jobs.plan("ask Which\0one?\nsay a\0b", prompt="Mind the \0.", metadata={"note": "x\0y \\u0000"})
    [request] = jobs.asking(job)
    jobs.answer(job, request, "this\0one").raise_for_status()
    done = jobs.finished(job)
    assert (done["prompt"], done["metadata"]) == ("Mind the \0.", {"note": "x\0y \\u0000"})
    # The official host replaces a NUL in its own threads.
    assert done["result"]["text"].replace("\ufffd", "\0") == "answer: this\0one\na\0b"


@pytest.mark.embedded
def test_a_search_past_one_page_misses_nothing_while_items_are_rewritten(official):
    namespace, keys = ("test", uuid.uuid4().hex, "item"), {str(n) for n in range(FIRST_PAGE + 200)}
    with psycopg.connect(official.host.env["STORE_URL"], autocommit=True) as connection:
        rows = [(".".join(namespace), key) for key in keys] + [(".".join(namespace) + "s", "of another namespace")]
        connection.cursor().executemany("INSERT INTO store (prefix, key, value) VALUES (%s, %s, '{}')", rows)

        async def rewrite_the_oldest(response):
            oldest = "SELECT key FROM store WHERE prefix = %(at)s ORDER BY updated_at LIMIT 100"
            sql = f"UPDATE store SET updated_at = now() WHERE prefix = %(at)s AND key IN ({oldest})"
            connection.execute(sql, {"at": ".".join(namespace)})

        async def search():
            async with get_client(url=official.host.url, api_key=None) as client:
                client.http.client.event_hooks["response"].append(rewrite_the_oldest)
                return await SdkStore(client).search(namespace)

        assert asyncio.run(search()).keys() == keys
