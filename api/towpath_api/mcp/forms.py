"""A job's open question as an MCP elicitation form, whose fields must be flat, and the filled form as its answer."""

import json
from typing import Any

from towpath.models.approval import Approval
from towpath.models.job import InputRequest
from towpath_api.errors import Invalid

Json = dict[str, Any]

FLAT_TYPES = ("string", "number", "integer", "boolean")
FLAT_DECISIONS = ("approve", "reject", "respond")


def form_for(request: InputRequest) -> Json:
    if approval := Approval.of(request.value):
        message, fields = _approval(approval)
    else:
        message, fields = _text(request.value), {"answer": _answer_field(request)}
    required = [name for name in fields if name != "message"]
    schema = {"type": "object", "properties": fields, "required": required}
    return {"mode": "form", "message": message, "requestedSchema": schema}


def answer_in(request: InputRequest, response: Json) -> Any:
    """None leaves the request open. Declining an approval rejects every action in it."""
    action, content = response.get("action"), response.get("content")
    content = content if isinstance(content, dict) else {}
    if (approval := Approval.of(request.value)) and action in ("accept", "decline"):
        numbers = range(1, len(approval.actions) + 1)
        chosen = [content.get(f"decision_{number}") if action == "accept" else "reject" for number in numbers]
        return Approval.answer(Approval.decision(kind, content.get("message")) for kind in chosen)
    if action != "accept":
        return None
    if (answer := content.get("answer")) is None:
        raise Invalid("The form came back without its `answer`.")
    try:
        return answer if _is_flat(request) else json.loads(str(answer))
    except ValueError as error:
        raise Invalid(f"The answer must be JSON: {error}") from error


def _approval(approval: Approval) -> tuple[str, Json]:
    lines, fields = ["The job asks to do this:"], {}
    for number, action in enumerate(approval.actions, 1):
        lines.append(f"{number}. {action.name} {_text(action.args)}")
        choices = [kind for kind in FLAT_DECISIONS if kind in action.allowed]
        fields[f"decision_{number}"] = {"type": "string", "title": f"{number}. {action.name}", "enum": choices}
    return "\n".join(lines), fields | {"message": {"type": "string", "title": "If you do not approve, say why"}}


def _answer_field(request: InputRequest) -> Json:
    schema = request.response_schema or {}
    if not _is_flat(request):
        return {"type": "string", "title": "Answer", "description": f"JSON that fits this schema: {_text(schema)}"}
    kept = ("type", "enum", "description", "minimum", "maximum", "minLength", "maxLength")
    return {"type": "string", "title": "Answer"} | {key: schema[key] for key in kept if key in schema}


def _is_flat(request: InputRequest) -> bool:
    return request.response_schema is None or request.response_schema.get("type") in FLAT_TYPES


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
