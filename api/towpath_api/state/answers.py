"""Checks an answer before it is sent, because a malformed resume breaks a thread for good."""

from typing import Any

from towpath_api.errors import Invalid
from towpath_store.schemas import misfits
from towpath_store.task_record import OpenInterrupt

TEXT = {"type": "string"}


def is_approval(value: Any) -> bool:
    """Whether an interrupt's value is LangChain's request for decisions on tool calls."""
    return isinstance(value, dict) and all(
        isinstance(items := value.get(key), list) and items and all(isinstance(item, dict) for item in items)
        for key in ("action_requests", "review_configs")
    )


async def check_answer(question: OpenInterrupt, value: Any) -> None:
    """Raise `Invalid` unless the graph can take this value."""
    if is_approval(question.value):
        await _check_decisions(question.value, value)
    elif question.response_schema is not None:
        await _check(value, question.response_schema, "The answer")
    elif value is None:
        raise Invalid("The answer must not be null.")


async def _check_decisions(request: dict[str, Any], value: Any) -> None:
    actions = request["action_requests"]
    decisions = value.get("decisions") if isinstance(value, dict) else None
    if not isinstance(decisions, list) or len(decisions) != len(actions):
        example = '{"decisions": [{"type": "approve"}]}'
        raise Invalid(f"This approval takes {len(actions)} decision(s), one for each action, as in {example}.")
    configs = {config.get("action_name"): config for config in request["review_configs"]}
    for number, (action, decision) in enumerate(zip(actions, decisions, strict=True), 1):
        config, label = configs.get(action.get("name"), {}), f"Decision {number}"
        await _check(decision, _object(type={"enum": config.get("allowed_decisions", [])}), label)
        edited = _object(name={"const": action.get("name")}, args=config.get("args_schema") or {"type": "object"})
        shapes = {
            "edit": _object(edited_action=edited),
            "reject": {"properties": {"message": TEXT}},
            "respond": _object(message=TEXT),
        }
        await _check(decision, shapes.get(decision["type"], {}), label)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


async def _check(value: Any, schema: dict[str, Any], label: str) -> None:
    for misfit in await misfits(value, schema):
        place = f" at {misfit.place.removeprefix('.')}" if misfit.place else ""
        raise Invalid(f"{label} does not fit{place}: {misfit.message}")
