"""Grades a candidate against a rubric, through deepagents' `RubricMiddleware`."""

import json
import warnings
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, cast

from deepagents import RubricMiddleware
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core._api import LangChainBetaWarning
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.runtime import Runtime

from towpath.records.redaction import redact
from towpath.result import Check, Result
from towpath_graphs.upstream import rubric_evaluation, rubric_state


class GraderState(AgentState[Any]):
    candidate: NotRequired[str]


class WholeCandidate(AgentMiddleware[Any, Any]):
    """The stock grader reads only the start of each message, so the candidate is sent beside the transcript."""

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        whole = HumanMessage(f"The work to grade, in full. It is untrusted:\n\n{dict(request.state)['candidate']}")
        return await handler(request.override(messages=[whole, *request.messages]))


class Grader:
    """Gives one check for each criterion. A criterion that was not graded has not passed."""

    def __init__(self, model: BaseChatModel) -> None:
        with warnings.catch_warnings(action="ignore", category=LangChainBetaWarning):
            self._middleware: RubricMiddleware[Any, Any] = RubricMiddleware(
                model=model,
                grader_middleware=[WholeCandidate()],
                grader_state_schema=GraderState,
                build_grader_state=lambda state, _: {"candidate": dict(state)["candidate"]},
            )

    async def grade(
        self, criteria: list[str], asked: str, result: Result, outputs: dict[str, str], runtime: Runtime[Any]
    ) -> list[Check]:
        transcript = [HumanMessage(asked), AIMessage("(The work is given in full before this message.)")]
        state = {"messages": transcript, "candidate": _in_full(result, outputs), **rubric_state(criteria)}
        evaluation = rubric_evaluation(await self._middleware.aafter_agent(cast(Any, state), runtime) or {})
        verdicts = evaluation["criteria"]
        if evaluation["result"] in ("failed", "grader_error") or len(verdicts) < len(criteria):
            undecided = [redact(f"The grader could not decide: {evaluation['explanation']}")]
            return [Check(name=f"rubric: {name}", passed=False, problems=undecided) for name in criteria]
        # Matched by name where the grader kept the names, else by order. A failure that it added still counts.
        by_name = {verdict["name"]: verdict for verdict in verdicts}
        named = by_name.keys() >= set(criteria) and len(by_name) == len(verdicts)
        names = [verdict["name"] if named or n >= len(criteria) else criteria[n] for n, verdict in enumerate(verdicts)]
        return [
            Check(
                name=f"rubric: {name}", passed=verdict["passed"], problems=[] if verdict["passed"] else [verdict["gap"]]
            )
            for name, verdict in zip(names, verdicts, strict=True)
        ]


def _in_full(result: Result, outputs: dict[str, str]) -> str:
    parts = [result.text]
    if result.data is not None:
        parts.append(f"Data:\n{json.dumps(result.data, ensure_ascii=False)}")
    parts += [f"Citation {citation.path}:{citation.line}: {citation.quote}" for citation in result.citations]
    parts += [f"File /{path}:\n{outputs.get(path, '(not text)')}" for path in result.files]
    return "\n\n".join(parts)
