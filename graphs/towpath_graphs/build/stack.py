"""Turns an agent's options into its backend, tools and middleware."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from deepagents import SubAgentMiddleware
from deepagents.middleware.filesystem import supports_execution
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import AgentMiddleware, ClearToolUsesEdit, TodoListMiddleware
from langchain.agents.middleware.context_editing import ContextEdit
from langchain_core.language_models import BaseChatModel

from towpath.settings import WebSettings
from towpath_graphs import prompts
from towpath_graphs._compat import Summariser, harness_profile, supports_delete
from towpath_graphs.build.disable import Disabled
from towpath_graphs.build.final_request import FinalRequest
from towpath_graphs.compaction.compactor import Compactor
from towpath_graphs.compaction.middleware import CompactionMiddleware, RequestHook, compact_conversation
from towpath_graphs.files.first_reads import FirstReads
from towpath_graphs.files.line_numbers import LineNumbers
from towpath_graphs.files.mounts import mount
from towpath_graphs.files.permissions import rules_of
from towpath_graphs.memory.prompt import MemoryPrompt
from towpath_graphs.model.notices import Notifier
from towpath_graphs.model.resolve import resolve_model, window_of
from towpath_graphs.model.system_sections import SectionReader, SystemSections
from towpath_graphs.options import Options
from towpath_graphs.runtime.resources import RunResources
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.tasks.table_notices import table_notices
from towpath_graphs.tasks.worker_tools import worker_tools_section
from towpath_graphs.tools import lean, search
from towpath_graphs.tools.ask_user import ASK_USER, AskUser
from towpath_graphs.tools.descriptions import with_short_tools
from towpath_graphs.tools.fetch_url import FETCH_URL, FetchUrl
from towpath_graphs.tools.file_tools import JobFileTools
from towpath_graphs.tools.filter import ToolFilter
from towpath_graphs.tools.mcp import McpTools
from towpath_graphs.tools.todos import Todos
from towpath_graphs.workspace.backend import WorkspaceBackend
from towpath_graphs.workspace.instructions import execute_description
from towpath_graphs.workspace.middleware import Workspaces

Middleware = AgentMiddleware[Any, Any]

READING = frozenset({"ls", "read_file", "glob", "grep", "write_todos", compact_conversation.name})
STOCK_RESULT_TOKENS, STOCK_MESSAGE_TOKENS = 20_000, 50_000
SUMMARY_NAME = SummarizationMiddleware.serialized_name


class AgentStack:
    """`middleware` goes before the agent's own; `user_middleware` is the user's, less any summarisation middleware."""

    def __init__(
        self,
        model: BaseChatModel,
        options: Options,
        tools: Sequence[Any] | None,
        middleware: Sequence[Middleware],
        *,
        supervises: bool,
        delegates: bool,
        sandboxes: Sandboxes | None = None,
    ) -> None:
        self.model, self.options = model, options
        self.lean = options.is_lean(window_of(model))
        memory_prompt = MemoryPrompt(options.memory, options.skills, invite=supervises and not self.lean)
        self.backend = mount(options.backend, memory_prompt.routes)
        if sandboxes:
            self.backend = WorkspaceBackend(self.backend, memory_prompt.routes)
        self._descriptions = prompts.FILE_TOOLS | ({"execute": execute_description(sandboxes)} if sandboxes else {})
        self.permissions = rules_of(options.permissions)
        self.user_middleware = [each for each in middleware if each.name != SUMMARY_NAME]
        self._mcp = McpTools(Path(options.mcp), read_only=options.read_only) if options.mcp else None
        self.callbacks: list[RunResources[Any]] = [self._mcp.sessions] if self._mcp else []
        self.tools = [*(tools or ()), *(self._mcp.listed if self._mcp else ())]
        own = [*self.tools, *(tool for each in self.user_middleware for tool in getattr(each, "tools", ()))]
        self.has_own_tools = len(own) > len(self._mcp.listed if self._mcp else ())
        self._searches = all(_name(tool) != search.NAME for tool in own)  # A user's tool of that name stays.
        self._passed = {_name(tool) for tool in (self.tools if options.read_only else own)}
        self._passed |= {name for name, asked in (("task", delegates), ("write_todos", options.plan)) if asked}

        self.middleware: list[Middleware] = [
            self.file_tools(model),
            FinalRequest(),
            LineNumbers(),
            *self._todos(supervises),
        ]
        hook_owners: list[AskUser | FetchUrl | McpTools | ToolFilter | lean.Lean] = (
            [self._mcp] if self._mcp and not self._mcp.complete else []
        )
        hook_owners += [ToolFilter(self._allows)] if self.lean or options.read_only else []
        hook_owners += [lean.Lean()] if self.lean else []
        if supervises and ASK_USER not in self._passed:  # a tool of the user's keeps its name
            self._passed.add(ASK_USER)
            hook_owners.append(AskUser())
        changing: list[SectionReader] = [partial(memory_prompt.sections, self.backend)]
        self.web = WebSettings()
        if all(_name(tool) != FETCH_URL for tool in own):
            self._passed.add(FETCH_URL)
            hook_owners.append(fetch_url := FetchUrl(self.web, self.permissions, _result_tokens(model)))
            changing.append(fetch_url.section)
        if not self._allows("task"):
            self.middleware.append(Disabled(SubAgentMiddleware.__name__))
        compactor = self._compactor(model, next((each for each in middleware if each.name == SUMMARY_NAME), None))
        sections = SystemSections(changing, [worker_tools_section] if supervises else [])
        request_hooks: list[RequestHook] = [
            *(each.prepare_request for each in hook_owners),
            with_short_tools,
            sections.prepare_request,
        ]
        notifiers: list[Notifier] = [sections.notices, *([partial(table_notices, compactor)] if supervises else [])]
        self.compaction = CompactionMiddleware(
            compactor, window_of(model), request_hooks, notifiers, self._edits(model)
        )
        self.middleware += [self.compaction, *hook_owners]
        if sandboxes:
            self.middleware.append(workspaces := Workspaces(sandboxes))
            self.callbacks.append(workspaces.open)
        if not supervises:
            self.middleware.append(FirstReads(self.permissions or (), options.compact_at, _result_tokens(model)))

    def file_tools(self, model: BaseChatModel) -> JobFileTools:
        """The file tools, with what counts as a large result fitted to the model's window."""
        return JobFileTools(
            images=(model.profile or {}).get("image_inputs") is not False,
            search=self._searches,
            own_backend=self.options.backend is not None,
            backend=self.backend,
            custom_tool_descriptions={**self._descriptions, **harness_profile(model).tool_description_overrides},
            result_tokens=_result_tokens(model),
            human_message_token_limit_before_evict=min(STOCK_MESSAGE_TOKENS, window_of(model) // 2),
            tools=["ls", "read_file", "glob", "grep"] if self.options.read_only else None,
        )

    def compaction_for(self, model: BaseChatModel) -> CompactionMiddleware:
        """For an inline subagent with a context of its own."""
        compactor, sections = self._compactor(model, None), SystemSections()
        request_hooks: list[RequestHook] = [with_short_tools, sections.prepare_request]
        return CompactionMiddleware(compactor, window_of(model), request_hooks, [sections.notices], self._edits(model))

    def offered(self, names: Sequence[str]) -> list[str]:
        """Those of the graph's tools that its model is shown in every job."""
        hidden = set(harness_profile(self.model).excluded_tools)
        hidden |= set() if supports_execution(self.backend) else {"execute"}
        hidden |= set() if supports_delete(self.backend) else {"delete"}
        hidden |= {ASK_USER} if any(isinstance(each, AskUser) for each in self.middleware) else set()
        return sorted(name for name in names if name not in hidden and self._allows(name))

    def _allows(self, name: str) -> bool:
        if name in self._passed or (self._mcp and self._mcp.has(name)):
            return True
        reads = name in READING or (name == search.NAME and self._searches)
        return (not self.options.read_only or reads) and (not self.lean or name in lean.KEPT)

    def _todos(self, supervises: bool) -> list[Todos]:
        if any(isinstance(each, TodoListMiddleware) for each in self.user_middleware):
            return [Todos(with_tool=False)]
        return [Todos(with_tool=True)] if (supervises if self.options.plan is None else self.options.plan) else []

    def _compactor(self, model: BaseChatModel, stock: Middleware | None) -> Compactor:
        if stock is None:
            window = window_of(model)
            stock = SummarizationMiddleware(
                resolve_model(self.options.summary_model) if self.options.summary_model else model,
                backend=self.backend,
                trigger=("tokens", max(1, int(window * self.options.compact_at))),
                keep=("tokens", max(1, int(window * self.options.compact_keep))),
                summary_prompt=prompts.SUMMARY.format(words=min(window // 25, 1500)),
                trim_tokens_to_summarize=None,
            )
        if not isinstance(stock, SummarizationMiddleware):
            raise ValueError(
                "LangChain's SummarizationMiddleware saves no history. Pass deepagents' class of that name, "
                "or use summary_model, compact_at and compact_keep."
            )
        return Compactor(Summariser(stock), self.backend)

    def _edits(self, model: BaseChatModel) -> Sequence[ContextEdit]:
        if isinstance(edits := self.options.context_editing, bool):
            return [ClearToolUsesEdit(trigger=window_of(model) // 2, placeholder=prompts.CLEARED)] if edits else []
        return edits


def _result_tokens(model: BaseChatModel) -> int:
    return min(STOCK_RESULT_TOKENS, window_of(model) // 4)


def _name(tool: Any) -> str:
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", ""))
