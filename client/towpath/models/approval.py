"""LangChain's request for decisions on tool calls, which is the `value` of an approval, and the answer to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

DECISIONS = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True)
class Action:
    """One tool call that waits for a decision. Any graph can send an approval, so `args` may be any JSON."""

    name: str | None
    args: Any
    description: str | None
    allowed: tuple[str, ...]
    """Those of `DECISIONS` that may be given."""
    args_schema: dict[str, Any] | None

    def edit(self, args: Any) -> dict[str, Any]:
        """The decision to make the call with other arguments."""
        return {"type": "edit", "edited_action": {"name": self.name, "args": args}}


@dataclass(frozen=True)
class Approval:
    """The tool calls of one request, in the order in which their decisions are given."""

    actions: tuple[Action, ...]

    @classmethod
    def of(cls, value: Any) -> "Approval | None":
        """None if the value of an interrupt is not an approval, which makes it a question."""
        if not isinstance(value, dict):
            return None
        actions, configs = _objects(value.get("action_requests")), _objects(value.get("review_configs"))
        return cls(tuple(_action(action, configs) for action in actions)) if actions and configs else None

    @staticmethod
    def decision(kind: Any, message: str | None = None) -> dict[str, Any]:
        """Any decision but an edit. Approving takes no message."""
        return {"type": kind, "message": message} if message and kind != "approve" else {"type": kind}

    @staticmethod
    def answer(decisions: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """The value that resumes the graph."""
        return {"decisions": list(decisions)}


def _objects(value: Any) -> list[dict[str, Any]]:
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else []


def _action(action: dict[str, Any], configs: list[dict[str, Any]]) -> Action:
    name, description = action.get("name"), action.get("description")
    config: dict[str, Any] = next((each for each in reversed(configs) if each.get("action_name") == name), {})
    allowed, schema = config.get("allowed_decisions"), config.get("args_schema")
    return Action(
        name=name,
        args=action.get("args", {}),
        description=description if isinstance(description, str) else None,
        allowed=tuple(kind for kind in DECISIONS if isinstance(allowed, list) and kind in allowed),
        args_schema=schema if isinstance(schema, dict) else None,
    )
