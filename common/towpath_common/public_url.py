"""The address at which users reach a server through a proxy, and making each request look as if sent to it."""

import re
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator

__all__ = ["PublicUrl", "ServedAt"]

_SHAPE = re.compile(
    r"(?P<scheme>https?)://(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?(?P<prefix>(?:/[\w~-][\w.~-]*)*)/?",
    re.ASCII | re.IGNORECASE,
)
_USUAL_PORTS = {"http": 80, "https": 443}
_APPLIED = "towpath.public_url"


def _checked(given: str | None) -> str | None:
    """The address as a browser writes it, with no slash at its end. A blank is no address."""
    if given is None or not given.strip():
        return None
    found = _SHAPE.fullmatch(given.strip())
    if found is None or int(found["port"] or 0) > 65_535:
        raise ValueError(
            "write it like https://example.com/towpath, with no user, query or anchor, "
            "and with only letters, digits and - _ . ~ in its path"
        )
    scheme = found["scheme"].lower()
    port = f":{int(found['port'])}" if found["port"] and int(found["port"]) != _USUAL_PORTS[scheme] else ""
    return f"{scheme}://{found['host'].lower()}{port}{found['prefix']}"


PublicUrl = Annotated[str | None, AfterValidator(_checked)]


class ServedAt:
    """ASGI middleware. The app sees paths without the prefix, and Starlette's `request.base_url` is the address.

    Our server and the job API both use it, since the API has other hosts too. Only the outer one acts.
    """

    def __init__(self, app: Any, url: str) -> None:
        self._app = app
        self._scheme, self._host, self._prefix = urlsplit(url)[:3]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or _APPLIED in scope:
            await self._app(scope, receive, send)
            return
        public = self._public(scope)
        path = public["path"]

        async def send_public(message: Any) -> None:
            if message.get("status") == 307:
                message["headers"] = [
                    (name, self._with_prefix(value, path) if name == b"location" else value)
                    for name, value in message["headers"]
                ]
            await send(message)

        await self._app(public, receive, send_public)

    def _public(self, scope: Any) -> dict[str, Any]:
        headers = [(name, value) for name, value in scope["headers"] if name != b"host"]
        public: dict[str, Any] = {
            **scope,
            _APPLIED: True,
            "scheme": self._scheme if scope["type"] == "http" else self._scheme.replace("http", "ws"),
            "headers": [(b"host", self._host.encode()), *headers],
            "app_root_path": self._prefix,
        }
        # A host that sets a root path takes that off by itself.
        if not scope.get("root_path") and f"{scope['path']}/".startswith(f"{self._prefix}/"):
            public["path"] = scope["path"].removeprefix(self._prefix) or "/"
            if scope.get("raw_path"):
                public["raw_path"] = scope["raw_path"].removeprefix(self._prefix.encode()) or b"/"
        return public

    def _with_prefix(self, location: bytes, path: str) -> bytes:
        """Starlette redirects `/jobs/` to `/jobs` by the path that it saw."""
        target = urlsplit(location.decode("latin-1"))
        if target.netloc != self._host or unquote(target.path).rstrip("/") != path.rstrip("/"):
            return location
        return target._replace(path=self._prefix + target.path).geturl().encode("latin-1")
