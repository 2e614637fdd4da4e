"""A transcript as a page shows it, with each tool call next to its answer."""

from dataclasses import dataclass, field
from typing import Any

from towpath.models.job import Message

NOTICES = {
    "outcomes": "Task outcomes",
    "refusal": "The checks refused it",
    "summarization": "Summary",
    "tasks": "Task ledger",
    "date": "New date",
    "memory": "Memory",
    "skills": "Skills",
}


@dataclass
class ToolCallView:
    """`answer` is None while the tool runs. `args` are the model's, which a person's `decision` may have replaced."""

    name: str
    args: Any
    decision: dict[str, Any] | None = None
    answer: Message | None = None

    @property
    def final_args(self) -> Any:
        return (self.decision or {}).get("args", self.args)


@dataclass
class Turn:
    """A message, with its place in the transcript and the calls that it made."""

    number: int
    message: Message
    calls: list[ToolCallView] = field(default_factory=list)

    @property
    def label(self) -> str:
        message = self.message
        return NOTICES.get(message.name or "", message.name or message.role)

    @property
    def gist(self) -> str:
        """Its words, without the lines that frame a notice for the model."""
        lines = self.message.text[:2000].splitlines()
        return " · ".join(line for line in lines if line.strip() and not line.startswith(("[", "<"))) or "".join(lines)


def turns_of(messages: list[Message]) -> list[Turn]:
    """An answer that matches no call of the turn before it is shown by itself."""
    turns: list[Turn] = []
    for number, message in enumerate(messages, 1):
        calls = turns[-1].calls if turns else []
        if message.call_index is not None and message.call_index < len(calls):
            calls[message.call_index].answer = message
        else:
            turns.append(Turn(number, message, [ToolCallView(**call) for call in message.tool_calls]))
    return turns
