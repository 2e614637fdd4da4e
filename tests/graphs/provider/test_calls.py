"""Every way to call a model goes through the limiter, and each provider's errors are told apart."""

import asyncio
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.exceptions import ModelTimeoutError
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from tests.support.agents import Run, chat
from tests.support.model import Reply, refuse, say, use
from tests.support.unreliable import unreliable_provider
from towpath.settings import Settings
from towpath_graphs import create_worker
from towpath_graphs.failures import failure_of
from towpath_graphs.provider import calls
from towpath_graphs.provider.metering import Metering
from towpath_graphs.runtime.errors import RunFailed


class Canned(BaseHTTPRequestHandler):
    """Answers with the server's `status` and `body`. A list is sent as events, `pause` seconds apart."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.requests += 1
        streamed = isinstance(body := self.server.body, list)
        self.send_response(self.server.status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        for event in body if streamed else ():
            time.sleep(self.server.pause)
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if not streamed:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def canned():
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        server.requests, server.pause, server.url = 0, 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def instance(kind, url, **options):
    """As a user builds it, with its SDK's retries on. Its name is new, so it has a limiter of its own."""
    options |= {"model": uuid.uuid4().hex, "base_url": url, "api_key": "none"}
    if kind == "responses":
        return ChatOpenAI(use_responses_api=True, **options)
    return {"chat": ChatOpenAI, "anthropic": ChatAnthropic, "gemini": ChatGoogleGenerativeAI}[kind](**options)


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def gemini_429(period):
    details = [{"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]}]
    return error("You exceeded your current quota.", code=429, status="RESOURCE_EXHAUSTED", details=details)


def delta(text, ending=None):
    return {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": ending}]}


@pytest.mark.parametrize(
    ("kind", "status", "body", "words"),
    [
        ("chat", 500, error(), "down"),
        ("chat", 429, error(code="rate_limit_exceeded"), "rate limiting"),
        ("chat", 200, error("Provider returned error", code=429), "rate limiting"),
        ("chat", 200, error("Provider returned error", code=502), "down"),
        ("chat", 200, [delta("Ha"), error(type="service_unavailable_error")], "down"),
        ("chat", 200, [delta("Ha"), error(code=429)], "rate limiting"),
        ("responses", 200, {"id": "r", "status": "failed", **error(code="rate_limit_exceeded")}, "rate limiting"),
        ("responses", 200, [{"type": "error", **error(code="server_is_overloaded")}], "down"),
        ("anthropic", 529, error(type="overloaded_error"), "down"),
        ("anthropic", 200, [{"type": "error", **error(type="overloaded_error")}], "down"),
        ("anthropic", 200, [{"type": "error", **error(type="api_error")}], "down"),
        ("gemini", 429, gemini_429("Minute"), "rate limiting"),
        ("gemini", 200, [error(code=503, status="UNAVAILABLE")], "down"),
        ("chat", 401, error(), "API key"),
        ("chat", 429, error(code="insufficient_quota"), "quota"),
        ("chat", 402, error("Insufficient Balance"), "quota"),
        ("chat", 429, error("Request too large for gpt-4o on tokens per min"), "call failed"),
        ("chat", 400, error("Bad text: rate limit, overloaded"), "call failed"),
        ("anthropic", 429, error(details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        ("anthropic", 400, error("Your credit balance is too low to access the API."), "quota"),
        ("gemini", 429, gemini_429("Day"), "quota"),
        ("gemini", 400, error(code=400, details=[{"reason": "API_KEY_INVALID"}]), "API key"),
    ],
)
async def test_an_error_is_waited_out_or_fails_at_once(canned, kind, status, body, words):
    canned.status, canned.body = status, body
    model = instance(kind, canned.url, streaming=isinstance(body, list))
    with pytest.raises(Exception) as raised:  # noqa: PT011
        await model.ainvoke("Hello.", {"callbacks": [Metering()]})
    fault = failure_of(raised.value)
    assert words in fault.message.partition(". ")[0], fault
    assert (fault.retry, canned.requests) == (("free", 3) if words in ("down", "rate limiting") else ("never", 1))


class ReplyClock(AsyncCallbackHandler):
    """Time passes only when a part of a reply comes, by less than the test's timeout."""

    seconds = 0

    def monotonic(self):
        return self.seconds

    async def on_llm_new_token(self, token, **_):
        self.seconds += 0.04
        await asyncio.sleep(0.05)


async def test_the_timeout_counts_silence_and_not_the_length_of_a_reply(canned, monkeypatch):
    canned.status, canned.body = 200, [*[delta("a")] * 14, delta("", "stop")]
    model, clock = instance("chat", canned.url, streaming=True), ReplyClock()
    with monkeypatch.context() as patch:
        patch.setattr(calls, "time", SimpleNamespace(monotonic=clock.monotonic, time=time.time))
        config = {"callbacks": [Metering(Settings(model_timeout=0.1)), clock]}
        assert (await model.ainvoke("Hello.", config)).text == "a" * 14
    canned.pause = 120
    config = {"callbacks": [Metering(Settings(model_timeout=0.1))]}
    with pytest.raises(ModelTimeoutError, match="TOWPATH_MODEL_TIMEOUT"):
        await model.ainvoke("Hello.", config)


async def test_a_fallback_model_answers_while_the_first_is_down(canned, model):
    canned.status, canned.body = 500, error()
    graph = create_worker(instance("chat", canned.url), middleware=[ModelFallbackMiddleware(chat(model))])
    run = await Run(graph).start(model.script(use("ls", path="/"), say("Spare.")).marker)
    assert run.state["messages"][-1].text == "Spare."
    assert (await run.meter()).wait is None


async def test_tools_calls_keep_to_the_limits_however_they_are_made(monkeypatch):
    monkeypatch.setenv("TOWPATH_MODEL_LIMITS", '{"scripted": {"concurrency": 1}}')
    with unreliable_provider() as provider:
        provider.reset(latency=0.1)
        llm, inner = chat(provider.model), provider.model.script(say("Inner."))

        def blocking() -> str:
            """Ask."""
            return llm.invoke(inner.marker).text

        async def plain() -> str:
            """Ask."""
            return (await llm.ainvoke(inner.marker)).text

        async def streamed() -> str:
            """Ask."""
            return "".join([chunk.text async for chunk in llm.astream(inner.marker)])

        outer = provider.model.script(use("blocking") + use("plain") + use("streamed"), say("Done."))
        run = await Run(create_worker(llm, [blocking, plain, streamed])).start(outer.marker)
        assert outer.calls[-1].tool_results == ["Inner."] * 3
        assert (provider.most_in_flight, (await run.meter()).usage.input_tokens) == (1, 50)
        both = threading.Barrier(2, timeout=60)
        meeting = provider.model.script(lambda _: say(f"Number {both.wait()}."), strict=False)
        await asyncio.gather(llm.ainvoke(meeting.marker), llm.ainvoke(meeting.marker))
        assert provider.most_in_flight > 1  # calls outside Towpath's graphs are left alone


async def test_a_call_that_fails_gives_its_reservation_back(model):
    run = await Run(create_worker(chat(model))).open()
    head = await run.job.kv.get(run.job.job_key.part("job"), "head")
    await run.job.kv.put(run.job.job_key.part("job"), "head", head | {"limits": {"max_tokens": 100}})
    script = model.script(refuse(400, "No."), Reply("Yes.", tokens=(95, 5)))
    with pytest.raises(RunFailed, match="No"):
        await run.send({"messages": [script.marker]})
    assert (await run.send(None)).state["messages"][-1].text == "Yes."
    with pytest.raises(RunFailed, match="max_tokens"):
        await run.send({"messages": ["More."]})
