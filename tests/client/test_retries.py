"""What the client repeats, against a server that misbehaves on cue."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import towpath
from tests.support.hosts import free_port
from towpath import Client

JOB = {"id": "j", "url": "", "prompt": "Go.", "status": "queued", "created_at": "2026-01-01T00:00:00Z"}
DROP = (None, None, {})


def refusal(status, **headers):
    return status, {"detail": f"Refused with {status}."}, headers


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self.server.seen.append({"headers": self.headers, "body": body, "at": time.monotonic()})
        status, document, headers = self.server.cues.pop(0)
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen = []
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        with Client(f"http://127.0.0.1:{running.server_port}", "my-key", retries=2) as running.client:
            yield running
        running.shutdown()


def test_a_submission_is_repeated_whole_under_one_key_and_not_before_retry_after(server):
    server.cues = [DROP, refusal(503, retry_after="1"), (202, JOB, {})]
    assert server.client.submit("Go.", {"a.txt": "the text"}).id == "j"
    assert len({(seen["headers"]["idempotency-key"], seen["body"]) for seen in server.seen}) == 1
    assert b"the text" in server.seen[2]["body"]
    assert server.seen[2]["headers"]["authorization"] == "Bearer my-key"
    assert server.seen[2]["at"] - server.seen[1]["at"] >= 1


@pytest.mark.parametrize(("cue", "error"), [(DROP, towpath.Unreachable), (refusal(503), towpath.Unavailable)])
def test_a_message_that_may_have_arrived_is_not_sent_again(server, cue, error):
    server.cues = [refusal(429, retry_after="0"), cue, (202, JOB, {})]
    with pytest.raises(error):
        server.client.send("j", "Hello")
    assert len(server.seen) == 2


def test_a_delete_whose_answer_was_lost_is_no_error(server):
    server.cues = [DROP, refusal(404), refusal(404)]
    server.client.delete("j")
    with pytest.raises(towpath.NotFound):
        server.client.delete("j")


def test_a_long_retry_after_is_the_callers_to_decide(server):
    server.cues = [refusal(429, retry_after="3600")]
    with pytest.raises(towpath.RateLimited) as caught:
        server.client.get("j")
    assert (caught.value.status, caught.value.retry_after) == (429, 3600)


@pytest.mark.parametrize(
    ("status", "error"), [(401, towpath.Unauthorized), (413, towpath.TooLarge), (500, towpath.ApiError)]
)
def test_a_problem_document_is_a_typed_error(server, status, error):
    server.cues = [refusal(status)]
    with pytest.raises(error, match=f"Refused with {status}"):
        server.client.get("j")


def test_another_program_at_the_address_is_named_as_such(server):
    server.cues = [(200, "Hello", {})]
    with pytest.raises(towpath.TowpathError, match="not Towpath's"):
        server.client.get("j")


def test_waiting_gives_up_on_a_server_that_stays_away():
    with pytest.raises(towpath.Unreachable):
        Client(f"http://127.0.0.1:{free_port()}", patience=0.3).wait("j")
