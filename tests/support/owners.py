"""A host that several owners share."""

import contextlib

import httpx
import pytest

from tests.support.jobs import Platform, platform

OWNERS = ("alice", "bob@example.com", "ann", "ben", "cy", "ops", "holder", "prowler")
KEYS = {owner: f"{owner[:3]}-key-8d1f2c7b0123" for owner in OWNERS} | {"caller": "remote-secret-4f9a1c"}
"""The last is the key that the test project sends to its remote workers."""
PROVIDER_KEY = "sk-provider-77c1e0b2"


def login(owner):
    return {"authorization": f"Bearer {KEYS[owner]}"}


class Owners:
    """Tests that count what an owner has each take an owner that no other test uses."""

    def __init__(self, nobody):
        self.nobody, self.host, self.members = nobody, nobody.host, {}
        self.alice, self.bob = self.member("alice"), self.member("bob@example.com")
        for client in (self.bob.http, self.bob.sdk.http.client):  # Bob sends his key the other way
            client.headers["x-api-key"] = client.headers.pop("authorization").removeprefix("Bearer ")

    def member(self, owner):
        if owner not in self.members:
            self.members[owner] = Platform(self.host, self.nobody.journal, login(owner))
        return self.members[owner]


@contextlib.contextmanager
def host_with_keys(model, kind="towpath", env=None, **options):
    keys = ",".join(f"{owner}:{key}" for owner, key in KEYS.items())
    env = {"TOWPATH_API_KEYS": keys, "OPENAI_API_KEY": PROVIDER_KEY, **(env or {})}
    with platform(model, kind, env=env, **options) as nobody:
        yield Owners(nobody)


def status_of(call, *args, **options):
    """The status with which an SDK call is refused."""
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        call(*args, **options)
    return refusal.value.response.status_code


def said(text):
    return {"messages": [{"role": "user", "content": text}]}
