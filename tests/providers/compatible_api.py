"""A strict stand-in for a server that copies OpenAI's Chat Completions, with the demands of several real ones at once.

As in Mistral's and Gemma's chat templates, roles must alternate. As at DeepSeek, OpenRouter and Gemini's compatible
endpoint, its own extra fields must come back. Only a user message with an image may be a list of parts. A stream
gives its reasoning in pieces, and the running usage in every chunk.
"""

import json
from collections.abc import Iterator
from typing import Any

from tests.providers.openai_api import CHAT, OpenAI
from tests.providers.standin import Exchange, Json, Reply, Request, Response, new_id, require

FOLLOWS = {
    "system": {None},
    "user": {None, "system", "assistant"},
    "assistant": {"user", "tool"},
    "tool": {"assistant", "tool"},
}
FIELDS = {"role", "content", "tool_calls", "tool_call_id", "reasoning_content", "reasoning_details"}


class Compatible(OpenAI):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._given: dict[str, Json] = {}
        """The message in which each tool call was made."""
        super().__init__(*args, **kwargs)

    def check(self, exchange: Exchange, headers: Any) -> Request:
        require(exchange.path == CHAT, f"There is no route {exchange.path}")
        before = None
        for at, message in enumerate(exchange.body["messages"]):
            role, content, calls = message["role"], message.get("content"), message.get("tool_calls", ())
            require(before in FOLLOWS.get(role, ()), f"messages.{at}: roles must alternate, got {before} then {role}")
            require(message.keys() <= FIELDS, f"messages.{at}: extra inputs: {sorted(message.keys() - FIELDS)}")
            require(content or calls or role == "tool", f"messages.{at}: a message needs content or tool_calls")
            if isinstance(content, list):
                require(any(part["type"] == "image_url" for part in content), f"messages.{at}.content: not a string")
            if calls and (given := self._given.get(calls[0]["id"])):
                for key in ("reasoning_content", "reasoning_details"):
                    require(message.get(key) == given[key], f"messages.{at}: {key} must be passed back")
                signed = calls[0].get("extra_content") == given["tool_calls"][0]["extra_content"]
                require(signed, f"messages.{at}: the function call is missing its thought_signature")
            before = role
        return super().check(exchange, headers)

    def answer(self, exchange: Exchange, reply: Reply) -> Response:
        whole = Exchange(exchange.path, exchange.body | {"stream": False})
        done = super().answer(whole, reply).body
        exchange.tokens, message, thought = whole.tokens, done["choices"][0]["message"], new_id("Thought ")
        detail = {"type": "reasoning.text", "index": 0, "format": "plain", "text": thought}
        message |= {"reasoning_content": thought, "reasoning_details": [detail]}
        if calls := message.get("tool_calls"):
            calls[0]["extra_content"] = {"google": {"thought_signature": new_id("")}}
            self._given[calls[0]["id"]] = json.loads(json.dumps(message))
        return Response(events=_chunks(done, exchange.body)) if exchange.body.get("stream") else Response(body=done)


def _chunks(done: Json, body: Json) -> Iterator[tuple[None, Json | str]]:
    (choice,) = done["choices"]
    rest = dict(choice["message"])
    thought, (detail,) = rest.pop("reasoning_content"), rest.pop("reasoning_details")
    if calls := rest.get("tool_calls"):
        rest["tool_calls"] = [{"index": at, **call} for at, call in enumerate(calls)]
    deltas = [
        {"role": "assistant", "reasoning_content": piece, "reasoning_details": [detail | {"text": piece}]}
        for piece in (thought[:9], thought[9:])
    ]
    usage = done["usage"] if (body.get("stream_options") or {}).get("include_usage") else None
    for delta in (*deltas, rest, {}):
        choices = [{"index": 0, "delta": delta, "finish_reason": None if delta else choice["finish_reason"]}]
        yield None, {**done, "object": "chat.completion.chunk", "choices": choices, "usage": usage}
    yield None, "[DONE]"
