"""Every use of a private name of deepagents. A test fails when one of them moves."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast
from unicodedata import normalize

from deepagents import FilesystemMiddleware, FilesystemPermission, HarnessProfile
from deepagents.backends.protocol import BackendProtocol
from deepagents.middleware import filesystem, summarization
from deepagents.middleware._parent_notifier import _ParentNotifierMiddleware
from deepagents.middleware._utils import append_to_system_message, is_anthropic_chat_model
from deepagents.middleware.async_subagents import _ASYNC_FORK_TASK_PREAMBLE, _astart_task_messages
from deepagents.middleware.rubric import RubricEvaluation
from deepagents.middleware.subagents import _FORK_TASK_PREAMBLE
from deepagents.profiles.harness.harness_profiles import _harness_profile_for_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from wcmatch import glob

__all__ = ["append_to_system_message", "is_anthropic_chat_model"]

NOTIFIER_NAME = _ParentNotifierMiddleware.__name__
"""The stock wake-up, which the reconciler replaces. Its place in the stack is outside compaction."""

first_messages = _astart_task_messages
"""The messages that a task starts with: its description, after the parent's history if it is a fork."""

is_overflow = summarization._is_context_overflow
"""Whether a provider refused a request for its length."""

FORK_PREAMBLES = (_ASYNC_FORK_TASK_PREAMBLE, _FORK_TASK_PREAMBLE)
"""How a fork's own task begins, after the conversation that it inherits."""

supports_delete = filesystem._supports_delete  # type: ignore[attr-defined]


def rubric_state(criteria: list[str]) -> dict[str, Any]:
    """State that makes `RubricMiddleware` ask for one verdict on each of exactly these criteria."""
    return {"rubric": "\n".join(f"- {criterion}" for criterion in criteria), "_rubric_criteria": criteria}


def rubric_evaluation(update: Mapping[str, Any]) -> RubricEvaluation:
    """The evaluation in what `RubricMiddleware` returns from its hook."""
    evaluation: RubricEvaluation = update["_rubric_evaluations"][-1]
    return evaluation


def harness_profile(model: BaseChatModel) -> HarnessProfile:
    """The profile that `create_deep_agent` applies to this model."""
    return _harness_profile_for_model(model, None)


class Summariser:
    """The steps of deepagents' `SummarizationMiddleware`, to be taken one at a time."""

    def __init__(self, stock: summarization.SummarizationMiddleware) -> None:
        self._stock = stock
        self.model: BaseChatModel = stock._lc_helper._summary_chat_model

    def view(self, messages: Sequence[AnyMessage], event: Mapping[str, Any] | None) -> list[AnyMessage]:
        """The last summary, then the messages that it does not cover."""
        return self._stock._apply_event_to_messages(list(messages), cast(Any, event))

    def is_due(self, view: list[AnyMessage], tokens: int) -> bool:
        """Whether a request of this size meets the trigger."""
        return self._stock._should_summarize(view, tokens)

    def cutoff(self, view: list[AnyMessage]) -> int:
        """Where the messages to keep begin. It never parts a tool call from its result."""
        return self._stock._determine_cutoff_index(view)

    async def summarise(self, messages: list[AnyMessage]) -> str:
        """One summary call, which is left out of the run's message stream."""
        return await self._stock._acreate_summary(messages)


class FileTools(FilesystemMiddleware[Any, Any]):
    """The stock middleware names a large result's file after the call's id, which some models repeat."""

    def __init__(self, *, backend: BackendProtocol, **options: Any) -> None:
        super().__init__(backend=backend, **options)
        # Left to each model call, this copies the tool, and the copy's schema is built again.
        executes = filesystem.supports_execution(backend)
        self.tools = cast(Any, self._with_filtered_grep_description(list(self.tools), include_execution=executes))

    @property
    def name(self) -> str:
        return FilesystemMiddleware.__name__

    async def _aprocess_large_message(
        self, message: ToolMessage, resolved_backend: BackendProtocol
    ) -> tuple[ToolMessage, bool]:
        digest = hashlib.sha256(message.text.encode(errors="replace")).hexdigest()[:12]
        renamed = message.model_copy(update={"tool_call_id": f"{message.tool_call_id}-{digest}"})
        processed, moved = await super()._aprocess_large_message(renamed, resolved_backend)
        return (processed.model_copy(update={"tool_call_id": message.tool_call_id}) if moved else message), moved


class _DotPattern(str):
    """A permission pattern whose wildcards also match names that start with a dot, in any Unicode spelling."""


class _Matcher:
    @staticmethod
    def globmatch(path: str, pattern: str, *, flags: int) -> bool:
        if not isinstance(pattern, _DotPattern):
            return glob.globmatch(path, pattern, flags=flags)
        return glob.globmatch(normalize("NFC", path), normalize("NFC", str(pattern)), flags=flags | glob.DOTGLOB)


def with_dotfiles(rules: Sequence[FilesystemPermission]) -> list[FilesystemPermission]:
    """The same rules, with `/**` covering `/a/.env`. No pattern can say so at every depth, and there is no option.

    Other agents' rules in this process match as before.
    """
    vars(filesystem)["wcglob"] = _Matcher
    return [replace(rule, paths=[_DotPattern(path) for path in rule.paths]) for rule in rules]
