"""Messages in the user's role that Towpath wrote. They are stored, and a transcript shows them as the system's."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage

SOURCE = "lc_source"
"""The key of `additional_kwargs` that marks a user-role message which no user wrote."""
TOLD = "towpath_told"
"""The key of `additional_kwargs` under which a notice records what it told the model. No provider is sent it."""

Notifier = Callable[[ModelRequest[Any], Sequence[AnyMessage]], Awaitable[list[HumanMessage]]]
"""Given a request and the messages that its model can see, returns notices of what those messages do not say yet."""


def notice(source: str, text: str, told: Any) -> HumanMessage:
    """A notice of something's present state. A compaction drops it, and its notifier then writes a full one."""
    return HumanMessage(text, id=str(uuid4()), additional_kwargs={SOURCE: source, TOLD: told})


def is_notice(message: AnyMessage) -> bool:
    return TOLD in message.additional_kwargs


def told_in(messages: Sequence[AnyMessage], source: str) -> list[Any]:
    """What each notice from this source has told the model, oldest first."""
    return [m.additional_kwargs[TOLD] for m in messages if is_notice(m) and m.additional_kwargs[SOURCE] == source]
