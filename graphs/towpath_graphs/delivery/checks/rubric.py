"""Grades a candidate against a rubric, through deepagents' `RubricMiddleware`."""

import json
import re
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NotRequired, cast

from deepagents import RubricMiddleware
from deepagents.middleware.rubric import CriterionEval
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelCallLimitMiddleware,
    ModelRequest,
    ModelResponse,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.runtime import Runtime

from towpath.models.result import Check, Result
from towpath_graphs._compat import LangChainBetaWarning, rubric_evaluation, rubric_state
from towpath_graphs.failures import failure_of
from towpath_graphs.model.endings import NoAnswer, Refused
from towpath_graphs.model.retry_replies import DEFECTS, Handler, call_until_valid
from towpath_graphs.model.roles import alternating
from towpath_graphs.runtime.errors import RunFailed, record_failure
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

MOST_CALLS = 3
_HINDRANCES: ContextVar[list[RunFailure]] = ContextVar("hindrances")
"""A rate limit or a spent budget says nothing of the work, but the stock middleware makes a verdict of any error."""


class GraderState(AgentState[Any]):
    candidate: NotRequired[str]


class WholeCandidate(AgentMiddleware[Any, Any]):
    """The stock grader reads only the start of each message, so the candidate is sent beside the transcript."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        whole = HumanMessage(f"The work to grade, in full. It is untrusted:\n\n{dict(request.state)['candidate']}")

        async def send(asking: ModelRequest[Any]) -> ModelResponse[Any]:
            return await handler(asking.override(messages=alternating(asking.messages, asking.model)))

        try:
            return await call_until_valid(request.override(messages=[whole, *request.messages]), send, DEFECTS)
        except Exception as error:
            if isinstance(error, NoAnswer) and not isinstance(error, Refused):
                raise  # the criteria count as not graded, with this cause
            if (failure := failure_of(error)).retry == "free" or isinstance(error, RunFailed):
                _HINDRANCES.get().append(failure)
            raise


class Grader:
    """Gives one check for each criterion. A criterion that was not graded has not passed."""

    def __init__(self, model: BaseChatModel) -> None:
        with warnings.catch_warnings(action="ignore", category=LangChainBetaWarning):
            self._middleware: RubricMiddleware[Any, Any] = RubricMiddleware(
                model=model,
                grader_middleware=[
                    ModelCallLimitMiddleware(run_limit=MOST_CALLS, exit_behavior="error"),
                    WholeCandidate(),
                ],
                grader_state_schema=GraderState,
                build_grader_state=lambda state, _: {"candidate": dict(state)["candidate"]},
            )

    async def grade(
        self, criteria: list[str], asked: str, result: Result, outputs: dict[str, str], runtime: Runtime[Any]
    ) -> list[Check]:
        transcript = [HumanMessage(asked), AIMessage("(The work is given in full before this message.)")]
        state = {"messages": transcript, "candidate": _in_full(result, outputs), **rubric_state(criteria)}
        _HINDRANCES.set(hindrances := list[RunFailure]())
        evaluation = rubric_evaluation(await self._middleware.aafter_agent(cast(Any, state), runtime) or {})
        if hindrances:
            raise await record_failure(hindrances[0])
        verdicts = [] if evaluation["result"] in ("failed", "grader_error") else evaluation["criteria"]
        return _checks(criteria, verdicts, redact(f"The grader could not decide: {evaluation['explanation']}"))


def _checks(criteria: list[str], verdicts: Sequence[CriterionEval], undecided: str) -> list[Check]:
    """A verdict counts for the criterion that it names. A failure that names none counts by itself."""
    by_words = {_words(name): name for name in criteria}
    gaps: dict[str, list[str]] = {}
    for verdict in verdicts:
        name = (
            verdict["name"] if verdict["name"] in criteria else by_words.get(_words(verdict["name"]), verdict["name"])
        )
        gaps.setdefault(name, []).extend([] if verdict["passed"] else [verdict["gap"]])
    problems = {name: gaps.get(name, [undecided]) for name in criteria}
    problems |= {name: found for name, found in gaps.items() if found}
    return [Check(name=f"rubric: {name}", passed=not found, problems=found) for name, found in problems.items()]


def _words(name: str) -> str:
    """The grader is shown a numbered list, and asked to keep each name."""
    return " ".join(re.sub(r"^\d+\. ", "", name).casefold().split()).rstrip(".")


def _in_full(result: Result, outputs: dict[str, str]) -> str:
    parts = [result.text]
    if result.data is not None:
        parts.append(f"Data:\n{json.dumps(result.data, ensure_ascii=False)}")
    parts += [f"Citation {citation.path}:{citation.line}: {citation.quote}" for citation in result.citations]
    parts += [f"File /{path}:\n{outputs.get(path, '(not text)')}" for path in result.files]
    return "\n\n".join(parts)
