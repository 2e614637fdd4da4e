"""What `towpath mcp` tells an assistant when only half of a submission works."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from towpath import RateLimited
from towpath_cli.mcp.tools import call_tool


@pytest.mark.unit
async def test_a_stored_job_is_reported_even_if_it_cannot_be_read_back():
    stored = {"id": "j1", "url": "http://towpath.example/jobs/j1", "status": "queued"}

    class Client:
        async def submit(self, **options):
            return SimpleNamespace(**stored)

        async def call_tool(self, name, arguments):
            raise RateLimited(429, "Too many requests.")

    result = await call_tool(SimpleNamespace(client=lambda: nullcontext(Client())), [], "submit_job", {"prompt": "Go."})
    assert (result.isError, result.structuredContent) == (False, stored | {"files_sent": 0, "files_left_out": []})
