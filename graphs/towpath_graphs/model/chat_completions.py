"""What LangChain's OpenAI client leaves out on Chat Completions, the API that most other servers copy."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import subtract_usage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai.chat_models.base import BaseChatOpenAI

from towpath_graphs._compat import Json, OpenAIHooks, check_openai_hooks

check_openai_hooks(BaseChatOpenAI)

EXTRA_TEXT, EXTRA_DATA = "extra_text", "extra_data"
"""Stored keys of `additional_kwargs`. LangChain joins a stream's pieces of both, and would garble nested data, so each
piece of that is the JSON text of a tool call's position or null, a field's name, and its value."""
_MESSAGE_FIELDS = {"role", "content", "name", "id", "index", "refusal", "annotations", "audio", "parsed"}
_MESSAGE_FIELDS |= {"tool_calls", "function_call", "token_id", "token_ids"}
_CALL_FIELDS = {"id", "index", "type", "function"}


class ChatCompletions(OpenAIHooks, BaseChatOpenAI):
    """Sends a server's own fields back to it, shows the model its tools' images, and counts a stream's usage once."""

    def on_request(self, payload: Json, messages: list[BaseMessage]) -> None:
        if sent := payload.get("messages"):
            for message, source in zip(sent, messages, strict=False):
                _restore_fields(message, source)
            payload["messages"] = [_with_plain_text(message) for message in _with_tool_media_moved(sent)]

    def on_reply(self, reply: BaseMessage, raw: Json) -> None:
        reply.additional_kwargs |= _extra_fields(raw)

    async def on_stream(self, chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]:
        counted = None  # some servers give the running total in every chunk, and LangChain adds them up
        async for chunk in chunks:
            if isinstance(chunk.message, AIMessageChunk) and (total := chunk.message.usage_metadata):
                chunk.message.usage_metadata, counted = subtract_usage(total, counted), total
            yield chunk


def on_chat_completions(model: BaseChatOpenAI) -> BaseChatOpenAI:
    """A copy of the model that is also a `ChatCompletions`. It may be of any subclass, such as Azure's."""
    copy = model.model_copy(update={"profile": {**(model.profile or {}), "image_tool_message": True}})
    if not isinstance(copy, ChatCompletions):
        object.__setattr__(copy, "__class__", _extended(type(model)))
    return copy


@cache
def _extended(base: type) -> type:
    return type(base.__name__, (ChatCompletions, base), {"__module__": base.__module__})


def _extra_fields(message: Mapping[str, Any]) -> Json:
    own = {key: value for key, value in message.items() if key not in _MESSAGE_FIELDS and value is not None}
    text = {key: value for key, value in own.items() if isinstance(value, str)}
    data: list[Any] = [(None, key, value) for key, value in own.items() if key not in text]
    for at, call in enumerate(message.get("tool_calls") or ()):
        position = call["index"] if isinstance(call.get("index"), int) else at
        data += [(position, key, value) for key, value in call.items() if key not in _CALL_FIELDS and value is not None]
    found = {EXTRA_TEXT: text, EXTRA_DATA: [json.dumps(piece) for piece in data]}
    return {key: value for key, value in found.items() if value}


def _restore_fields(message: Json, source: BaseMessage) -> None:
    if not isinstance(source, AIMessage):
        return
    message |= source.additional_kwargs.get(EXTRA_TEXT, {})
    calls = message.get("tool_calls", [])
    for position, key, value in map(json.loads, source.additional_kwargs.get(EXTRA_DATA, ())):
        if position is None:
            message[key] = _joined(message.get(key, []), value) if isinstance(value, list) else value
        elif position < len(calls):
            calls[position][key] = value


def _joined(items: list[Any], pieces: list[Any]) -> list[Any]:
    """A stream gives one item of `reasoning_details` in pieces, which share its type and index."""
    for piece in pieces:
        last = items[-1] if items and isinstance(items[-1], dict) and isinstance(piece, dict) else {}
        key = next((key for key in ("text", "summary") if isinstance(last.get(key), str)), None)
        if key and "index" in last and all(last.get(each) == piece.get(each) for each in ("type", "index")):
            last |= {name: value for name, value in piece.items() if value} | {key: last[key] + (piece.get(key) or "")}
        else:
            items.append(piece)
    return items


def _with_tool_media_moved(messages: list[Json]) -> Iterator[Json]:
    """A tool message takes text only, so its images and files follow the turn's results in a user message."""
    media: list[Json] = []
    for message, following in zip(messages, [*messages[1:], {}], strict=True):
        parts = _parts(message)
        if message["role"] == "tool" and (found := [part for part in parts if part["type"] != "text"]):
            media += [_text(f"From the tool call {message['tool_call_id']}:"), *found]
            kept = [part for part in parts if part["type"] == "text"]
            message["content"] = [*kept, _text("[The attachment follows these results.]")]
        yield message
        if media and following.get("role") != "tool":
            # Some chat templates take no user turn after a tool's, nor two in a row.
            yield {"role": "assistant", "content": "I will look at the attachments."}
            if following.get("role") == "user":
                following["content"] = [*media, *_parts(following)]
            else:
                yield {"role": "user", "content": media}
            media = []


def _with_plain_text(message: Json) -> Json:
    """Some servers take a list of parts only where it holds an image, and some refuse an empty turn."""
    parts = message["content"]
    if not parts and message["role"] == "assistant" and not message.get("tool_calls"):
        return {**message, "content": " "}
    if not isinstance(parts, list) or not all(part.keys() <= {"type", "text", "id"} for part in _parts(message)):
        return message
    texts = [part.get("text", "") for part in _parts(message)]
    joined = "".join(text if not at or text[:1].isspace() else f"\n\n{text}" for at, text in enumerate(texts))
    return {**message, "content": joined}


def _parts(message: Json) -> list[Json]:
    content = message["content"] or []
    return [
        _text(part) if isinstance(part, str) else part for part in ([content] if isinstance(content, str) else content)
    ]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
