import pytest

import towpath
from towpath._client.retries import ERRORS
from towpath_api import errors
from towpath_api.http.problems import headers_of, status_of

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("kind", errors.Problem.__subclasses__())
def test_each_problem_gets_the_status_from_which_the_client_raises_its_namesake(kind):
    assert ERRORS[status_of(kind("No."))] is getattr(towpath, kind.__name__)


def test_a_caller_is_told_how_to_go_on():
    assert headers_of(errors.RateLimited("No.", 7)) == {"Retry-After": "7"}
    assert headers_of(errors.Unavailable("No.")) == {"Retry-After": "2"}
    assert headers_of(errors.Unauthorized("No.")) == {"WWW-Authenticate": "Bearer"}
