"""A scripted model behind a real Chat Completions endpoint on loopback.

script = model.script(lambda call: say("Hello") if call.turn else use("ls", path="/inputs"))
submit(prompt=f"Greet me. {script.marker}")

A script answers the requests whose messages contain its marker, so one endpoint serves many tests.

Like a provider that signs its replies, it refuses a request in which anything before its last reply has changed.
"""

import contextlib
import json
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.prefixes import Prefixes


@dataclass
class Reply:
    text: str = ""
    tools: list = field(default_factory=list)
    tokens: tuple = (10, 5)
    status: int = 200
    headers: dict = field(default_factory=dict)
    ending: str | None = None
    ids: bool = True

    def __add__(self, other):
        return Reply(self.text + other.text, self.tools + other.tools, self.tokens)


def say(text):
    return Reply(text)


def use(tool, /, **arguments):
    """A tool call. Add replies together to make several in one turn."""
    return Reply(tools=[(tool, arguments)])


def garble(tool, arguments):
    """A tool call whose arguments are sent as they are written."""
    return Reply(tools=[(tool, arguments)])


def start(worker, *descriptions):
    return Reply(tools=[("start_async_task", {"subagent_type": worker, "description": d}) for d in descriptions])


def refuse(status, message, **headers):
    return Reply(message, status=status, headers={name.replace("_", "-"): value for name, value in headers.items()})


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


@dataclass
class Call:
    """One request. `turn` counts the script's earlier calls."""

    body: dict
    turn: int
    at: float

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """Everything that the model is sent."""
        return "\n".join(map(text_of, self.messages))

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        return [text_of(message) for message in self.messages if message["role"] == "tool"]


class Script:
    def __init__(self, replies, strict):
        self.marker = f"mark{uuid.uuid4().hex[:10]}"
        self.calls = []
        self.prefixes = Prefixes() if strict else None
        self._replies = replies
        self._lock = threading.Lock()

    def answer(self, body):
        with self._lock:
            if self.prefixes and (problem := self.prefixes.problem(body)):
                return refuse(400, problem)
            call = Call(body, len(self.calls), time.monotonic())
            self.calls.append(call)
        reply = self._replies[min(call.turn, len(self._replies) - 1)]
        reply = reply(call) if callable(reply) else reply
        if self.prefixes and reply.status == 200:
            with self._lock:
                self.prefixes.record(body, reply.text, reply.tools)
        return reply


class ScriptedModel:
    def __init__(self, url):
        self.url = url
        self.scripts = []
        self.env = {"TOWPATH_MODEL": "openai:gpt-4o", "TOWPATH_MODEL_BASE_URL": url}

    def script(self, *replies, strict=True):
        """Each reply is a `Reply` or a function of the `Call`. They are given in turn, and the last one repeats.

        Turn `strict` off only where the released version began the conversation, or the test itself edits it.
        """
        self.scripts.append(script := Script(replies, strict))
        return script

    def answer(self, body):
        """The script whose marker comes first answers: a supervisor's history also holds its workers' markers."""
        sent = json.dumps(body["messages"])
        found = [(place, script) for script in self.scripts if (place := sent.find(script.marker)) >= 0]
        if not found:
            return refuse(400, "No script has a marker in this request.")
        return min(found, key=lambda pair: pair[0])[1].answer(body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.model.answer(body)
        kind, payload = "application/json", json.dumps({"error": {"message": reply.text, "type": "scripted"}})
        if reply.status == 200 and body.get("stream"):
            kind, payload = (
                "text/event-stream",
                f"data: {json.dumps(completion(body, reply, 'delta'))}\n\ndata: [DONE]\n\n",
            )
        elif reply.status == 200:
            payload = json.dumps(completion(body, reply, "message"))
        with contextlib.suppress(ConnectionError):  # the caller was cancelled or killed
            self.send_response(reply.status)
            for name, value in {"content-type": kind, "content-length": len(payload), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload.encode())

    def handle(self):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # a killed caller leaves half a request
            super().handle()

    def log_message(self, *_):
        pass


def completion(body, reply, key):
    # Call ids repeat from turn to turn, as some real models' do.
    calls = [
        {
            "index": n,
            "id": f"call_{n}" if reply.ids else None,
            "type": "function",
            "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
        }
        for n, (name, args) in enumerate(reply.tools)
    ]
    message = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})}
    read, written = reply.tokens
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion.chunk" if key == "delta" else "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [{"index": 0, key: message, "finish_reason": reply.ending or ("tool_calls" if calls else "stop")}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextlib.contextmanager
def scripted_model():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.model = ScriptedModel(f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.model
        finally:
            server.shutdown()
