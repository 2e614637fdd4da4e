"""The client of the fault tests."""

import random
import time

import httpx

GIVE_UP_SECONDS = 360


class Caller:
    """Makes a call again, on any replica, until it gets an answer that is not a server's error."""

    def __init__(self, urls):
        self._urls = urls
        self._http = httpx.Client(trust_env=False, timeout=20, limits=httpx.Limits(max_keepalive_connections=16))

    def __call__(self, method, path, **options):
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            try:
                response = self._http.request(method, random.choice(self._urls) + path, **options)
                if not response.is_server_error:
                    return response
            except httpx.TransportError:
                pass
            time.sleep(0.5)
        raise TimeoutError(f"No replica answered {method} {path}.")

    def json(self, method, path, **options):
        return self(method, path, **options).raise_for_status().json()

    def threads(self, select, **metadata):
        """Every thread with this metadata."""
        found = []
        while True:
            query = {"metadata": metadata, "select": select, "limit": 500, "offset": len(found)}
            found += (page := self.json("POST", "/threads/search", json=query))
            if len(page) < 500:
                return found
