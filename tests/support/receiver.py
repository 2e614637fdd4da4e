"""An HTTP server on loopback that keeps what it is sent."""

import contextlib
import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

SECRET = "whsec_dG93cGF0aC10ZXN0LXNlY3JldC0wMTIzNDU2Nzg5"


@dataclass
class Received:
    headers: dict
    body: bytes

    @property
    def event(self):
        """The payload, once its signature has been verified."""
        Webhook(SECRET).verify(self.body, self.headers)
        return json.loads(self.body)


@dataclass
class Inbox:
    """`answers` are given in turn, and the last repeats. Each is a status, or a function of the handler."""

    url: str
    answers: list
    received: list = field(default_factory=list)


def page(body, content_type="text/html", status=200, **headers):
    """An answer for an inbox that stands for a web page."""
    content = body.encode() if isinstance(body, str) else body
    return lambda handler: handler.reply(status, content, content_type=content_type, **headers)


def redirect(to):
    return lambda handler: handler.reply(302, location=to)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        inbox = self.server.inboxes[self.path.partition("?")[0].split("/")[1]]
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        answer = inbox.answers[min(len(inbox.received), len(inbox.answers) - 1)]
        inbox.received.append(Received({name.lower(): value for name, value in self.headers.items()}, body))
        with contextlib.suppress(OSError):
            answer(self) if callable(answer) else self.reply(answer)

    def do_GET(self):
        self.do_POST()

    def reply(self, status, body=b"", **headers):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.inboxes = {}

    @property
    def site(self):
        """As `TOWPATH_WEB_ALLOW` names it."""
        return f"127.0.0.1:{self.server_port}"

    def inbox(self, *answers, origin="http://127.0.0.1"):
        name = uuid.uuid4().hex
        self.inboxes[name] = Inbox(f"{origin}:{self.server_port}/{name}", list(answers) or [200])
        return self.inboxes[name]


@contextlib.contextmanager
def receiving(tls=None):
    with Receiver() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
