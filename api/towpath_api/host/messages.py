"""Reads LangChain messages as a host serves them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Literal

from towpath.models.approval import Approval
from towpath.models.job import Message
from towpath_store.job_record import UserMessage
from towpath_store.task_record import Answer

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


def calls_awaiting(interrupt_value: Any, values: Any) -> list[str | None]:
    """For each action of an approval, the key of its tool call in the thread's last message.

    An inline subagent's calls are not among the thread's messages, and have none.
    """
    if not (approval := Approval.of(interrupt_value)):
        return []
    asking = (message for message in reversed(messages_in(values)) if message.get("tool_calls"))
    last: Mapping[str, Any] = next(asking, {})
    calls, keys = dict(enumerate(last.get("tool_calls") or [])), []
    for action in approval.actions:
        same = (at for at, call in calls.items() if (call.get("name"), call.get("args")) == (action.name, action.args))
        if (place := next(same, None)) is not None:
            del calls[place]
        keys.append(None if place is None else _call_key(last, place))
    return keys


def transcript_of(values: Any, answers: Sequence[Answer] = (), inbox: Sequence[UserMessage] = ()) -> list[Message]:
    """A thread's messages as the API shows them. Answers to calls that were made together are in the calls' order."""
    decisions = {
        key: _decision(given, answer)
        for answer in answers
        for key, given in zip(answer.calls, answer.value["decisions"] if answer.calls else [], strict=True)
    }
    sent = {each.message_id: each for each in inbox}
    transcript: list[Message] = []
    places: dict[Any, int] = {}
    for is_answer, run in groupby(messages_in(values), key=lambda message: "tool_call_id" in message):
        messages = list(run)
        if is_answer:
            messages.sort(key=lambda each: places.get(each["tool_call_id"], 0))
        transcript += [_shown(message, places, decisions, sent.get(str(message.get("id")))) for message in messages]
        places = {call.get("id"): place for place, call in enumerate(messages[-1].get("tool_calls") or [])}
    return transcript


def _call_key(message: Mapping[str, Any], place: int) -> str:
    """Some providers use the same call ids in every turn, so the message's own id tells calls apart."""
    return f"{message.get('id')}:{place}"


def _decision(given: Mapping[str, Any], answer: Answer) -> dict[str, Any]:
    """An edit has the `args` that ran."""
    shown = {"type": given["type"], "by": answer.by, "at": datetime.fromtimestamp(answer.at, UTC)}
    if given["type"] == "edit":
        return shown | {"args": given["edited_action"]["args"]}
    return shown | ({"message": given["message"]} if given["type"] != "approve" and "message" in given else {})


def _shown(
    message: Mapping[str, Any], places: Mapping[Any, int], decisions: Mapping[str | None, Any], sent: UserMessage | None
) -> Message:
    is_answer = "tool_call_id" in message
    # A notice is sent as the user's, and written by middleware. A rejected call's answer has the same mark.
    notice = None if is_answer else (message.get("additional_kwargs") or {}).get("lc_source")
    calls = [{"name": call.get("name"), "args": call.get("args")} for call in message.get("tool_calls") or []]
    for place, call in enumerate(calls):
        if decision := decisions.get(_call_key(message, place)):
            call["decision"] = decision
    return Message(
        role="system" if notice else ROLES.get(message.get("type") or message.get("role") or "", "assistant"),
        text=PRIVATE_NOTICES.get(notice or "") or text_of(message),
        name=notice or message.get("name"),
        failed=message.get("status") == "error",
        tool_calls=calls,
        call_index=places.get(message["tool_call_id"]) if is_answer else None,
        by=sent.by if sent else None,
        at=datetime.fromtimestamp(sent.at, UTC) if sent else None,
    )


def _as_dict(message: Any) -> dict[str, Any]:
    if isinstance(message, list) and len(message) == 2:
        return {"role": str(message[0]), "content": message[1]}
    return message if isinstance(message, dict) else {"content": message}
