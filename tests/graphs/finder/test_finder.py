import asyncio
import random

import pytest
from deepagents.backends.utils import create_file_data
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.base import GetOp
from langgraph.store.memory import InMemoryStore
from markdown_it import MarkdownIt

from tests.support.stored_job import StoredJob
from towpath.models.result import Passage
from towpath_graphs.finder.graph import create_finder
from towpath_graphs.finder.passages import NOTHING, best_passages, render_passages
from towpath_graphs.finder.splitter import MAX_CHARS, cut
from towpath_store.namespaces import Part

INPUTS = {
    "lease.md": "# Lease\r\n\r\nRent is due monthly.\r\n\r\n## Term\r\n\r\nIt renews every year.\r\n".encode("utf-16"),
    "code.py": "import os\n\n\ndef parseHTTPHeader(raw):\n    return raw\n",
    "合同.txt": "# 付款\n\n租金每月支付。\n\n# 期限\n\n本合同每年自动续约。\n",
    "契約.txt": "# 家賃\n\n家賃は毎月支払います。\n\n# 解約\n\n解約は三十日前までに通知してください。\n",
    "menu.txt": "Crème brûlée is served on Fridays.\n",
    "empty.txt": "",
    "blob.bin": bytes(range(256)) * 4,
}


async def ask(job, question, task="t", share=None):
    finder = create_finder().copy({"store": job.store})
    return await finder.ainvoke({"messages": [("user", question)]}, await job.task(task, share))


@pytest.mark.parametrize(
    ("question", "place"),
    [
        ("When is the lease renewed?", "lease.md:5"),
        ("How is an HTTP header parsed?", "code.py:4"),
        ("合同什么时候续约？", "合同.txt:5"),
        ("解約の通知はいつまでですか", "契約.txt:5"),
        ("creme brulee", "menu.txt:1"),
    ],
)
async def test_a_question_finds_its_passage(question, place):
    job = await StoredJob().open(INPUTS)
    state = await ask(job, question)
    best = Passage(**state["passages"][0])
    assert f"{best.path}:{best.line}" == place
    assert best.quote in await job.files.text(f"inputs/{best.path}")
    assert state["messages"][-1].text.startswith(f"1. `{place}`")
    assert (await job.kv.get(job.job_key.part(Part.REPORTS), "t"))["activity"]


@pytest.mark.parametrize(("inputs", "question"), [(INPUTS, "What is the zeppelin?"), (INPUTS, "?"), ({}, "rent")])
async def test_no_match_is_said_plainly(inputs, question):
    state = await ask(await StoredJob().open(inputs), question)
    assert (state["passages"], state["messages"][-1].text) == ([], NOTHING)


class CountingStore(InMemoryStore):
    reads = 0

    async def abatch(self, ops):
        found = await super().abatch(ops)
        self.reads += sum(
            isinstance(op, GetOp) and "first" in item.value for op, item in zip(ops, found, strict=True) if item
        )
        return found


@pytest.mark.parametrize("tasks", [2, 7, 40])
async def test_any_split_gives_the_same_best_and_reads_each_file_twice(tasks):
    chance = random.Random(tasks)
    words = [f"w{number}" for number in range(5000)]
    weights = [1 / (number + 1) for number in range(5000)]
    corpus = {
        f"{n}.md": "\n\n".join(" ".join(chance.choices(words, weights, k=chance.randint(3, 200))) for _ in range(n + 1))
        for n in range(30)
    }
    corpus |= {f"copy/{n}.md": corpus[f"{n}.md"] for n in range(20, 30)}
    question = "w3 w40 w700"
    whole = (await ask(await StoredJob().open(corpus), question))["passages"]
    job = await StoredJob(CountingStore()).open(corpus)
    states = await asyncio.gather(*(ask(job, question, f"t{n}", list(corpus)[n::tasks]) for n in range(tasks)))
    merged = best_passages(Passage(**passage) for state in states for passage in state["passages"])
    assert len(whole) == 10
    assert [passage.model_dump() for passage in merged] == whole
    assert job.store.reads == 2 * len(corpus)


async def test_outside_a_job_it_searches_the_state():
    files = {"/inputs/a/b.md": create_file_data("Rent is due."), "/inputs/c.md": create_file_data("Other.")}
    state = await create_finder().ainvoke({"messages": [("user", "other"), ("user", "rent")], "files": files})
    assert [(passage["path"], passage["quote"]) for passage in state["passages"]] == [("a/b.md", "Rent is due.")]


PARTS = ["\n", "\n\n", " ", "\f", "# Title", "```", "def f():", "word. ", "x" * 799, "長" * 300, " " * 900, "\n" * 900]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), st.sampled_from(["a.md", "a.py"]))
def test_passages_are_short_exact_and_leave_nothing_out(text, path):
    excerpts = list(cut(path, text))
    assert "".join("".join(excerpt.quote for excerpt in excerpts).split()) == "".join(text.split())
    lines = text.split("\n")
    for line, quote, _ in excerpts:
        assert 0 < len(quote) <= MAX_CHARS
        assert quote in "\n".join(lines[line - 1 : line + quote.count("\n")])


def test_a_heading_keeps_its_paragraph_and_a_code_block_stays_whole():
    first = "# Install\n\nRun this:\n\n```sh\n# a comment\n\nmake\n```"
    assert list(cut("a.md", f"{first}\n## Next\nMore.\n")) == [
        (1, first, "Install"),
        (10, "## Next\nMore.", "Install Next"),
    ]


def test_file_text_never_becomes_markup():
    passages = [
        Passage(path="`<i>*a*.md", line=n, quote="```\n<script>\n\n# ![x](y)\n````", score=1) for n in range(11)
    ]
    html = MarkdownIt().render(render_passages(passages))
    assert html.count("<pre>") == html.count("<li>") == 11
    assert not any(tag in html for tag in ("<script", "<img", "<h1", "<i>", "<em>"))
