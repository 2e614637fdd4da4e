import pytest

from towpath_store.redaction import LONGEST_ERROR, redact

pytestmark = pytest.mark.unit


def test_each_form_of_a_secret_is_masked_and_a_short_value_is_left(monkeypatch):
    monkeypatch.setenv("TOWPATH_API_KEYS", "ann:first-made-up,ben:second-made-up")
    monkeypatch.setenv("SOME_TOKEN", "Bearer third-made-up")
    monkeypatch.setenv("SHORT_KEY", "refused")
    assert redact("second-made-up and third-made-up were refused") == "[secret] and [secret] were refused"


def test_the_cut_leaves_no_start_of_a_secret(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "made-up-and-rather-long")
    filler = "x" * (LONGEST_ERROR - 10)
    assert redact(f"{filler}made-up-and-rather-long and more") == f"{filler}[secret] a"
