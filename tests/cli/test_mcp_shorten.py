"""An answer fits a model's context, and says what was cut."""

import json

import pytest

from towpath_cli.mcp.shorten import shortened

pytestmark = pytest.mark.unit


def test_a_huge_job_keeps_its_shape_in_little_room():
    job = {
        "id": "1",
        "result": {"text": "x" * 10**6, "data": {str(n): [n] * 50 for n in range(5_000)}, "files": ["a"] * 5_000},
        "requests": [{"id": str(n), "value": "y" * 5_000} for n in range(500)],
        "warnings": ["z" * 200] * 2_000,
    }

    answer = shortened(job)

    assert answer["shortened"] == ["result", "requests", "warnings"]
    assert (answer["result"].keys(), answer["requests"][0]["id"]) == (job["result"].keys(), "0")
    assert answer["result"]["text"].endswith("xx…")
    assert len(json.dumps(answer)) < 31_000


def test_a_page_keeps_every_item_and_a_small_answer_is_unchanged():
    page = shortened({"items": [{"id": n, "metadata": {"a": "x" * 60_000}} for n in range(20)], "next": "20"})

    assert ([item["id"] for item in page["items"]], len(json.dumps(page)) < 45_000) == (list(range(20)), True)
    assert shortened(small := {"text": "x" * 40_000, "result": {"text": "y" * 15_000}}) == small
