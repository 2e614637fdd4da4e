"""Every HTTP client parses the trusted certificates when it is made, which takes a tenth of a second.

The tests make clients by the thousand and reach only loopback, so they trust a list of one. Installers get the whole.
"""

import atexit
import os
import tempfile
from pathlib import Path

import certifi

LAST_LINE = "-----END CERTIFICATE-----\n"
_WHOLE = "SSL_CERT_FILE_BEFORE_TESTS"


def trust_one_authority():
    """In this process and in those that it starts."""
    if _WHOLE in os.environ:
        return
    descriptor, path = tempfile.mkstemp(prefix="towpath-authority-")
    atexit.register(os.remove, path)
    with os.fdopen(descriptor, "w") as file:
        file.write(Path(certifi.where()).read_text().partition(LAST_LINE)[0] + LAST_LINE)
    os.environ.update({_WHOLE: os.environ.get("SSL_CERT_FILE", ""), "SSL_CERT_FILE": path})


def with_all_authorities(env):
    """That environment for a command that reaches a package registry."""
    env = dict(env)
    if _WHOLE in os.environ:
        env.pop("SSL_CERT_FILE", None)
        if whole := os.environ[_WHOLE]:
            env["SSL_CERT_FILE"] = whole
    return env
