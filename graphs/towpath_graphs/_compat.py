"""Every use of another library's private names.

A name that is read fails loudly when it moves. One that is overridden or replaced would just stop having an effect, so
those are checked at start. `pyproject.toml` holds these libraries to the tested versions.
"""

import hashlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, wraps
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, cast
from unicodedata import normalize

from deepagents import FilesystemMiddleware, FilesystemPermission, HarnessProfile, RubricMiddleware
from deepagents.backends import StateBackend
from deepagents.backends.protocol import BackendProtocol, GrepMatch
from deepagents.backends.utils import validate_path
from deepagents.graph import _apply_custom_middleware
from deepagents.middleware import _prompt_caching, _skill_tools, _utils, filesystem, summarization
from deepagents.middleware._parent_notifier import _ParentNotifierMiddleware
from deepagents.middleware._utils import append_to_system_message, is_anthropic_chat_model
from deepagents.middleware.async_subagents import _ASYNC_FORK_TASK_PREAMBLE, _astart_task_messages
from deepagents.middleware.rubric import RubricEvaluation
from deepagents.middleware.subagents import _FORK_TASK_PREAMBLE
from deepagents.profiles.harness.harness_profiles import _harness_profile_for_model
from langchain.agents.middleware import ToolCallRequest
from langchain.agents.middleware.summarization import _summary_config
from langchain_core._api import LangChainBetaWarning
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.base import LangSmithParams
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import BaseTool
from langgraph.types import Command
from wcmatch import glob

from towpath_common.library_check import IncompatibleLibrary, require

if TYPE_CHECKING:  # slow to import, and of no use to other providers
    from langchain_openai.chat_models.base import BaseChatOpenAI as _OpenAIBase
else:
    _OpenAIBase = object

__all__ = ["LangChainBetaWarning", "append_to_system_message", "is_anthropic_chat_model"]

Json = dict[str, Any]


# deepagents

require(FilesystemMiddleware, "_aprocess_large_message", "_with_filtered_grep_description", "_create_tools")
require(filesystem, "wcglob", "_check_fs_permission")
if not {"_rubric_criteria", "_rubric_evaluations"} <= RubricMiddleware.state_schema.__annotations__.keys():
    raise IncompatibleLibrary("RubricMiddleware keeps its criteria and evaluations under other keys")

NOTIFIER_NAME = _ParentNotifierMiddleware.__name__
"""The stock wake-up, which the reconciler replaces. Its place in the stack is outside compaction."""

first_messages = _astart_task_messages
"""The messages that a task starts with: its description, after the parent's history if it is a fork."""

is_overflow = summarization._is_context_overflow
"""Whether a provider refused a request for its length."""

FORK_PREAMBLES = (_ASYNC_FORK_TASK_PREAMBLE, _FORK_TASK_PREAMBLE)
"""How a fork's own task begins, after the conversation that it inherits."""

supports_delete = filesystem._supports_delete  # type: ignore[attr-defined]

without_bound_reasoning = summarization._drop_bound_reasoning
"""A message without the reasoning that its provider binds to the prefix; the same object if it has none."""

_stock_file_type = filesystem._get_read_file_type
_text_path: ContextVar[str | None] = ContextVar("text_path", default=None)


def show_as_text(path: str) -> None:
    """Have the `read_file` call under way show this file as text. It goes by the extension, and there is no option."""
    _text_path.set(path)
    vars(filesystem)["_get_read_file_type"] = _file_type


def _file_type(path: str, *, video_enabled: bool) -> str:
    return "text" if path == _text_path.get() else _stock_file_type(path, video_enabled=video_enabled)


def may_read(rules: Sequence[FilesystemPermission], path: str) -> bool:
    """Whether the rules let an agent read this file without asking."""
    return filesystem._check_fs_permission(list(rules), "read", path) == "allow"


def _fully_imported(name: str) -> ModuleType | None:
    module = sys.modules.get(name)
    return None if getattr(getattr(module, "__spec__", None), "_initializing", False) else module


# These look for a provider's classes in `sys.modules`, where another thread may still be importing its package.
for _module in (_prompt_caching, _skill_tools, _utils):
    vars(_module)["sys"] = SimpleNamespace(modules=SimpleNamespace(get=_fully_imported))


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

    async def summarise(self, messages: list[AnyMessage]) -> AIMessage:
        """One summary call, left out of the run's message stream. The stock method hides how the reply ended."""
        helper = self._stock._lc_helper
        if helper.summarizer is not None:
            return AIMessage(await helper._acreate_summary(messages))
        prompt = helper._format_summary_prompt(helper._trim_messages_for_summary(messages) or messages)
        return await helper._summary_model.ainvoke(prompt, config=_summary_config())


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

    def adapt(self, stock: list[BaseTool]) -> list[BaseTool]:
        """The tools to offer in place of the stock ones. It is called again on a copy that is given other rules."""
        return stock

    def may_read(self, path: str) -> bool:
        return may_read(self._permissions, path)

    def read_refusal(self, path: str) -> str | None:
        """What the stock tools answer if the rules deny this path."""
        return filesystem._permission_error(self._permissions, "read", self.backend, path)

    def without_denied(self, matches: list[GrepMatch]) -> list[GrepMatch]:
        rules = self._permissions
        return filesystem._filter_grep_matches_by_permission(rules, matches, operation="read", backend=self.backend)

    def _create_tools(self) -> list[BaseTool]:
        return self.adapt(super()._create_tools())

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        """Older prompts and conversations read the text of `a.pdf` at `a.pdf.txt`, so that name works too."""
        call, result = request.tool_call, await super().awrap_tool_call(request, handler)
        path = str(call["args"].get("file_path")) if call["name"] == "read_file" else ""
        if not (path.lower().endswith(".pdf.txt") and getattr(result, "text", "").endswith("' not found")):
            return result
        if not may_read(self._permissions, pdf := validate_path(path)[: -len(".txt")]):
            return result
        again = request.override(tool_call={**call, "args": {**call["args"], "file_path": pdf}})
        return await super().awrap_tool_call(again, handler)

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
    check_permissions()
    return [replace(rule, paths=[_DotPattern(path) for path in rule.paths]) for rule in rules]


@cache
def check_permissions() -> None:
    """Refuse to build an agent with permissions unless deepagents applies a deny rule as Towpath promises."""
    rules = [FilesystemPermission(["read"], [_DotPattern("/caf\u00e9/**")], "deny")]
    if may_read(rules, "/caf\u00e9/a/.env") or may_read(rules, "/cafe\u0301/a"):
        raise IncompatibleLibrary("deepagents would not apply a deny rule to dotfiles and to every Unicode spelling")
    stock = FilesystemMiddleware[Any, Any](backend=StateBackend(), permissions=rules)
    [merged] = _apply_custom_middleware([stock], [FileTools(backend=StateBackend())])
    if not isinstance(merged, FileTools) or merged._permissions != rules:
        raise IncompatibleLibrary("deepagents would not give an agent's permissions to Towpath's file tools")


# LangChain's chat models

require(BaseChatModel, "_agenerate_with_cache", "_generate_with_cache", "_convert_input", "_get_ls_params")
stock_agenerate, stock_generate = BaseChatModel._agenerate_with_cache, BaseChatModel._generate_with_cache
stock_astream = BaseChatModel.astream


def wrap_chat_models(agenerate: Callable[..., Any], generate: Callable[..., Any], astream: Callable[..., Any]) -> None:
    """Replace the three methods through which every chat model makes its requests."""
    for stock, wrapper in ((stock_agenerate, agenerate), (stock_generate, generate), (stock_astream, astream)):
        setattr(BaseChatModel, stock.__name__, wraps(stock)(wrapper))


def input_messages(model: BaseChatModel, given: LanguageModelInput) -> list[BaseMessage]:
    """A model's input as messages."""
    return model._convert_input(given).to_messages()


def describe_call(model: BaseChatModel, arguments: Mapping[str, Any]) -> LangSmithParams:
    """The provider and the model that a call with these arguments goes to."""
    return model._get_ls_params(**arguments)


def with_anthropic_clients(model: BaseChatModel, change: Callable[[Any], Any]) -> BaseChatModel:
    """A copy of a `ChatAnthropic` whose SDK clients have been changed."""
    clients = {name: change(getattr(model, name)) for name in ("_client", "_async_client")}
    vars(copy := model.model_copy()).update(clients)
    return copy


class OpenAIHooks(_OpenAIBase):
    """A mixin for `BaseChatOpenAI`, which has no public way to change a request or to see a raw reply."""

    def on_request(self, payload: Json, messages: list[BaseMessage]) -> None:
        """Change the body of a request, which was made from these messages."""

    def on_reply(self, reply: BaseMessage, raw: Json) -> None:
        """Change a reply, or a chunk of one, which was parsed from this JSON."""

    def on_stream(self, chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]:
        """Change the chunks of one streamed reply."""
        return chunks

    def _get_request_payload(self, input_: LanguageModelInput, **kwargs: Any) -> Json:
        payload = super()._get_request_payload(input_, **kwargs)
        self.on_request(payload, input_messages(self, input_))
        return payload

    def _create_chat_result(self, response: Any, generation_info: Json | None = None) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        body = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, body["choices"], strict=False):
            self.on_reply(generation.message, choice["message"])
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: Json, *args: Any, **kwargs: Any) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)
        if generation and (choices := chunk.get("choices") or chunk.get("chunk", {}).get("choices")):
            self.on_reply(generation.message, choices[0]["delta"])
        return generation

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        async for chunk in self.on_stream(super()._astream(*args, **kwargs)):
            yield chunk


def check_openai_hooks(base: type) -> None:
    """Raise `IncompatibleLibrary` unless this class has every method that `OpenAIHooks` overrides."""
    require(base, *(name for name in vars(OpenAIHooks) if name.startswith("_") and not name.startswith("__")))
