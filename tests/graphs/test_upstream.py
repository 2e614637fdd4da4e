"""Fails when a private name of deepagents moves, or stops doing what Towpath relies on."""

import inspect

from deepagents import FilesystemMiddleware, FilesystemPermission, RubricMiddleware
from deepagents.backends import StateBackend
from deepagents.middleware import filesystem
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.support.agents import chat
from tests.support.model import say
from towpath_graphs import _compat, create_supervisor, create_worker


async def test_the_summarisers_steps(model):
    stock = SummarizationMiddleware(chat(model), backend=StateBackend(), trigger=("tokens", 50), keep=("messages", 1))
    steps, script = _compat.Summariser(stock), model.script(say("Short."))
    call = AIMessage("", tool_calls=[{"id": "c", "name": "ls", "args": {}}])
    messages = [HumanMessage(script.marker), call, ToolMessage("", tool_call_id="c")]
    assert (steps.is_due(messages, 49), steps.is_due(messages, 50)) == (False, True)
    assert steps.cutoff(messages) == 1
    assert steps.view(messages, {"cutoff_index": 2, "summary_message": "S"}) == ["S", messages[2]]
    assert (await steps.summarise(messages)).text == "Short."
    assert _compat.is_overflow(ContextOverflowError("Too long."))
    assert not _compat.is_overflow(ValueError())


def test_the_methods_and_keys_that_are_overridden_or_passed():
    assert list(inspect.signature(FilesystemMiddleware._aprocess_large_message).parameters) == list(
        inspect.signature(_compat.FileTools._aprocess_large_message).parameters
    )
    assert len(inspect.signature(_compat.first_messages).parameters) == 3
    assert {*_compat.rubric_state([]), "_rubric_evaluations"} <= RubricMiddleware.state_schema.__annotations__.keys()


def test_dotfiles_are_matched_by_our_rules_alone():
    stock = [FilesystemPermission(operations=["read"], paths=["/**"], mode="deny")]
    ours = _compat.with_dotfiles(stock)
    assert filesystem._check_fs_permission(ours, "read", "/.a/b/.c/.env") == "deny"
    assert filesystem._check_fs_permission(stock, "read", "/a/.env") == "allow"


def test_node_names_are_stored_format_and_no_option_or_model_changes_them(model):
    """A stock middleware that was no longer replaced by name would add a node, or be refused as a duplicate."""
    worker = {"__start__", "model", "tools", "PatchToolCallsMiddleware.before_agent"}
    hooks = {"AsyncSubAgentMiddleware.before_agent", "AsyncSubAgentMiddleware.before_model"}
    supervisor = worker | hooks | {"Delivery.after_agent", "Gate.after_agent", "map", "batch"}
    off = {"plan": False, "memory": False, "skills": False, "lean": True}
    on = {"plan": True, "memory": ["/AGENTS.md"], "skills": ["/skills/"], "context_editing": True}
    for chosen, options in ((None, {}), (chat(model), off), (chat(model, 8192), on)):
        assert set(create_worker(chosen, **options).nodes) == worker
        assert set(create_supervisor(chosen, **options).nodes) == supervisor
