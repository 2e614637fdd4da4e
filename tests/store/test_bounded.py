"""No schema, pattern or Markdown can ask for more than its share of work."""

import os
import re

import pytest

from towpath_api.errors import Invalid
from towpath_api.pages import markdown
from towpath_api.state.answers import check_answer
from towpath_store import bounded, schemas
from towpath_store.files import globs
from towpath_store.task_record import OpenInterrupt

WORDS = r"^(\w+\s?)+$"
SENTENCE = "The tenant must give ninety days written notice beforehand!"
DOUBLING = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}},
    "$ref": "#/$defs/d0",
}


@pytest.fixture
def brief(monkeypatch):
    for module in (schemas, globs, markdown):
        monkeypatch.setattr(module, "SECONDS", 0.3)


def test_work_is_stopped_at_its_limits_and_the_next_is_done():
    with pytest.raises(bounded.TooCostly, match="takes more than"):
        bounded.call(0.1, re.search, WORDS, SENTENCE)
    with pytest.raises(bounded.TooCostly, match="memory"):
        bounded.call(5, bytearray, 2 * bounded.MEMORY_BYTES)
    with pytest.raises(bounded.TooCostly, match="crashes"):
        bounded.call(5, os._exit, 1)
    with pytest.raises(ValueError, match="invalid literal"):
        bounded.call(5, int, "x")
    assert bounded.call(5, print, "noise") is None
    assert bounded.call(5, os.getpid) == bounded.call(5, os.getpid) != os.getpid()


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": WORDS}, SENTENCE[:-1], SENTENCE),
        ({"pattern": r"^(?=.*\d)(?!.*x)(?<!y)\w+$"}, "né1", "x1"),
        ({"pattern": r"^(a|b)\1$"}, "aa", "ab"),
        ({"uniqueItems": True}, [1, True, [1], [True], {"a": 0}, {"a": False}, "1"], [{"a": [1]}, {"a": [1.0]}]),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)], [{"n": n % 19_999} for n in range(20_000)]),
    ],
    ids=["backtracking", "lookarounds", "backreference", "unique", "many unique"],
)
async def test_a_value_gets_its_true_verdict(schema, good, bad):
    assert await schemas.misfits(good, schema) == []
    [misfit] = await schemas.misfits(bad, schema)
    assert "could not be checked" not in misfit.message


@pytest.mark.parametrize("schema", [{"patternProperties": {WORDS: {}}}, DOUBLING, {"$ref": "#"}], ids=range(3))
async def test_an_answer_that_cannot_be_checked_is_refused(brief, schema):
    question = OpenInterrupt(id="q", interrupt_id="i", value="Well?", response_schema=schema, asked_at=0)
    with pytest.raises(Invalid, match="could not be checked"):
        await check_answer(question, {SENTENCE: 1})


async def test_a_schema_that_is_too_costly_to_check_is_refused(brief, monkeypatch):
    monkeypatch.setattr(schemas, "SECONDS_PER_MEGABYTE", 0)
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "enum": [{"n": n} for n in range(5000)]}
    assert "checking it takes more than" in await schemas.schema_flaw(schema)


async def test_a_glob_that_is_too_costly_is_refused(brief):
    paths = {"long": "a" * 200, "deep": "x/y.md"}
    assert await globs.matching("*.{md,txt}", paths) == ["deep"]
    assert await globs.matching("/*.md", paths) == []
    with pytest.raises(ValueError, match="fewer wildcards"):
        await globs.matching("{1..999}" + "*a" * 2000, paths)


@pytest.mark.parametrize("text", ["![" * 99_000, f"[a]: http://x/{'y' * 90_000}\n\n" + "[a] " * 1000], ids=range(2))
def test_markdown_that_is_too_costly_is_shown_as_text(brief, text):
    assert markdown.markdown(text, markdown.Links()).startswith("<pre")
    assert markdown.markdown("**Long** enough. " * 200, markdown.Links()).count("<strong>") == 200
