import pytest

from towpath_store.tables.fields import schema_of

pytestmark = pytest.mark.unit
TEXT, CHOICE = {"type": "string"}, {"type": "string", "enum": ["low", "very high"]}


@pytest.mark.parametrize(
    ("field", "schema"),
    [
        ("a", TEXT),
        ("a::At 9:30, or later", TEXT | {"description": "At 9:30, or later"}),
        ("a:Integer", {"type": "integer"}),
        (" a : bool ", {"type": "boolean"}),
        ("a:date", {"type": "string", "format": "date"}),
        ("a:low, very high", CHOICE),
        ("a:choice(low|very high)", CHOICE),
        ("a:1,000|2,000", {"type": "string", "enum": ["1,000", "2,000"]}),
        ("a:list", {"type": "array", "items": TEXT}),
        ("a:list[number]", {"type": "array", "items": {"type": "number"}}),
        ("a:list[low,very high]", {"type": "array", "items": CHOICE}),
    ],
)
def test_a_field_gives_its_schema_and_may_be_null(field, schema):
    assert schema_of([field]) == {"type": "object", "properties": {"a": schema}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([":text"], "no name"),
        (["a", "A:date"], "given twice"),
        (["a:choice"], "unknown type"),
        (["a:list[list]"], "unknown type"),
        (["a:x,,y"], "empty or given twice"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(ValueError, match=cause):
        schema_of(fields)
