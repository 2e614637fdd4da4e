"""Runs the checks in order: built-in, verifiers, the job's command, the rubric. A stage that fails ends the review."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime

from towpath.models.result import Check, Result
from towpath.models.spec import JobSpec
from towpath_graphs.delivery.checks.builtin import missing_files, odd_numbers, schema_problems
from towpath_graphs.delivery.checks.candidate import Candidate, Verifier, candidate_of, texts_of
from towpath_graphs.delivery.checks.citations import CITATIONS, check_citations
from towpath_graphs.delivery.checks.rubric import Grader
from towpath_store.files.job_files import JobFiles
from towpath_store.redaction import redact

NOT_EMPTY, WELL_FORMED = "not empty", "well formed"


@dataclass(frozen=True)
class Review:
    """A supervisor's own checks. A job's schema and rubric are added to them."""

    verifiers: Sequence[Verifier]
    rubric: Sequence[str]
    grader: Grader

    async def run(
        self,
        result: Result,
        spec: JobSpec,
        files: JobFiles,
        runtime: Runtime[Any],
        command: Callable[[], Awaitable[Check]] | None = None,
    ) -> list[Check]:
        """Return a verdict for each check that applied. None applying means that the result is unchecked.

        Citations in `result` are corrected before the verifiers see them.
        """
        if not result.text.strip():
            return [Check(name=NOT_EMPTY, passed=False, problems=["The result is empty. Give the answer as text."])]
        if problems := odd_numbers(result.data):
            return [Check(name=WELL_FORMED, passed=False, problems=problems)]
        checks = []
        if result.files:
            checks.append(await _check("files exist", partial(missing_files, result.files, files)))
        checks += await _citation_checks(result, spec, files)
        if spec.output_schema is not None:
            fits = partial(schema_problems, result, spec.output_schema)
            checks.append(await _check("output schema", fits))
        if self.verifiers and all(check.passed for check in checks):
            candidate = await candidate_of(result, files)
            for verifier in self.verifiers:
                name = getattr(verifier, "__name__", type(verifier).__name__)
                checks.append(await _check(name, partial(_verify, verifier, candidate)))
        if command and all(check.passed for check in checks):
            checks.append(await command())
        criteria = list(dict.fromkeys([*self.rubric, *spec.rubric]))
        if criteria and all(check.passed for check in checks):
            outputs = await texts_of(files, result.files)
            checks += await self.grader.grade(criteria, spec.prompt, result, outputs, runtime)
        return checks


async def _check(name: str, find_problems: Callable[[], Awaitable[list[str]]]) -> Check:
    try:
        problems = await find_problems()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return _unfinished(name, error)
    return Check(name=name, passed=not problems, problems=problems)


async def _citation_checks(result: Result, spec: JobSpec, files: JobFiles) -> list[Check]:
    try:
        return await check_citations(result, files, spec.prompt, can_mend=spec.synthesize, web=spec.web)
    except Exception as error:
        return [_unfinished(CITATIONS, error)]


def _unfinished(name: str, error: Exception) -> Check:
    problem = redact(f"The check could not finish: {type(error).__name__}: {error}")
    return Check(name=name, passed=False, problems=[problem])


async def _verify(verifier: Verifier, candidate: Candidate) -> list[str]:
    own = replace(candidate, **copy.deepcopy({key: getattr(candidate, key) for key in ("data", "files", "citations")}))
    found: object = await asyncio.to_thread(verifier, own)
    if inspect.isawaitable(found):
        found = await found
    if not isinstance(found, list | tuple):
        raise TypeError(f"a verifier must return a list of problems, not {type(found).__name__}")
    return [str(problem) for problem in found]
