"""What becomes of a download when its caller's access ends. Streams and polls are tested on real hosts."""

import asyncio

import pytest

from towpath_api.auth.rechecks import rechecks_of
from towpath_api.http.lost_access import EndOnLostAccess

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("header", [(b"content-length", b"2"), (b"content-disposition", b"attachment")])
async def test_a_download_is_broken_off_and_does_not_look_whole(monkeypatch, header):
    monkeypatch.setattr("towpath_api.http.lost_access.RECHECK_SECONDS", 0)
    sent, asked = [], asyncio.Event()

    async def revoked():
        asked.set()

    async def record(message):
        sent.append((message.get("body"), message.get("more_body")))

    async def download(scope, receive, send):
        rechecks_of(scope).append(revoked)
        await send({"type": "http.response.start", "status": 200, "headers": [header]})
        await send({"type": "http.response.body", "body": b"a", "more_body": True})
        await asked.wait()
        await send({"type": "http.response.body", "body": b"b"})

    with pytest.raises(ConnectionAbortedError):
        await EndOnLostAccess(download)({"type": "http"}, None, record)
    assert sent[1:] == [(b"a", True)]
