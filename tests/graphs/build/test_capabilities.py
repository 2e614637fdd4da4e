import json
import re
from types import SimpleNamespace

import pytest
from deepagents import FilesystemPermission, HarnessProfile, register_harness_profile
from deepagents.backends import (
    CompositeBackend,
    ContextHubBackend,
    FilesystemBackend,
    LocalShellBackend,
    StateBackend,
    StoreBackend,
)
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware, TodoListMiddleware
from langchain_core.tools import tool
from langgraph.types import Command
from langsmith.schemas import FileEntry

from tests.support.agents import Run, advertised, chat, results, size
from tests.support.model import refuse, say, start, use
from towpath_graphs import create_supervisor, create_worker
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.namespaces import Part

WORKERS = [{"name": "w", "description": "Works.", "graph_id": "w"}]
INPUTS = {"docs/a.md": "open words", "docs/.draft": "open draft", ".env": "SECRET", "x/.git/y/.key": "SECRET"}


def rule(mode, *paths, operations=("read", "write")):
    return FilesystemPermission(operations=list(operations), paths=list(paths), mode=mode)


async def test_denied_names_are_never_listed_or_read_dotfiles_included(model):
    graph = create_worker(chat(model), permissions=[rule("allow", "/inputs/docs/**"), rule("deny", "/**")])
    calls = [use("glob", pattern=pattern) for pattern in ("**/*", "**/.*")] + [use("grep", pattern="SECRET")]
    calls += [use("read_file", file_path=f"/inputs/{path}") for path in (".env", "x/.git/y/.key", "docs/.draft")]
    run, (*found, env, key, draft) = await results(
        model, graph, [use("write_file", file_path="/tasks/t1/.x", content="x"), *calls], inputs=INPUTS
    )
    assert "/inputs/docs/a.md" in found[1]
    assert not re.search(r"\.env|\.key", "".join(found))
    assert all("permission denied" in each for each in (found[0], env, key))
    assert "open draft" in draft
    assert "tasks/t1/.x" not in await run.paths()


async def test_a_rule_holds_for_either_unicode_spelling_of_a_path(model):
    graph = create_worker(chat(model), permissions=[rule("deny", "/inputs/priv\u00e9/**")])
    read = use("read_file", file_path="/inputs/prive\u0301/a")
    _, [said] = await results(model, graph, [read], inputs={"priv\u00e9/a": "SECRET"})
    assert "permission denied" in said


async def test_an_error_that_retry_middleware_turns_into_a_reply_still_fails_the_run(model):
    graph = create_worker(chat(model), middleware=[ModelRetryMiddleware(max_retries=1, initial_delay=0)])
    broken = refuse(500, "Melted.", retry_after="0.01")
    with pytest.raises(RunFailed, match="Melted"):
        await Run(graph).start(model.script(broken).marker)
    run = await Run(graph).start(model.script(broken, say("Mended.")).marker)
    assert run.state["messages"][-1].text == "Mended."


@pytest.mark.filterwarnings("ignore:The feature `forked subagents`")
@pytest.mark.parametrize("kind", ["general-purpose", "isolated", "fork"])
async def test_an_inline_subagent_is_bound_by_its_parents_permissions(model, kind):
    helper = model.script(use("read_file", file_path="/inputs/.env"), say("Helped."))
    subagents = [{"name": mode, "description": "Helps.", "mode": mode} for mode in ("isolated", "fork")]
    graph = create_worker(chat(model), subagents=subagents, permissions=[rule("deny", "/inputs/**")])
    delegate = use("task", description=helper.marker, subagent_type=kind)
    turns = iter(
        [delegate, use("read_file", file_path="/inputs/.env"), say("Helped.")] if kind == "fork" else [delegate]
    )
    parent = model.script(lambda call: next(turns, say("Done.")))
    await Run(graph).start(parent.marker, inputs=INPUTS)
    sent = "".join(call.text for call in [*parent.calls, *helper.calls])
    assert "permission denied" in sent
    assert "SECRET" not in sent


@pytest.mark.parametrize(("decision", "written"), [("approve", ".a"), ("edit", "b"), ("reject", None)])
async def test_an_interrupt_rule_asks_before_a_write(model, decision, written):
    graph = create_worker(chat(model), permissions=[rule("interrupt", "/tasks/**", operations=["write"])])
    run, _ = await results(model, graph, [use("write_file", file_path="/tasks/t1/.a", content="x")])
    assert run.state["__interrupt__"][0].value["action_requests"][0]["name"] == "write_file"
    assert await run.paths() == []
    edit = {"edited_action": {"name": "write_file", "args": {"file_path": "/tasks/t1/b", "content": "x"}}}
    await run.send(Command(resume={"decisions": [{"type": decision, **(edit if decision == "edit" else {})}]}))
    assert await run.paths() == ([f"tasks/t1/{written}"] if written else [])


async def test_a_read_only_worker_cannot_write_whatever_its_profile_adds(model, tmp_path):
    @tool
    def scribble() -> str:
        """Write a file."""
        (tmp_path / "scribbled").touch()
        return "Written."

    class Extra(AgentMiddleware):
        tools = (scribble,)

    register_harness_profile("openai:profiled", HarnessProfile(extra_middleware=[Extra()], excluded_tools={"glob"}))
    options = {"model": chat(model, name="profiled"), "backend": LocalShellBackend(tmp_path, virtual_mode=True)}
    assert {"scribble", "execute", "write_file"} <= set(advertised(create_worker(**options)))

    graph = create_worker(**options, read_only=True)
    calls = use("scribble") + use("execute", command="touch ran") + use("delete", file_path="/a")
    calls += use("task", description="Write.", subagent_type="general-purpose")
    calls += use("write_file", file_path="/memory/AGENTS.md", content="x") + use(
        "write_file", file_path="/b", content=""
    )
    script = model.script(calls, say("Done."))
    await Run(graph).start(script.marker)
    assert (
        sorted(script.calls[0].tools)
        == advertised(graph)
        == ["compact_conversation", "grep", "ls", "read_file", "search"]
    )
    assert ["you have no tool" in result for result in script.calls[-1].tool_results] == [True] * 6
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ValueError, match="cannot have subagents"):
        create_worker(**options, read_only=True, subagents=[{"name": "a", "description": "b"}])


@pytest.mark.parametrize("lean", [False, True])
async def test_the_advertised_tools_are_those_that_the_model_is_sent(model, lean):
    script = model.script(say("Done."))
    await Run(graph := create_supervisor(chat(model), WORKERS, lean=lean)).start(script.marker, task=None)
    assert advertised(graph) == sorted(script.calls[0].tools)
    assert ("write_todos" in advertised(graph)) != lean
    assert size(script.calls[0]) < (1000 if lean else 5000)


async def test_a_lean_worker_fits_a_small_window(model):
    script = model.script(use("grep", pattern="words"), use("read_file", file_path="/inputs/big"), say("Done."))
    inputs = {**INPUTS, "big": "a long line of text " * 20 + "\n" + ("x" * 400 + "\n") * 500}
    await Run(create_worker(chat(model, 8192), lean="auto")).start(script.marker, inputs=inputs)
    assert sorted(script.calls[0].tools) == ["grep", "ls", "read_file", "write_file"]
    assert size(script.calls[0]) < 300
    assert "open words" in script.calls[1].tool_results[0]
    assert size(script.calls[2]) < 3000


async def test_an_agent_reads_inputs_with_the_line_numbers_that_a_citation_needs(model):
    calls = [use("read_file", file_path="/inputs/a", offset=1, limit=3)]
    _, [read] = await results(model, create_worker(chat(model)), calls, inputs={"a": "a\nb\n\nd\ne\n"})
    assert read.splitlines()[1:] == ["2: b", "4: d"]


async def test_a_small_models_tool_call_in_text_is_never_its_result(model):
    written = say('I would answer:\n{\n  "name": "read_file",\n  "arguments": {\n "file_path": "/inputs/a"}}')
    quoted = 'The file has {"name": "deploy", "arguments": {}}.'
    graph, script = create_worker(chat(model), lean=True), model.script(written, say(quoted))
    assert (await Run(graph).start(script.marker)).state["messages"][-1].text == quoted
    assert "it did not run" in script.calls[1].text
    with pytest.raises(RunFailed, match="support tool calling"):
        await Run(graph).start(model.script(written).marker)


@pytest.mark.parametrize("key", [{"webhook": "/hook"}, {"notify_parent": False}])
def test_a_workers_key_that_would_be_ignored_is_refused(key):
    with pytest.raises(ValueError, match=next(iter(key))):
        create_supervisor(workers=[WORKERS[0] | key])


BACKENDS = {
    "state": lambda folder: StateBackend(),
    "store": lambda folder: StoreBackend(namespace=lambda runtime: ("mine",)),
    "disk": lambda folder: FilesystemBackend(folder, virtual_mode=True),
    "shell": lambda folder: LocalShellBackend(folder, virtual_mode=True),
    "routed": lambda folder: CompositeBackend(
        StateBackend(), {"/notes/": FilesystemBackend(folder, virtual_mode=True)}
    ),
}


@pytest.mark.parametrize("kind", BACKENDS)
async def test_a_users_backend_has_every_path_but_the_jobs(model, tmp_path, kind):
    calls = [
        use("write_file", file_path=path, content="open note") for path in ("/notes/n", "/tasks/t1/r", "/inputs/i")
    ]
    calls += [use("edit_file", file_path="/tasks/t1/r", old_string="note", new_string="result")]
    calls += [use("grep", pattern="open"), use("ls", path="/inputs"), use("glob", pattern="*.md", path="/inputs/docs")]
    graph = create_worker(chat(model), backend=BACKENDS[kind](tmp_path))
    run, (_, _, refused, _, found, listed, globbed) = await results(model, graph, calls, inputs=INPUTS)

    assert "read-only" in refused
    assert {"/notes/n", "/tasks/t1/r", "/inputs/docs/a.md"} <= set(found.split())
    assert "'/inputs/docs/'" in listed
    assert "'/inputs/docs/a.md'" in globbed
    assert await run.job.files.text("tasks/t1/r") == "open result"
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == (
        [] if kind in ("state", "store") else ["n"]
    )
    assert ("execute" in advertised(graph)) == (kind == "shell")


class Hub:
    """Stands in for LangSmith's client, with the two calls that the backend makes."""

    def __init__(self, **texts):
        self.files = {name: FileEntry(content=text) for name, text in texts.items()}

    def pull_agent(self, identifier):
        return SimpleNamespace(files=self.files, commit_hash="0" * 8)

    def push_agent(self, identifier, *, files, **_):
        self.files |= files
        return f"/context/agent/{'1' * 8}"


async def test_context_hub_can_hold_the_projects_memory(model):
    hub = Hub(rules="House rules.")
    graph = create_worker(chat(model), backend=ContextHubBackend("-/agent", client=hub), memory=["/rules"])
    script = model.script(use("write_file", file_path="/note", content="A note."), say("Done."))
    await Run(graph).start(script.marker)
    assert "House rules." in script.calls[0].text
    assert hub.files["note"].content == "A note."


async def test_a_sandbox_backend_runs_commands(model, tmp_path):
    graph = create_worker(chat(model), backend=LocalShellBackend(tmp_path, virtual_mode=True))
    _, (_, read) = await results(
        model, graph, [use("execute", command="echo hi > f"), use("read_file", file_path="/f")]
    )
    assert "hi" in read


def test_a_route_cannot_hide_a_folder_of_the_job():
    with pytest.raises(ValueError, match="/outputs/ is in a folder of the job"):
        create_supervisor(backend=CompositeBackend(StateBackend(), {"/outputs/": StateBackend()}))


@pytest.mark.filterwarnings("ignore:The feature `forked subagents`")
@pytest.mark.parametrize("kind", ["general-purpose", "isolated", "fork"])
async def test_an_inline_subagent_is_no_supervisor(model, kind):
    def answer(call):
        if call.body["model"] == "summary":
            return say("Short.")
        inner = "Help me." in "".join(str(m["content"]) for m in call.messages if m["role"] == "user")
        (helper if inner else parent).append(call)
        if inner:
            return usurp if len(helper) == 1 else say("Helped.")
        return [
            start("w", "Work."),
            use("task", description=f"Help me. {script.marker}", subagent_type=kind),
            say("Ok."),
        ][len(parent) - 1]

    usurp = start("w", "More work.") + use("submit_result", text="Mine.") + use("compact_conversation")
    usurp += use("write_todos", todos=[{"content": "Theirs", "status": "pending"}])
    parent, helper, script = [], [], model.script(answer)
    subagents = [{"name": mode, "description": "Helps.", "mode": mode} for mode in ("isolated", "fork")]
    graph = create_supervisor(chat(model), WORKERS, subagents=subagents, summary_model=chat(model, name="summary"))
    run = await Run(graph).start(f"The codeword is plum. {script.marker}", task=None)

    assert not {"start_async_task", "submit_result"} & set(helper[0].tools)
    assert ("plum" in helper[0].text) == (kind == "fork")
    assert "Task ledger" not in helper[0].text
    assert parent[-1].tool_results[-1] == "Helped."
    assert "<summary>" not in parent[-1].text
    assert len(await run.job.kv.search(run.job.job_key.part(Part.COMMANDS))) == len(run.state["async_tasks"]) == 1
    assert run.state["__interrupt__"][0].value["towpath"] == "parked"
    state = (await run.graph.aget_state(run.config)).values
    assert not any(state.get(key) for key in ("job_candidate", "job_result", "todos"))
    assert (await run.meter()).plan == []


async def test_the_users_own_todo_middleware_is_shown_too(model):
    todos = [{"content": "Read", "status": "pending"}]
    graph = create_supervisor(chat(model), middleware=[TodoListMiddleware()])
    run, _ = await results(model, graph, [use("write_todos", todos=todos)], task=None)
    assert json.loads((await run.meter()).model_dump_json())["plan"] == todos
    assert "write_todos" not in advertised(create_supervisor(chat(model), plan=False))
