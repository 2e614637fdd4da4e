"""Turns what a form sent into what `Jobs` takes."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from towpath.models.approval import Action, Approval
from towpath.models.job import InputRequest, Worker
from towpath.models.spec import JobSpec, Limits
from towpath_api.errors import Invalid
from towpath_api.http.problems import invalid
from towpath_store.tables.fields import schema_of

Fields = Mapping[str, str]
Model = TypeVar("Model", bound=BaseModel)
PROSE = ("prompt", "columns", "item_schema", "rubric", "output_schema", "metadata", "text", "value", "args", "message")
"""The fields that take effort to fill in, which a refusal repeats."""


def fields_in(request: Request, form: Mapping[str, Any]) -> Fields:
    """A form's text fields. Browsers send each line break as CRLF."""
    fields = {name: value.replace("\r\n", "\n") for name, value in form.items() if isinstance(value, str)}
    request.state.typed = [text for name, text in fields.items() if name.partition("-")[0] in PROSE and text.strip()]
    return fields


def checked(model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise invalid(error.errors()) from error


def limits_of(fields: Fields) -> Limits:
    """Only the limits that the form has are set. An empty one has its default, which is what its field shows."""
    given = {
        name: fields[name].strip() or limit.default for name, limit in Limits.model_fields.items() if name in fields
    }
    return checked(Limits, given)


def spec_of(fields: Fields, **more: Any) -> JobSpec:
    values: dict[str, Any] = {"prompt": fields.get("prompt", ""), "limits": limits_of(fields), **more}
    values |= {
        name: text
        for name in ("each", "after", "model", "webhook", "check", "ask", "web")
        if (text := fields.get(name, "").strip())
    }
    values["folders"] = [text for name, text in fields.items() if name.startswith("folder-")]
    values["notify"] = [text for name, text in fields.items() if name.startswith("notify-")]
    values["rubric"] = _lines(fields.get("rubric", ""))
    if schema := fields.get("output_schema", "").strip():
        values["output_schema"] = _json(schema, "The output schema", "output_schema")
    values["metadata"] = dict(map(_pair, _lines(fields.get("metadata", ""))))
    if wanted := _map_of(fields):
        values["map"] = wanted
    return checked(JobSpec, values)


def _map_of(fields: Fields) -> dict[str, Any]:
    """Empty unless the form asks for a table."""
    keys = {"rows": "rows", "glob": "files", "sample": "sample", "worker": "worker"}
    values: dict[str, Any] = {key: text for name, key in keys.items() if (text := fields.get(name, "").strip())}
    values |= ({"cite": True} if "cite" in fields else {}) | ({"reuse": False} if "no_reuse" in fields else {})
    columns, schema = _lines(fields.get("columns", "")), fields.get("item_schema", "").strip()
    if columns and schema:
        raise Invalid("Give either the new columns or an item schema, not both.", "item_schema")
    if not (columns or schema):
        if values.keys() - {"rows"}:  # the browser names a file of rows as soon as one is chosen
            raise Invalid("A table needs at least one new column.", "columns")
        return {}
    try:
        return values | {"schema": _json(schema, "The item schema", "item_schema") if schema else schema_of(columns)}
    except ValueError as error:
        raise Invalid(str(error), "columns") from None


def answer_of(request: InputRequest, fields: Fields) -> Any:
    """An approval's decisions; for a question, the text, or JSON where its schema wants something else."""
    if approval := Approval.of(request.value):
        return _decisions(approval, fields)
    if "json" in fields:
        return _json(fields["json"], "The answer", "json")
    if not (text := fields.get("value", "")).strip():
        raise Invalid("The answer is empty.", "value")
    return text if takes_text(request.response_schema) else _json(text, "The answer", "value")


def lacks_model(worker: Worker) -> bool:
    """Whether it is an agent that has no model. A graph that does not list its tools is no agent of ours."""
    return worker.tools is not None and worker.model is None


def takes_text(schema: Mapping[str, Any] | None) -> bool:
    return not schema or schema.get("type") == "string"


def choices_of(schema: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """The label and the JSON of each possible answer, where a schema allows only a few."""
    if schema and isinstance(values := schema.get("enum"), list):
        return [(value if isinstance(value, str) else json.dumps(value), json.dumps(value)) for value in values]
    return [("Yes", "true"), ("No", "false")] if schema and schema.get("type") == "boolean" else []


def _decisions(approval: Approval, fields: Fields) -> dict[str, Any]:
    decisions = []
    faults: dict[str, str] = {}
    for number, action in enumerate(approval.actions):
        try:
            decisions.append(_decision(action, number, fields))
        except Invalid as error:
            faults |= error.faults
    if faults:
        problem = Invalid(" ".join(faults.values()))
        problem.faults = faults
        raise problem
    return Approval.answer(decisions)


def _decision(action: Action, number: int, fields: Fields) -> dict[str, Any]:
    kind, message = fields.get(f"decision-{number}"), fields.get(f"message-{number}", "").strip()
    if kind is None:
        raise Invalid(f"Choose what to do with {action.name}.", f"decision-{number}")
    if kind == "edit":
        return action.edit(_json(fields.get(f"args-{number}", ""), "The edited text", f"args-{number}"))
    return Approval.decision(kind, message)


def _json(text: str, label: str, field: str) -> Any:
    try:
        return json.loads(text, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{label} is not valid JSON: {error}.", field) from error


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _pair(line: str) -> tuple[str, str]:
    key, equals, value = line.partition("=")
    if not equals or not key.strip():
        raise Invalid(f"Each line of metadata is KEY=VALUE, and {line[:100]!r} is not.", "metadata")
    return key.strip(), value.strip()
