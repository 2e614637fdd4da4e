"""A host that several owners share."""

import contextlib
from dataclasses import dataclass

import httpx
import pytest

from tests.support.jobs import Platform, platform

KEYS = {"alice": "alice-key-8d1f2c7b", "bob@example.com": "bob-key-55e0a9d4", "caller": "remote-secret-4f9a1c"}
"""The last is the key that the test project sends to its remote workers."""
KEY_SETTING = ",".join(f"{owner}:{key}" for owner, key in KEYS.items())
PROVIDER_KEY = "sk-provider-77c1e0b2"


@dataclass
class Team:
    alice: Platform
    bob: Platform
    caller: Platform
    nobody: Platform

    @property
    def host(self):
        return self.alice.host


@contextlib.contextmanager
def team_on(model, kind="towpath", env=None, **options):
    alice_key, *others = KEYS.values()
    env = {"TOWPATH_API_KEYS": KEY_SETTING, "OPENAI_API_KEY": PROVIDER_KEY, **(env or {})}
    with platform(model, kind, env=env, headers={"Authorization": f"Bearer {alice_key}"}, **options) as alice:
        rest = [Platform(alice.host, alice.journal) for _ in range(3)]
        for member, key in zip(rest, others, strict=False):
            for client in (member.http, member.sdk.http.client):
                client.headers["x-api-key"] = key
        yield Team(alice, *rest)


def status_of(call, *args, **options):
    """The status with which an SDK call is refused."""
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        call(*args, **options)
    return refusal.value.response.status_code


def said(text):
    return {"messages": [{"role": "user", "content": text}]}
