"""Checks an answer before it is sent, because a malformed resume breaks a thread for good."""

from typing import Any

from towpath.models.approval import Approval
from towpath_api.errors import Invalid
from towpath_store.schemas import misfits
from towpath_store.task_record import OpenInterrupt

TEXT = {"type": "string"}


async def check_answer(question: OpenInterrupt, value: Any) -> None:
    """Raise `Invalid` unless the graph can take this value."""
    if approval := Approval.of(question.value):
        await _check_decisions(approval, value)
    elif question.response_schema is not None:
        await _check(value, question.response_schema, "The answer", "value")
    elif value is None:
        raise Invalid("The answer must not be null.")


async def _check_decisions(approval: Approval, value: Any) -> None:
    actions = approval.actions
    decisions = value.get("decisions") if isinstance(value, dict) else None
    if not isinstance(decisions, list) or len(decisions) != len(actions):
        example = '{"decisions": [{"type": "approve"}]}'
        raise Invalid(f"This approval takes {len(actions)} decision(s), one for each action, as in {example}.")
    for number, (action, decision) in enumerate(zip(actions, decisions, strict=True), 1):
        label, field = f"Decision {number}", f"decisions.{number - 1}"
        await _check(decision, _object(type={"enum": list(action.allowed)}), label, field)
        edited = _object(name={"const": action.name}, args=action.args_schema or {"type": "object"})
        shapes = {
            "edit": _object(edited_action=edited),
            "reject": {"properties": {"message": TEXT}},
            "respond": _object(message=TEXT),
        }
        await _check(decision, shapes.get(decision["type"], {}), label, field)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


async def _check(value: Any, schema: dict[str, Any], label: str, field: str) -> None:
    for misfit in await misfits(value, schema):
        place = f" at {misfit.place.removeprefix('.')}" if misfit.place else ""
        raise Invalid(f"{label} does not fit{place}: {misfit.message}", field)
