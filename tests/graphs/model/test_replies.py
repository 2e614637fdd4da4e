"""Replies that are mended or asked for again, in every kind of agent."""

import sys
from dataclasses import replace
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from tests.support.agents import Run, chat
from tests.support.model import say, use
from towpath_graphs import create_supervisor, create_worker
from towpath_graphs.model.resolve import resolve_model
from towpath_graphs.model.tool_arguments import mend_arguments
from towpath_graphs.model.written_calls import is_written_call

CALL = '{"name": "ls", "arguments": {"path": "/"}}'


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"Let me look. {CALL}",
        f"I will list them.\n```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>\nThen I will answer.",
        f"[TOOL_CALLS] [{CALL}]",
        '{"arguments": {"path": "/"}, "name": "ls"}',
        '{"type": "function", "function": {"name": "ls", "arguments": "{}"}}',
        "<function=ls>\n<parameter=path>/</parameter>\n</function>",
        '<function_calls>\n<invoke name="ls">\n</invoke>\n</function_calls>',
        'ls(path="/")',
    ],
)
def test_a_call_in_text_is_recognised(text):
    assert is_written_call(text, {"ls"})
    assert not is_written_call(text, {"grep"})


@pytest.mark.parametrize(
    "text",
    [
        f"The request is `{CALL}`",
        f"log.txt:3 holds {CALL}, which the server refused.",
        f"{'The protocol is simple. ' * 10}For example:\n```json\n{CALL}\n```",
        '{"name": "ls", "size": 3}',
        "ls(1) lists a folder.",
    ],
)
def test_an_answer_may_show_a_call(text):
    assert not is_written_call(text, {"ls"})


ITEM = {"type": "object", "properties": {"line": {"type": "integer"}, "state": {"type": "string", "enum": ["to_do"]}}}
PROPERTIES = {
    "text": {"type": "string"},
    "files": {"type": "array", "items": {"type": "string"}},
    "items": {"type": "array", "items": ITEM},
    "glob": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "all": {"type": "boolean"},
    "data": {},
}


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        ({"files": None, "text": None, "all": ""}, {}),
        ({"files": '["a.md", "b.md"]'}, {"files": ["a.md", "b.md"]}),
        ({"files": "a.md"}, {"files": ["a.md"]}),
        ({"files": "null"}, {"files": []}),
        ({"items": '{"line": "3", "state": "To do"}'}, {"items": [{"line": 3, "state": "to_do"}]}),
        ({"text": 14, "all": "True"}, {"text": "14", "all": True}),
        ({"text": "null", "glob": None, "data": "[1]", "other": None}, None),
        ({"files": '["a.md", ', "all": "maybe"}, None),
    ],
)
def test_arguments_are_mended_only_where_their_meaning_is_plain(given, mended):
    schema = {"type": "object", "properties": PROPERTIES}
    assert mend_arguments(given, schema) == (given if mended is None else mended)


async def test_advice_is_stored_and_sent_again(model):
    cut = replace(say("Four"), ending="length")
    script = model.script(say(CALL), cut, use("ls", path="/"), say("<think>Hm."), say("<THINK>Hm.</THINK>Fourteen."))
    run = await Run(create_worker(chat(model))).start(script.marker)
    assert run.state["messages"][-1].text == "Fourteen."
    assert [each.additional_kwargs.get("lc_source") for each in run.state["messages"]].count("advice") == 3
    assert script.calls[-1].text.startswith(script.calls[2].text)


async def test_a_submission_may_be_untidy(model):
    write = use("write_file", file_path="/outputs/a.md", content="A")
    submit = use("submit_result", text="Hm.</think>Done.", files='["/outputs/a.md"]', citations=None)
    run = await Run(create_supervisor(chat(model))).start(model.script(write, submit).marker, task=None)
    assert (run.state["job_result"]["text"], run.state["job_result"]["files"]) == ("Done.", ["outputs/a.md"])


@pytest.mark.parametrize("kind", ["general-purpose", "own", "fork"])
async def test_an_inline_subagent_gives_only_an_answer(model, kind):
    inline = [
        {"name": "own", "description": ".", "system_prompt": "Help."},
        {"name": "fork", "description": ".", "mode": "fork"},
    ]

    def delegate(call):
        return use("task", subagent_type=kind, description=script.marker)

    bad = [replace(say("Four"), ending="error"), say("")]
    script = model.script(delegate, *bad, say("<think>Hm.</think>Fourteen."), say("Done."))
    await Run(create_supervisor(chat(model), subagents=inline)).start(script.marker, task=None)
    assert script.calls[-1].tool_results == ["Fourteen."]


async def test_a_tool_whose_name_is_too_long_keeps_that_name_for_approvals(model):
    def tool() -> str:
        """Does nothing."""
        return "Ran."

    tool.__name__ = "long_" * 14
    script = model.script(lambda call: use(next(name for name in call.tools if name.startswith("long"))))
    run = await Run(create_worker(chat(model), [tool], interrupt_on={tool.__name__: True})).start(script.marker)
    assert max(map(len, script.calls[0].tools)) == 64
    assert run.state["__interrupt__"][0].value["action_requests"][0]["name"] == tool.__name__


@pytest.mark.parametrize(
    ("name", "options", "env", "responses"),
    [
        ("gpt-4o", {}, None, True),
        ("gpt-4o", {"use_responses_api": False}, None, False),
        ("gpt-4o", {"seed": 1}, None, False),
        ("gpt-5.5", {}, "http://127.0.0.1:1/v1", True),
        ("llama3", {}, "http://127.0.0.1:1/v1", False),
        ("gpt-5.5", {"base_url": "http://127.0.0.1:1/v1"}, None, False),
        ("gpt-5.6", {"base_url": "http://127.0.0.1:1/v1"}, None, True),
    ],
)
def test_which_of_openais_apis_an_instance_is_put_on(monkeypatch, name, options, env, responses):
    monkeypatch.delenv("OPENAI_API_BASE", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", env) if env else monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    given = ChatOpenAI(model=name, api_key="none", **options)
    assert ("input" in resolve_model(given)._get_request_payload("Hello")) == responses
    assert type(given) is ChatOpenAI


async def test_a_subclass_of_openais_client_stays_what_it_is(model):
    azure = AzureChatOpenAI(azure_endpoint=model.url, api_key="none", api_version="1", azure_deployment="ours")
    resolved = resolve_model(resolve_model(azure))
    assert isinstance(resolved, AzureChatOpenAI)
    assert (await resolved.ainvoke(model.script(say("Yes.")).marker)).text == "Yes."


@pytest.mark.parametrize("name", ["chat_models", "middleware.prompt_caching"])
async def test_an_agent_runs_while_another_thread_imports_another_provider(model, monkeypatch, name):
    graph = create_worker(chat(model))
    half_made = ModuleType(f"langchain_anthropic.{name}")
    half_made.__spec__ = ModuleSpec(half_made.__name__, None)
    half_made.__spec__._initializing = True
    monkeypatch.setitem(sys.modules, half_made.__name__, half_made)
    run = await Run(graph).start(model.script(say("Yes.")).marker)
    assert run.state["messages"][-1].text == "Yes."
