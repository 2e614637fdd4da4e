import re

import pytest
from deepagents import create_deep_agent
from deepagents.backends.utils import create_file_data
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

from tests.support.documents import pdf
from tests.support.stored_job import StoredJob
from towpath_graphs.files.backend import JobBackend, scratch_file
from towpath_graphs.runtime.context import current_run

BACKEND = JobBackend()
INPUTS = {
    "docs/a.md": "one\fpage\r\nneedle here\r\n".encode("utf-16"),
    "docs/deep/b.txt": "needle too\n",
    "c.md": "no\nneedle\n",
    "lease.pdf": pdf("The lease renews yearly."),
    "blob.bin": bytes(range(256)) * 4,
}


class Script(BaseChatModel):
    """Each turn is a list of tool calls, or a function from the messages to one."""

    turns: list

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        turn = self.turns.pop(0) if self.turns else []
        calls = turn(messages) if callable(turn) else turn
        calls = [{"name": name, "args": args, "id": f"c{len(self.turns)}-{n}"} for n, (name, args) in enumerate(calls)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


@pytest.fixture
async def job():
    return await StoredJob().open(INPUTS)


async def replies(job, config, *turns, **options):
    agent = create_deep_agent(Script(turns=list(turns)), backend=BACKEND, store=job.store, **options)
    state = await agent.ainvoke({"messages": [("user", "go")]}, config)
    assert not state.get("files")
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


async def inside(job, config, action):
    results = []

    async def node(state):
        results.append(await action())

    await (
        StateGraph(MessagesState)
        .add_node(node)
        .add_edge(START, "node")
        .compile(store=job.store)
        .ainvoke({"messages": []}, config)
    )
    return results[0]


def read(path, **args):
    return ("read_file", {"file_path": path, **args})


def write(path, content="text"):
    return ("write_file", {"file_path": path, "content": content})


def edit(path, old, new):
    return ("edit_file", {"file_path": path, "old_string": old, "new_string": new})


async def test_a_task_sees_only_its_share(job):
    config = await job.task("t1", ["docs/a.md"])
    calls = [
        ("ls", {"path": "/"}),
        ("ls", {"path": "/inputs"}),
        ("glob", {"pattern": "**/*.md"}),
        ("grep", {"pattern": "needle", "output_mode": "content"}),
        read("/inputs/docs/a.md", offset=1),
        read("/inputs/c.md"),
    ]
    root, inputs, globbed, grepped, own, other = await replies(job, config, calls)
    assert (root, inputs, globbed) == ("['/inputs/', '/tasks/']", "['/inputs/docs/']", "['/inputs/docs/a.md']")
    assert grepped == "/inputs/docs/a.md:\n  2: needle here"
    assert "needle here" in own
    assert "page" not in own
    assert "not found" in other
    [download] = await inside(job, config, lambda: BACKEND.adownload_files(["/inputs/c.md"]))
    assert download.error == "file_not_found"


@pytest.mark.parametrize(
    ("path", "glob", "expected"),
    [
        ("/inputs/docs", None, ["docs/a.md", "docs/deep/b.txt"]),
        ("/inputs/c.md", "*.md", ["c.md"]),
        (None, "*.txt", ["docs/deep/b.txt"]),
        ("/inputs", "/inputs/*.md", ["c.md"]),
        (None, "/inputs/docs/*", ["docs/a.md"]),
    ],
)
async def test_grep_narrows_by_path_and_glob(job, path, glob, expected):
    result = await inside(job, job.config(job.id), lambda: BACKEND.agrep("needle", path, glob))
    assert [match["path"] for match in result.matches] == [f"/inputs/{name}" for name in expected]


async def test_grep_output_is_bounded():
    job = await StoredJob().open({"wide": "x" * 90_000 + "needle" + "x" * 90_000, "x-tall": "needle\n" * 5000})
    result = await inside(job, job.config(job.id), lambda: BACKEND.agrep("needle"))
    assert (len(result.matches), result.truncated, result.matches[-1]["line"]) == (1000, True, 999)
    assert "needle" in result.matches[0]["text"]
    assert len(result.matches[0]["text"]) < 500


async def test_a_task_writes_its_own_folder_and_siblings_read_it(job):
    forbidden = ["/inputs/c.md", "/outputs/r.md", "/tasks/t2/x", "/tasks/t10/x", "/notes.md", "/tasks/t1"]
    refused = [*map(write, forbidden), edit("/inputs/docs/a.md", "one", "yes"), ("delete", {"file_path": "/inputs"})]
    note = "/tasks/t1/n.md"
    said = await replies(job, await job.task("t1"), refused, [write(note, "a b")], [edit(note, "a", "A")])
    assert all("only in /tasks/t1/" in reply for reply in said[: len(refused)])
    assert "A b" in (await replies(job, await job.task("t2"), [read(note)]))[0]
    assert len(await job.files.listing()) == len(INPUTS) + 1
    await replies(job, job.config("t1"), [("delete", {"file_path": note})])
    assert await job.files.listing("tasks") == []


async def test_the_supervisor_writes_outputs_only(job):
    said = await replies(job, job.config(job.id), [write("/outputs/r.html", "<p>hi</p>"), write("/tasks/t1/x")])
    assert await job.files.text("outputs/r.html") == "<p>hi</p>"
    assert "only in /outputs/" in said[1]


async def test_documents_are_read_as_text_and_unreadable_files_say_why(job):
    calls = [read("/inputs/lease.pdf"), read("/inputs/blob.bin")]
    text, blob = await replies(job, job.config(job.id), calls)
    assert "The lease renews yearly." in text
    assert "not text" in blob


@pytest.mark.parametrize("supervisor", [True, False])
async def test_a_large_tool_result_opens_at_the_path_that_the_model_is_told(job, supervisor):
    def dump() -> str:
        """Return a lot."""
        return "".join(f"row {number}\n" for number in range(20_000))

    def follow(messages):
        path = re.search(r"/large_tool_results/[\w-]+", messages[-1].text)[0]
        return [
            read(path, offset=12_345, limit=1),
            ("grep", {"pattern": "row 12345", "path": "/large_tool_results/"}),
            ("grep", {"pattern": "row 12345"}),
        ]

    thread = job.id if supervisor else "t1"
    config = job.config(thread) if supervisor else await job.task(thread)
    _, opened, near, wide = await replies(job, config, [("dump", {})], follow, tools=[dump])
    assert "row 12345" in opened
    assert near.startswith("/large_tool_results/")
    assert "No matches" in wide
    context = await inside(job, config, current_run)
    assert [info.path for info in await job.files.listing(f"tasks/{thread}")] == [scratch_file(context, near)]


async def test_history_grows_in_the_threads_own_folder(job):
    summariser = SummarizationMiddleware(
        Script(turns=[]), backend=BACKEND, trigger=("messages", 4), keep=("messages", 2)
    )
    turns = [[write(f"/tasks/t1/{number}", "a\r\nb")] for number in range(5)]
    await replies(job, await job.task("t1"), *turns, middleware=[summariser])
    [history] = await job.files.listing("tasks/t1/conversation_history")
    assert (await job.files.text(history.path)).count("## Summarized at") > 1


async def test_uploads_download_byte_for_byte(job):
    async def both():
        done = await BACKEND.aupload_files([("/blobs/x", b"\0\xff"), ("/inputs/x", b"")])
        return done, await BACKEND.adownload_files(["/blobs/x", "/inputs/docs/a.md"])

    done, fetched = await inside(job, await job.task("t1"), both)
    assert done[0].error is None
    assert "only in /tasks/t1/" in done[1].error
    assert [file.content for file in fetched] == [b"\0\xff", INPUTS["docs/a.md"]]


async def test_a_sync_call_in_a_job_is_an_error_and_not_a_lost_file(job):
    async def action():
        return BACKEND.write("/outputs/a", "x")

    with pytest.raises(RuntimeError, match="awrite"):
        await inside(job, job.config(job.id), action)


async def test_outside_a_job_files_live_in_the_state():
    turns = [[read("/inputs/a.md"), read("/inputs/b.pdf"), write("/r.md", "done")]]
    files = {"/inputs/a.md": create_file_data("hello"), "/inputs/b.pdf": create_file_data("extracted")}
    agent = create_deep_agent(Script(turns=turns), backend=BACKEND)
    state = await agent.ainvoke({"messages": [("user", "go")], "files": files})
    said = [message.text for message in state["messages"][2:4]]
    assert all(part in reply for part, reply in zip(["hello", "extracted"], said, strict=True))
    assert state["files"]["/r.md"]["content"] == "done"
