import pytest

from tests.support.model import scripted_model


@pytest.fixture(scope="session")
def model():
    with scripted_model() as endpoint:
        yield endpoint
