"""A host that several owners share."""

import contextlib
import uuid

import httpx
import pytest

from tests.support.jobs import Platform, platform

OWNERS = ("alice", "bob@example.com", "ann", "ben", "cy", "ops", "holder", "prowler", "payer", "root")
KEYS = {owner: f"{owner[:3]}-key-8d1f2c7b0123" for owner in OWNERS} | {"caller": "remote-secret-4f9a1c"}
"""The last is the key that the test project sends to its remote workers."""
PROVIDER_KEY = "sk-provider-77c1e0b2"


def login(owner):
    return bearer(KEYS[owner])


def bearer(key):
    return {"authorization": f"Bearer {key}"}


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

    def new_key(self, owner, role="member"):
        """A caller whose key an admin has made. It has the key's `name` and the `key`."""
        spec = {"name": f"{role}-{uuid.uuid4().hex[:8]}", "owner": owner, "role": role}
        key = self.member("root").http.post("/v1/keys", json=spec).raise_for_status().json()["key"]
        caller = Platform(self.host, self.nobody.journal, bearer(key))
        caller.name, caller.key = spec["name"], key
        return caller


@contextlib.contextmanager
def host_with_keys(model, kind="towpath", env=None, **options):
    keys = ",".join(f"{owner}:{key}" for owner, key in KEYS.items())
    env = {"TOWPATH_API_KEYS": keys, "TOWPATH_ADMINS": "root", "OPENAI_API_KEY": PROVIDER_KEY, **(env or {})}
    with platform(model, kind, env=env, **options) as nobody:
        yield Owners(nobody)


def status_of(call, *args, **options):
    """The status with which an SDK call is refused."""
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        call(*args, **options)
    return refusal.value.response.status_code


@contextlib.contextmanager
def open_stream(http, path):
    """A stream that has been admitted. What it gives reads it to its end."""
    with http.stream("GET", path) as response:
        assert response.status_code == 200
        yield lambda: response.read().decode()


def said(text):
    return {"messages": [{"role": "user", "content": text}]}
