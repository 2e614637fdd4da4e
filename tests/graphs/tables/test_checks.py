"""What is made of a model's reply for one item."""

import json

import pytest

from towpath_graphs.tables.draft import Draft
from towpath_graphs.tables.evidence import Evidence
from towpath_graphs.tables.question import Question
from towpath_store.citations.quotes import Source

TEXT = "[Page 1]\nBetween Acme Boats, Inc. and Weir Ltd.\n[Page 2]\nThe fee is 1000 pounds, due on 1 May 2026.\n"
STRING, DATE = {"type": "string"}, {"type": "string", "format": "date"}
NAMES = {"type": "array", "items": STRING}
REFUSED = object()


async def checked(schema, given, *, cite=False, **more):
    draft = Draft(Question({"properties": {"x": schema}, **more}, cite=cite), Evidence(Source(TEXT, (1, 3))))
    await draft.take(json.dumps({"x": given}))
    return draft


@pytest.mark.parametrize(
    ("schema", "given", "value"),
    [
        (STRING, "Not stated.", None),
        (STRING, "N/A", None),
        (STRING, "", None),
        (STRING, "The agreement does not specify a term.", REFUSED),
        (STRING, "Not before May", "Not before May"),
        ({"enum": ["none", "some"]}, "None", REFUSED),
        ({"type": "string", "enum": ["none", "some"]}, "None", "none"),
        ({"type": "integer"}, "12", 12),
        ({"type": "integer"}, "unknown", None),
        ({"type": "integer"}, "twelve", REFUSED),
        ({"type": "number"}, float("nan"), REFUSED),
        ({"type": "boolean"}, False, False),
        (DATE, "2026-05-01", "2026-05-01"),
        (DATE, "2026-02-30", REFUSED),
        (DATE | {"pattern": "^2"}, "2 May", REFUSED),
        (NAMES, ["Acme", "not specified"], ["Acme"]),
    ],
)
async def test_a_value_fits_its_field_or_is_null(schema, given, value):
    draft = await checked(schema, given)
    assert (REFUSED if draft.problems else draft.values["x"]) == value


async def test_null_is_refused_only_where_the_schema_has_no_place_for_it():
    assert (await checked(STRING, None, required=["x"])).problems == {"x": "null is not of type 'string'"}
    assert (await checked({"type": ["string", "null"]}, None, required=["x"])).values == {"x": None}


@pytest.mark.parametrize(
    ("quote", "value", "kept"),
    [
        ("fee is 1000 pounds", "1000", [("fee is 1000 pounds", 4, 2)]),
        ("The fee is 1000 ... due on 1 May", "1000", [("The fee is 1000", 4, 2), ("due on 1 May", 4, 2)]),
        ("made between Acme Boats, Inc. and Weir", "Acme Boats", [("Between Acme Boats, Inc. and Weir", 2, 1)]),
        ("The fee is 100", "100", None),
        ("The fee is 1000 pounds, due on 2 May", "2 May", None),
        ("", "1000", None),
    ],
)
async def test_a_value_needs_the_items_own_words(quote, value, kept):
    draft = await checked(STRING, {"quote": quote, "value": value}, cite=True)
    assert (draft.quotes.get("x"), bool(draft.problems)) == (kept, kept is None)


@pytest.mark.parametrize(
    ("quote", "value", "passes"),
    [
        ("as of June 4, 2005", "2005-06-04", True),
        ("the first day of August, 2012", "2012-08-01", True),
        ("Date: 12/9/02", "2002-12-09", True),
        ("2012年8月1日", "2012-08-01", True),
        ("١ أغسطس ٢٠١٢", "2012-08-01", True),
        ("20120801T0900", "2012-08-01", True),
        ("by March 5", "1999-03-05", True),
        ("by March 5", "2005-03-05", False),
        ("Date: 12/9/02", "1209-02-02", False),
        ("as of June 4, 2005", "2005-06-14", False),
        ("as of June 4, 2005", "1999-06-04", False),
        ("Date: ________", "1999-01-01", False),
        ("on the day of signing", "1999-01-01", False),
    ],
)
@pytest.mark.parametrize("in_a_list", [False, True])
async def test_a_dates_quote_must_show_it(quote, value, passes, in_a_list):
    schema, cell = {"type": "array", "items": DATE} if in_a_list else DATE, {"quote": quote, "value": value}
    draft = Draft(Question({"properties": {"x": schema}}, cite=True), Evidence(Source(f"Filed in 1999.\n{quote}\n")))
    await draft.take(json.dumps({"x": [cell] if in_a_list else cell}))
    assert ("x" in draft.values, "does not show the date" in draft.problems.get("x", "")) == (passes, not passes)


async def test_each_entry_of_a_list_needs_a_quote():
    entries = [{"quote": name, "value": name} for name in ("Acme Boats", "Weir Ltd", "Lock plc")]
    assert (await checked(NAMES, entries[:2], cite=True)).values == {"x": ["Acme Boats", "Weir Ltd"]}
    assert "'Lock plc' is not in the item" in (await checked(NAMES, entries, cite=True)).problems["x"]


async def test_a_field_that_has_passed_is_kept():
    draft = Draft(Question({"properties": {"a": STRING, "b": DATE}}, cite=False), Evidence(Source("")))
    await draft.take('Here it is:\n```json\n{"a": "first", "b": "May"}\n```')
    await draft.take('{"a": null, "b": "2026-05-01"}')
    assert (draft.values, draft.problems) == ({"a": "first", "b": "2026-05-01"}, {})


def test_references_are_inlined_and_a_schema_without_end_is_only_said_in_words():
    flat = Question({"properties": {"x": {"$ref": "#/$defs/day"}}, "$defs": {"day": DATE}}, cite=True)
    cell = flat.strict_schema["properties"]["x"]["properties"]
    assert (list(cell), cell["value"]) == (["quote", "value"], {"anyOf": [DATE, {"type": "null"}]})
    endless = Question({"properties": {"x": {"type": "array", "items": {"$ref": "#"}}}}, cite=False)
    assert endless.strict_schema is None
    assert '"$ref": "#"' in endless.instructions
