import time
from datetime import UTC, datetime, timedelta

import pytest


@pytest.fixture
def one_month():
    """Spending is counted afresh each month, so a test of it does not begin in a month's last minutes."""
    while (now := datetime.now(UTC)).month != (now + timedelta(minutes=2)).month:
        time.sleep(1)
