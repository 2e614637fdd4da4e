import pytest

from towpath_server.errors import Invalid
from towpath_server.storage.filters import contains, labels, permits, satisfies

pytestmark = pytest.mark.unit
METADATA = {"owner": "ann", "readers": ["ann", "ben"], "count": 1, "nested": {"a": 1, "b": 2}}


@pytest.mark.parametrize(
    ("allowed", "passes"),
    [
        (None, True),
        ({"owner": "ann", "count": 1.0}, True),
        ({"owner": "ann", "count": True}, False),
        ({"missing": None}, False),
        ({"owner": {"$eq": "ben"}}, False),
        ({"readers": {"$contains": "ben"}}, True),
        ({"readers": {"$contains": ["ben", "cy"]}}, False),
        ({"owner": {"$unknown": "ann"}}, False),
        ({"$or": [{"owner": "ben"}, {"count": 1}]}, True),
        ({"$and": [{"owner": "ben"}, {"count": 1}]}, False),
        ({"$or": []}, False),
    ],
)
def test_an_auth_filter_lets_through_only_what_it_names(allowed, passes):
    assert permits(allowed, METADATA) is passes


def test_a_document_contains_its_parts_at_any_depth():
    assert contains(METADATA, {"nested": {"b": 2}, "readers": ["ben"]})
    assert not contains(METADATA, {"nested": {"c": None}})
    assert not contains(METADATA, {"readers": "ben"})


def test_a_store_filter_orders_only_like_values_and_refuses_an_unknown_operator():
    assert [satisfies(value, {"$gt": 1, "$lte": 3}) for value in (1, 3, "2", None)] == [False, True, False, False]
    with pytest.raises(Invalid, match=r"\$in"):
        satisfies(1, {"$in": [1]})


def test_labels_agree_with_equality():
    assert labels({"n": 1}) == labels({"n": 1.0, "list": [1]}) != labels({"n": True})
