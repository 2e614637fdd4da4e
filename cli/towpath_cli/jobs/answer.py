"""Builds the answer to a question or an approval, from a command line or by asking on the terminal."""

import json
from collections.abc import Callable
from typing import Any

from towpath import InputRequest, JobHandle
from towpath.models.approval import Action, Approval
from towpath_cli.display.formatting import asked, call_text, short
from towpath_cli.display.prompt import read_line
from towpath_cli.display.terminal import interactive, one_line, say
from towpath_cli.errors import Failure, UsageError
from towpath_cli.jobs.resolve_ids import pick

SYNONYMS = {"yes": "approve", "y": "approve", "a": "approve", "no": "reject", "n": "reject", "r": "reject", "e": "edit"}
FORMS = "approve, reject [REASON], edit ARGS_AS_JSON or respond TEXT"


def answer_job(
    job: JobHandle, words: list[str] | None, value: str | None, prefix: str | None, *, every: bool
) -> JobHandle:
    """Answer with the words, else with the JSON value, else by asking about each request in turn."""
    requests = job.requests
    if not requests:
        raise Failure(f"The job has no open request: it is {job.status}.")
    if prefix is not None:
        chosen = pick("request", prefix, (request.id for request in requests))
        requests = [request for request in requests if request.id == chosen]
    listed = "".join(f"\n  {short(request.id)}  {one_line(asked(request))}" for request in requests)
    if not words and value is None:
        if not interactive():
            raise UsageError(f"Give the answer after the job's id. Open requests:{listed}")
        return _ask_each(job, requests)
    if len(requests) > 1 and not every:
        raise UsageError(f"The job has {len(requests)} open requests. Choose one with --request, or use --all:{listed}")
    answers = {each.id: value_for(each, words or []) if value is None else parse_json(value) for each in requests}
    for request_id, answer in answers.items():
        job = job.answer(request_id, answer)
    return job


def _ask_each(job: JobHandle, requests: list[InputRequest]) -> JobHandle:
    latest = job
    for request in requests:
        if (answer := ask(request)) is not None:
            latest = job.answer(request.id, answer)
    if latest is job:
        raise Failure("Nothing was answered.")
    return latest


def value_for(request: InputRequest, words: list[str]) -> Any:
    """The value that the words stand for. An approval's decision holds for each of its actions."""
    text = " ".join(words).strip()
    if (approval := Approval.of(request.value)) is None:
        return _typed(text, request.response_schema)
    if text.startswith("{"):
        return parse_json(text)
    if len(approval.actions) > 1 and _verb(text) == "edit":
        raise UsageError("This approval has several actions. Answer it on a terminal with no words, or with --value.")
    return Approval.answer(_decision(action, text) for action in approval.actions)


def ask(request: InputRequest, still_open: Callable[[], bool] = lambda: True) -> Any:
    """Ask on the terminal. None means that the user left it for later."""
    if (approval := Approval.of(request.value)) is None:
        say(asked(request), "bold yellow")
        text = read_line("Your answer (Enter leaves it for later): ", still_open)
        return _typed(text, request.response_schema) if text else None
    decisions = []
    for action in approval.actions:
        say(f"Approve {call_text(action.name, action.args)}", "bold yellow")
        if not (text := read_line(f"{FORMS} (Enter leaves it for later): ", still_open)):
            return None
        decisions.append(_decision(action, text))
    return Approval.answer(decisions)


def parse_json(text: str) -> Any:
    """JSON that a user typed."""
    try:
        return json.loads(text, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"That is not valid JSON: {error}.") from error


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is not allowed")


def _verb(text: str) -> str:
    word = text.partition(" ")[0].lower().rstrip(",.:")
    return SYNONYMS.get(word, word)


def _decision(action: Action, text: str) -> dict[str, Any]:
    rest = text.partition(" ")[2].strip()
    match _verb(text):
        case "approve" if not rest:  # "yes, but..." must not approve the call as it stands
            return Approval.decision("approve")
        case "reject":
            return Approval.decision("reject", rest)
        case "respond" if rest:
            return Approval.decision("respond", rest)
        case "edit" if rest and isinstance(changes := parse_json(rest), dict):
            return action.edit(action.args | changes)
    raise UsageError(f"This is an approval. Answer with {FORMS}.")


def _typed(text: str, schema: dict[str, Any] | None) -> Any:
    """Text stays text, unless the question's schema asks for something else."""
    if not text:
        raise UsageError("The answer is empty.")
    if schema is None or schema.get("type") == "string":
        return text
    if schema.get("type") == "boolean" and (verb := _verb(text)) in ("approve", "reject"):
        return verb == "approve"
    try:
        return parse_json(text)
    except UsageError:
        return text
