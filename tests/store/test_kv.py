import json

import pytest

from towpath_store.kv import escaped, unescaped

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("odd", [10**30, "half \ud800", "plain"], ids=ascii)
def test_a_value_with_no_nul_is_left_to_the_host(odd):
    assert escaped({"data": [odd]}) == {"data": [odd]}


@pytest.mark.parametrize("beside", [10**30, "plain"])
def test_a_value_with_a_nul_is_stored_without_one_and_comes_back_whole(beside):
    value = {"text": "a\0b", "data": [beside], "phase": "running"}
    stored = escaped(value)
    assert "u0000" not in json.dumps(stored)
    assert (stored["phase"], unescaped(stored)) == ("running", value)
