"""Nothing here looks a name up or connects."""

import pytest

from towpath_common.url_policy import UrlPolicy, UrlRefused, parse_url

pytestmark = pytest.mark.unit


def test_a_host_is_allowed_on_any_port_or_on_the_one_that_is_named():
    policy = UrlPolicy("Any.test, one.test:8080")
    for url in ("http://any.test:9/", "http://one.test:8080/", "https://other.test/"):
        policy.check(parse_url(url))
    with pytest.raises(UrlRefused, match="plain HTTP") as refusal:
        policy.check(parse_url("http://one.test/secret-path"))
    assert "secret-path" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        *("ftp://hooks.example/", "http://hooks.example/", "https://localhost/", "https://a.localhost./"),
        *(
            "https://127.0.0.1/",
            "https://10.0.0.1/",
            "https://[::1]/",
            "https://[::ffff:127.0.0.1]/",
            "https://[64:ff9b::7f00:1]/",
        ),
    ],
)
def test_the_check_refuses_by_the_url_alone(url):
    with pytest.raises(UrlRefused):
        UrlPolicy("").check(parse_url(url))
