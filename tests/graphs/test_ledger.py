import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest
from langchain_anthropic import ChatAnthropic

from tests.support.agents import Run
from towpath.records.reports import Launch
from towpath_graphs import create_supervisor
from towpath_graphs.ledger import LEDGER_FILE, render_ledger
from towpath_graphs.state import launched
from towpath_graphs.tokens import text_tokens


def tasks(count, description="Read contract {n} and say whether it renews by itself.", status=lambda n: "success"):
    made = {}
    for n in range(count):
        task = launched(Launch(id=str(uuid4()), worker="researcher", graph_id="g", description=description.format(n=n)))
        ended = {"status": status(n), "outcome": f"It renews in {n} days.", "result_file": f"/tasks/{n}/result.md"}
        made[task["task_id"]] = task | ended
    return made


@pytest.mark.parametrize("window", [16_384, 200_000])
def test_fifty_tasks_are_listed_in_full(window):
    ledger = render_ledger(listed := tasks(50), window, 9)
    assert ledger.whole is None
    for task in listed.values():
        keys = ("task_id", "agent_name", "status", "description", "outcome", "result_file")
        assert " | ".join(task[key] for key in keys) in ledger.text


def test_long_lines_are_shortened_before_tasks_are_left_out():
    assert render_ledger(tasks(50, "long " * 5000), 20_000, 9).whole is None


@pytest.mark.parametrize("window", [4096, 8192, 200_000, 1_000_000])
def test_a_thousand_tasks_stay_bounded_with_trouble_shown_first(window):
    listed = tasks(1000, status={3: "error", 5: "running"}.get)
    listed = {key: task | {"status": task["status"] or "success"} for key, task in listed.items()}
    ledger = render_ledger(listed, window, 9)
    assert text_tokens(ledger.text) <= min(window / 5, 12_000)
    assert all(f"contract {n} " in ledger.text for n in (3, 5, 999))
    assert LEDGER_FILE in ledger.text
    assert all(task_id in ledger.whole for task_id in listed)


def test_a_description_cannot_forge_a_row():
    assert len(render_ledger(tasks(1, "a\nid | worker | success"), 8192, 9).text.splitlines()[-1].split(" | ")) == 6


class Anthropic(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.sent.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        turn = len(self.server.sent)
        arguments = {"description": "Work.", "subagent_type": "w"}
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": "start_async_task", "input": arguments}
        content = [call] if turn < 3 else [{"type": "text", "text": "Waiting."}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        reply = {"id": f"m{turn}", "type": "message", "role": "assistant", "model": "m", "content": content}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"usage": usage}).encode())

    def log_message(self, *_):
        pass


async def test_anthropics_cache_breakpoint_comes_before_the_ledger():
    with ThreadingHTTPServer(("127.0.0.1", 0), Anthropic) as server:
        server.sent = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        claude = ChatAnthropic(model="claude-sonnet-4-6", base_url=url, api_key="none", max_tokens=1000)
        workers = [{"name": "w", "description": "Works.", "graph_id": "w"}]
        await Run(create_supervisor(claude, workers)).start("A job.", task=None)
        server.shutdown()

    _, second, third = server.sent
    for sent in (second, third):
        *_, result, ledger = sent["messages"][-1]["content"]
        assert ledger["text"].startswith("[Task ledger")
        assert "cache_control" in json.dumps(result)
        assert "cache_control" not in {*ledger, *sent}
        assert json.dumps(sent).count("cache_control") <= 4
    assert (second["system"], second["tools"]) == (third["system"], third["tools"])
    cached = second["messages"][-1]["content"][0]
    assert third["messages"][:2] == second["messages"][:2]
    assert third["messages"][2]["content"] == [{key: value for key, value in cached.items() if key != "cache_control"}]
