import asyncio
import random

import pytest
from deepagents.backends.utils import create_file_data
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.store.reading.samples import drawn, pdf
from tests.support.stored_job import StoredJob
from towpath.models.result import Passage
from towpath_graphs.finder.graph import create_finder
from towpath_graphs.finder.passages import NOTHING, best_passages, render_passages
from towpath_graphs.search import index, inputs
from towpath_graphs.search.splitter import MAX_CHARS, cut
from towpath_store.namespaces import Part

INPUTS = {
    "lease.md": "# Lease\r\n\r\nRent is due monthly.\r\n\r\n## Term\r\n\r\nIt renews every year.\r\n".encode("utf-16"),
    "code.py": "import os\n\n\ndef parseHTTPHeader(raw):\n    return raw\n",
    "合同.txt": "# 付款\n\n租金每月支付。\n\n# 期限\n\n本合同每年自动续约。\n",
    "契約.txt": "# 家賃\n\n家賃は毎月支払います。\n\n# 解約\n\n解約は三十日前までに通知してください。\n",
    "menu.txt": "Crème brûlée is served on Fridays.\n",
    "typeset.txt": "Intro.\n\n# End\n\nThe ﬁnal termi-\nnation.\n",
    "hindi.txt": "किराया हर महीने देय है\n",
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
        ("termination", "typeset.txt:3"),
        ("final", "typeset.txt:3"),
        ("किराया", "hindi.txt:1"),
        ('parsehttpheader" NOT (x* NEAR:', "code.py:4"),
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


@pytest.mark.parametrize(("given", "question"), [(INPUTS, "What is the zeppelin?"), (INPUTS, "?"), ({}, "rent")])
async def test_no_match_is_said_plainly(given, question):
    state = await ask(await StoredJob().open(given), question)
    assert (state["passages"], state["messages"][-1].text) == ([], NOTHING)


async def indexes(job):
    items = await job.store.asearch((), limit=10**6)
    return [item for item in items if item.value.get("base64", "").startswith("U1FMaXRlIGZvcm1hdCAz")]


@pytest.fixture
def indexed(monkeypatch):
    """The name of each file, each time that it is cut into passages."""
    names = []
    monkeypatch.setattr(index, "cut", lambda name, text: names.append(name) or cut(name, text))
    return names


async def test_jobs_share_one_stored_index_which_goes_with_the_last_of_them(indexed):
    first = await StoredJob().open(INPUTS)
    await ask(first, "rent")
    follow_up = await StoredJob(first.store).open(INPUTS | {"previous/result.md": "A zeppelin pays rent."})
    other = await StoredJob(first.store).open({"lease.md": INPUTS["lease.md"]})
    indexed.clear()
    inputs._loaded.clear()  # as in another process
    found = (await ask(follow_up, "zeppelin rent"))["passages"]
    assert [passage["path"] for passage in found] == ["previous/result.md", "lease.md"]
    assert indexed == ["previous/result.md"]
    assert (await ask(first, "zeppelin"))["passages"] == []
    await first.files.erase()
    assert len(await indexes(other)) == 1
    await follow_up.files.erase()
    assert await indexes(other) == []


async def test_a_passage_of_a_document_has_its_page():
    job = await StoredJob().open({"a.pdf": pdf(drawn(72, 700, "Cover"), drawn(72, 700, "Rent is due."))})
    state = await ask(job, "rent page")
    assert [(each["quote"], each["page"]) for each in state["passages"]] == [("Rent is due.", 2)]
    assert "(page 2)" in state["messages"][-1].text


@pytest.mark.parametrize("tasks", [2, 7, 40])
async def test_any_split_gives_the_same_best_and_indexes_each_file_once(tasks, indexed):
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
    job = await StoredJob().open(corpus)
    indexed.clear()
    states = await asyncio.gather(*(ask(job, question, f"t{n}", list(corpus)[n::tasks]) for n in range(tasks)))
    merged = best_passages(Passage(**passage) for state in states for passage in state["passages"])
    assert len(whole) == 10
    assert [passage.model_dump() for passage in merged] == whole
    assert sorted(indexed) == sorted(corpus)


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
    for line, start, quote, _ in excerpts:
        assert text.startswith(quote, start)
        assert 0 < len(quote) <= MAX_CHARS
        assert quote in "\n".join(lines[line - 1 : line + quote.count("\n")])


def test_a_heading_keeps_its_paragraph_and_a_code_block_stays_whole():
    first = "# Install\n\nRun this:\n\n```sh\n# a comment\n\nmake\n```"
    assert list(cut("a.md", f"{first}\n## Next\nMore.\n")) == [
        (1, 0, first, "Install"),
        (10, len(first) + 1, "## Next\nMore.", "Install Next"),
    ]


def test_file_text_never_becomes_markup():
    passages = [
        Passage(path="`<i>*a*.md", line=n, quote="```\n<script>\n\n# ![x](y)\n````", score=1) for n in range(11)
    ]
    html = MarkdownIt().render(render_passages(passages))
    assert html.count("<pre>") == html.count("<li>") == 11
    assert not any(tag in html for tag in ("<script", "<img", "<h1", "<i>", "<em>"))
