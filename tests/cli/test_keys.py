"""`towpath keys`."""

import json

from tests.support.owners import KEYS


def test_a_key_is_added_used_listed_and_revoked(towpath, our_owners, monkeypatch):
    def as_holder_of(key, *words, code=0):
        monkeypatch.setenv("TOWPATH_API_KEY", key)
        return towpath(*words, "--url", our_owners.host.url, code=code)

    root = KEYS["root"]
    key = as_holder_of(root, "keys", "add", "dee", "--owner", "auditors", "--role", "viewer").out.strip()
    assert json.loads(as_holder_of(key, "list", "--json").out)["items"] == []
    assert "Only an admin" in as_holder_of(key, "keys", "list", code=1).err
    assert "viewer" in as_holder_of(key, "submit", "Go.", code=1).err
    listed = as_holder_of(root, "keys", "list").out
    assert ["dee", "auditors", "viewer"] in [line.split()[:3] for line in listed.splitlines()]
    assert key not in listed
    as_holder_of(root, "keys", "revoke", "dee")
    assert "key" in as_holder_of(key, "list", code=1).err
