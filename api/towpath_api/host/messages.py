"""Reads LangChain messages as a host serves them."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, Literal

from towpath.models.job import Message

ROLES: dict[str, Literal["user", "assistant", "tool", "system"]] = {
    "human": "user",
    "user": "user",
    "tool": "tool",
    "system": "system",
}

PRIVATE_NOTICES = {"memory": "The memory has changed.", "skills": "The skills have changed."}
"""Shown in place of what the model was told. That is the owner's, and a shared job shows its transcripts."""


def messages_in(values: Any) -> list[dict[str, Any]]:
    """The messages of a thread's state. A plain graph may keep bare strings or pairs."""
    messages = values.get("messages") if isinstance(values, Mapping) else None
    return [_as_dict(message) for message in messages] if isinstance(messages, list) else []


def text_of(message: Mapping[str, Any]) -> str:
    """A message's text, without its reasoning and media."""
    content = message.get("content") or ""
    if not isinstance(content, list):
        return str(content)
    blocks = (block if isinstance(block, dict) else {"type": "text", "text": block} for block in content)
    return "".join(str(block.get("text", "")) for block in blocks if block.get("type") == "text")


def transcript_of(values: Any) -> list[Message]:
    """A thread's messages as the API shows them. Answers to calls that were made together are in the calls' order."""
    transcript: list[Message] = []
    places: dict[Any, int] = {}
    for is_answer, run in groupby(messages_in(values), key=lambda message: "tool_call_id" in message):
        messages = list(run)
        if is_answer:
            messages.sort(key=lambda each: places.get(each["tool_call_id"], 0))
        places = {call.get("id"): place for place, call in enumerate(messages[-1].get("tool_calls") or [])}
        transcript += map(_shown, messages)
    return transcript


def _shown(message: Mapping[str, Any]) -> Message:
    notice = (message.get("additional_kwargs") or {}).get("lc_source")  # sent as the user's, and written by middleware
    return Message(
        role="system" if notice else ROLES.get(message.get("type") or message.get("role") or "", "assistant"),
        text=PRIVATE_NOTICES.get(notice or "") or text_of(message),
        name=notice or message.get("name"),
        failed=message.get("status") == "error",
        tool_calls=[{"name": call.get("name"), "args": call.get("args")} for call in message.get("tool_calls") or []],
    )


def _as_dict(message: Any) -> dict[str, Any]:
    if isinstance(message, list) and len(message) == 2:
        return {"role": str(message[0]), "content": message[1]}
    return message if isinstance(message, dict) else {"content": message}
