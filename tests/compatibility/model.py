"""A scripted Chat Completions endpoint. It keeps no place of its own, so it carries on with a stored conversation.

A prompt or a task's description names its script, as in `<<lease>>`. An agent makes the script's turns of tool calls,
and then answers `GOT{...}` with what the tools said. A supervisor with tasks answers once it has heard from them all.
"""

import contextlib
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CITATIONS = [
    {"path": "lease.pdf", "line": 1, "quote": "renews in March"},
    {"path": "terms/notice.docx", "line": 1, "quote": "ninety days"},
    {"path": "meter.txt", "line": 20_000, "quote": "Reading 20000"},
]


def use(tool, **arguments):
    return [(tool, arguments)]


def start(worker, *scripts):
    return [("start_async_task", {"subagent_type": worker, "description": f"Do <<{name}>>"}) for name in scripts]


SCRIPTS = {
    "lease": [
        use("write_file", file_path="/outputs/report.md", content="Kündigung: ninety days."),
        use("submit_result", text="In März.", citations=CITATIONS),
    ],
    "running": [use("log", name="running-1"), use("hold", name="running-2")],
    "parked": [start("clerk", "quick", "slow")],
    "quick": [use("log", name="quick-1")],
    "slow": [use("log", name="slow-1"), use("hold", name="slow-2"), use("read_file", file_path="/inputs/note.md")],
    "approval": [start("clerk", "publisher")],
    "publisher": [use("publish", name="published")],
    "question": [use("ask", question="Which year?")],
    "rota": [
        use("read_file", file_path=path)
        for path in ("/inputs/rota.md", "/memory/AGENTS.md", "/skills/owner/locks/SKILL.md")
    ],
    "packaged": [start("researcher", "reader") + start("writer", "author")],
    "reader": [use("read_file", file_path="/inputs/note.md")],
    "author": [use("ls", path="/inputs")],
}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def script_of(messages):
    return re.search(r"<<(\w+)>>", "".join(text_of(each) for each in messages if each["role"] == "user"))[1]


def reply_to(messages):
    turns = SCRIPTS[script_of(messages)]
    if (made := sum(bool(each.get("tool_calls")) for each in messages)) < len(turns):
        calls = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in turns[made]]
        listed = [
            {"index": n, "id": f"call_{made}_{n}", "type": "function", "function": f} for n, f in enumerate(calls)
        ]
        return {"content": "", "tool_calls": listed}
    if turns[0][0][0] != "start_async_task":
        said = " ".join(text_of(each) for each in messages if each["role"] == "tool")
        return {"content": f"GOT{{{' '.join(said.split())}}}"}
    heard = sorted(set(re.findall(r"GOT\{[^{}\n]*\}", "\n".join(map(text_of, messages)))))
    return {"content": " ".join(heard) if len(heard) >= len(turns[0]) else "Waiting."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.tools[script_of(body["messages"])] = [tool["function"] for tool in body.get("tools", ())]
        message, streamed = {"role": "assistant", **reply_to(body["messages"])}, body.get("stream")
        ending = "tool_calls" if "tool_calls" in message else "stop"
        completion = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion.chunk" if streamed else "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
        payload = json.dumps(completion)
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("content-type", "text/event-stream" if streamed else "application/json")
            self.end_headers()
            self.wfile.write((f"data: {payload}\n\ndata: [DONE]\n\n" if streamed else payload).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_endpoint():
    """`env` points a server at it, and `tools` has the tools that each script's agent was offered."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.tools, server.env = {}, {"TOWPATH_MODEL": "openai:gpt-4o", "TOWPATH_MODEL_BASE_URL": url}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
