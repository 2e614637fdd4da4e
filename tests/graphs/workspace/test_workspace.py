"""A worker with a workspace, in this process, in each kind of sandbox."""

import contextlib
import sys

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from tests.support.agents import Run, chat
from tests.support.model import say, use
from tests.support.sandbox import RootedSandbox, git_apply
from towpath_graphs import create_worker, read_bytes, save_file
from towpath_graphs.runtime.errors import RunFailed
from towpath_graphs.workspace.backend import edited
from towpath_store.job_store import JobStore

BINARY = bytes(range(256)) * 8
INPUTS = {"src/a.py": "a = 1\r\nb = 2\r\n", "data.bin": BINARY, "old.txt": "old\n", ".gitignore": "build/\n"}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TOWPATH_SANDBOX_DIR", str(tmp_path / "sandboxes"))
    yield
    assert not list(tmp_path.glob("sandboxes/*"))


@pytest.fixture(params=["bubblewrap", "other"])
def sandbox(request, tmp_path):
    open_now = []

    @contextlib.asynccontextmanager
    async def rooted(task_id):
        open_now.append(task_id)
        yield RootedSandbox(tmp_path / f"machine-{len(list(tmp_path.glob('machine-*')))}")
        open_now.remove(task_id)

    yield "bubblewrap" if request.param == "bubblewrap" else rooted
    assert not open_now


def sh(command, **options):
    return use("execute", command=command, **options)


async def work(model, *turns, sandbox="bubblewrap", inputs=INPUTS, share=None, **options):
    script = model.script(*turns, say("Done."))
    run = Run(create_worker(chat(model), sandbox=sandbox, **options))
    await run.start(("user", script.marker), inputs=inputs, share=share)
    return run, script.calls[-1].tool_results


async def again(run, model, *turns):
    """A later run of the same task, which starts with no sandbox."""
    script = model.script(*turns, say("Done."))
    await run.graph.checkpointer.adelete_thread(run.thread)
    await run.send({"messages": [("user", script.marker)]})
    return script.calls[-1].tool_results


async def stored(run, path):
    return b"".join([chunk async for chunk in run.job.files.chunks(path)])


async def test_file_tools_and_commands_share_files_which_become_outputs_and_a_patch(model, sandbox, tmp_path):
    run, results = await work(
        model,
        use("edit_file", file_path="/workspace/src/a.py", old_string="a = 1\nb", new_string="a = 3\nb"),
        use("write_file", file_path="/workspace/go.sh", content="cat src/a.py\n"),
        sh("sh go.sh; chmod +x go.sh; rm old.txt; mkdir build; echo made >build/log; cp /inputs/data.bin /outputs/x"),
        use("read_file", file_path="/workspace/build/log"),
        use("grep", pattern="a = [3-9]", regex=True, output_mode="content"),
        use("ls", path="/workspace"),
        use("write_file", file_path="/inputs/old.txt", content="new"),
        sandbox=sandbox,
    )
    assert results[2].startswith("a = 3\r\nb = 2")
    assert "made" in results[3]
    assert "/workspace/src/a.py" in results[4]
    assert ("/workspace/build/" in results[5], "old.txt" in results[5]) == (True, False)
    assert "you can write only in /workspace/" in results[6]
    assert await stored(run, "tasks/t1/x") == BINARY
    (mine := tmp_path / "mine").mkdir()
    assert git_apply(mine, INPUTS, await stored(run, "tasks/t1/changes.patch")) == {
        "src/a.py": b"a = 3\r\nb = 2\r\n",
        "go.sh": b"cat src/a.py\n",
        "data.bin": BINARY,
        ".gitignore": b"build/\n",
    }

    [rebuilt] = await again(run, model, sh("./go.sh; ls; cmp /tasks/t1/x /outputs/x && rm /outputs/x"))
    assert rebuilt.startswith("a = 3\r\nb = 2\r\ndata.bin\ngo.sh\nsrc\n[This is a new sandbox.")
    assert "tasks/t1/x" not in await run.paths()


async def test_what_cannot_be_kept_is_named_and_a_link_brings_nothing_out(model, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("made-up-secret")
    run, results = await work(
        model,
        sh(f"ln -s {secret} /outputs/link; ln -sf {secret} old.txt; touch $'bad\\nname' /outputs/changes.patch"),
        use("read_file", file_path="/outputs/link") + use("read_file", file_path="/workspace/old.txt"),
    )
    assert "Not kept (a link or a special file): /outputs/link, /workspace/old.txt." in results[0]
    assert "Not kept (Towpath uses that name): /outputs/changes.patch." in results[0]
    assert r"cannot be stored): '/workspace/bad\nname'." in results[0]
    assert ["not found" in result for result in results[1:]] == [True, True]
    assert [path for path in await run.paths() if path.startswith("tasks/")] == ["tasks/t1/changes.patch"]
    assert b"secret" not in await stored(run, "tasks/t1/changes.patch")


async def test_a_command_that_fills_the_disk_is_undone_and_the_task_goes_on(model, monkeypatch):
    monkeypatch.setenv("TOWPATH_SANDBOX_DISK_BYTES", str(2**20))
    _, results = await work(model, sh("echo kept >k"), sh("rm k; head -c 3M /dev/zero >big"), sh("cat k; ls big"))
    assert "undone, because they passed the limit of 1 MiB of disk" in results[1]
    assert results[2].startswith("kept\nls: cannot access 'big'")


async def test_too_many_new_files_are_undone_and_later_commands_are_not(model, monkeypatch):
    monkeypatch.setattr("towpath_graphs.workspace.kept_files.MOST_FILES", 1)
    _, results = await work(model, sh("touch a b"), sh("echo | tee old.txt data.bin"), sh("echo more >old.txt"))
    assert "undone, because they passed the limit of 1 new or changed files" in results[0]
    assert ["undone" in result for result in results[1:]] == [False, False]


async def test_the_model_is_not_told_that_its_shell_has_other_paths_and_keeps_its_memory(model):
    script = model.script(
        use("write_file", file_path="/memory/notes.md", content="Use tabs."),
        use("read_file", file_path="/memory/notes.md") + use("ls", path="/"),
        say("Done."),
    )
    await Run(create_worker(chat(model), sandbox="bubblewrap")).start(("user", script.marker), inputs=INPUTS)
    _, note, folders = script.calls[-1].tool_results
    assert "Use tabs." in note
    assert all(f"/{name}/" in folders for name in ("inputs", "memory", "workspace", "outputs"))
    assert "host shell" not in script.calls[0].text
    assert "Limits: 600 seconds" in str(script.calls[0].body["tools"])


async def test_a_task_sees_only_its_share_of_the_inputs(model):
    _, [found] = await work(model, sh("find /inputs /workspace -type f"), share=["old.txt"])
    assert found.startswith("/inputs/old.txt\n/workspace/old.txt\n[")


async def test_a_command_that_was_stored_and_not_checkpointed_does_not_run_again(model, monkeypatch):
    put = JobStore.put_workspace

    async def put_and_fail(*arguments):
        await put(*arguments)
        monkeypatch.setattr(JobStore, "put_workspace", put)
        raise ConnectionError("The answer was lost.")

    monkeypatch.setattr(JobStore, "put_workspace", put_and_fail)
    command = sh("echo line >>/outputs/log; wc -l </outputs/log")
    script = model.script(command, command, say("Done."))
    run = Run(create_worker(chat(model), sandbox="bubblewrap"))
    with pytest.raises(RunFailed, match="The answer was lost"):
        await run.start(("user", script.marker))
    await run.send(None)
    assert [result[0] for result in script.calls[-1].tool_results] == ["1", "2"]
    assert await stored(run, "tasks/t1/log") == b"line\nline\n"


async def test_a_sandbox_that_cannot_start_fails_the_task_with_the_cause(model, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunFailed, match="needs the program bwrap") as raised:
        await work(model, sh(f'{sys.executable} -c \'open("{tmp_path}/ran", "w")\''))
    assert (raised.value.failure.code, raised.value.failure.retry) == ("sandbox_unavailable", "never")
    assert not (tmp_path / "ran").exists()


async def reverse(path: str) -> str:
    """Save a file's bytes backwards."""
    return await save_file("charts/back.bin", (await read_bytes(path))[::-1])


@pytest.mark.parametrize(("kind", "path"), [(None, "data.bin"), ("bubblewrap", "/workspace/data.bin")])
async def test_a_users_tool_reads_and_saves_bytes(model, kind, path):
    run, results = await work(model, use("reverse", path=path), sandbox=kind, tools=[reverse])
    assert results == ["/tasks/t1/charts/back.bin"]
    assert await stored(run, "tasks/t1/charts/back.bin") == BINARY[::-1]


async def test_a_plain_graph_reads_only_its_share_and_saves_only_in_its_folder():
    async def node(state):
        with pytest.raises(FileNotFoundError):
            await read_bytes("/inputs/old.txt")
        for path in ("/inputs/data.bin", "../t2/x", "/tasks/t2/x"):
            with pytest.raises(ValueError, match=r"only in /tasks/t1/|\.\."):
                await save_file(path, b"")
        return {"messages": [("ai", await reverse("/inputs/data.bin"))]}

    run = Run(StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile())
    await run.start(("user", "Go."), inputs=INPUTS, share=["data.bin"])
    assert await stored(run, run.state["messages"][-1].text[1:]) == BINARY[::-1]


@pytest.mark.parametrize(
    ("content", "wanted"),
    [(b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbfa\r\nc\r\nb\r\n"), (b"a\nb\r\n", b"a\nc\nb\r\n"), (b"a\n", b"a\nc\n")],
)
def test_an_edit_keeps_the_files_line_ends(content, wanted):
    assert edited("a", "a\nc", False, content) == (wanted, 1)


@pytest.mark.parametrize("options", [{"sandbox": "docker"}, {"sandbox": "bubblewrap", "read_only": True}])
def test_a_sandbox_that_could_not_be_honoured_is_refused(model, options):
    with pytest.raises(ValueError, match="sandbox"):
        create_worker(chat(model), **options)
