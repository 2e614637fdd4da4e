"""Every use of a private name of deepagents. A test fails when one of them moves."""

from collections.abc import Mapping
from typing import Any

from deepagents.middleware._parent_notifier import _ParentNotifierMiddleware
from deepagents.middleware.async_subagents import _astart_task_messages
from deepagents.middleware.rubric import RubricEvaluation

NOTIFIER_NAME = _ParentNotifierMiddleware.__name__
"""The stock wake-up, which the reconciler replaces. Its place in the stack is outside compaction."""

first_messages = _astart_task_messages
"""The messages that a task starts with: its description, after the parent's history if it is a fork."""


def rubric_state(criteria: list[str]) -> dict[str, Any]:
    """State that makes `RubricMiddleware` ask for one verdict on each of exactly these criteria."""
    return {"rubric": "\n".join(f"- {criterion}" for criterion in criteria), "_rubric_criteria": criteria}


def rubric_evaluation(update: Mapping[str, Any]) -> RubricEvaluation:
    """The evaluation in what `RubricMiddleware` returns from its hook."""
    evaluation: RubricEvaluation = update["_rubric_evaluations"][-1]
    return evaluation
