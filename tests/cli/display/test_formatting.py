import pytest

from towpath_cli.display.formatting import duration

pytestmark = pytest.mark.unit


@pytest.mark.parametrize(
    ("seconds", "text"), [(-3, "0s"), (59.9, "59s"), (65, "1m 05s"), (3600, "1h 00m"), (90_000, "1d 1h")]
)
def test_a_duration_shows_its_two_largest_units(seconds, text):
    assert duration(seconds) == text
