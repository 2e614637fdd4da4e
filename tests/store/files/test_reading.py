"""Inputs become text once for each owner, and the files inside them become inputs."""

import pytest
from langgraph.store.memory import InMemoryStore

from tests.store.reading.samples import drawn, pdf, zipped
from tests.support.documents import mail, xlsx
from tests.support.stored_job import StoredJob, uploads
from towpath_store.files.input_reader import InputReader
from towpath_store.files.job_files import scan_uploads
from towpath_store.files.reading_cache import ReadingCache
from towpath_store.reading import ReaderPool, ReaderSettings, Unreadable

LEASE = pdf(drawn(72, 700, "The first page."), drawn(72, 700, "The lease renews yearly."))


class CountingPool(ReaderPool):
    def __init__(self):
        super().__init__(ReaderSettings(tesseract=None), processes=2)
        self.paths = []

    async def read(self, path, content):
        self.paths.append(path.rpartition("/")[2])
        return await super().read(path, content)


@pytest.fixture(scope="module")
def shared():
    return CountingPool()


@pytest.fixture
def pool(shared):
    shared.paths.clear()
    return shared


async def read(pool, job, contents, **limits):
    added = await job.files.store_contents(scan_uploads(uploads(contents)))
    unread, others = ([file for file in added if file.unread is wanted] for wanted in (True, False))
    await job.files.inputs.put_read(
        await InputReader(ReadingCache(pool), job.files.blobs, **limits).read(unread, others)
    )
    return {info.path.removeprefix("inputs/"): info for info in await job.files.listing()}


async def test_a_document_gives_its_text_its_pages_and_their_images():
    files = (await StoredJob().open({"a.pdf": LEASE, "b.txt": "Plain."})).files
    reading = await files.reading("inputs/a.pdf")
    line = reading.text.split("\n").index("The lease renews yearly.") + 1
    assert (reading.page_of(line), (await files.info("inputs/a.pdf")).pages) == (2, 2)
    assert (await files.reading("inputs/a.pdf", text=False)).page_starts == reading.page_starts
    assert (await files.page_image("inputs/a.pdf", 2, pixels=100)).startswith(b"\x89PNG")
    assert await files.reading("inputs/none.pdf") is None
    with pytest.raises(Unreadable):
        await files.page_image("inputs/b.txt")


async def test_a_content_is_read_once_for_its_owner_wherever_it_comes(pool):
    store, letter = InMemoryStore(), mail("See attached.", {"lease.pdf": LEASE})
    first = await read(pool, StoredJob(store), {"a.pdf": LEASE, "b.pdf": LEASE, "m.eml": letter})
    assert sorted(pool.paths) == ["a.pdf", "m.eml"]
    assert first["m.eml.files/lease.pdf"].container == "inputs/m.eml"

    job = StoredJob(store)
    await read(pool, job, {"all.zip": zipped({"n.eml": letter})})
    assert pool.paths[2:] == ["all.zip"]
    assert "renews yearly" in await job.files.text("inputs/all.zip.files/n.eml.files/lease.pdf")


async def test_a_container_is_read_again_when_its_members_are_gone_and_the_last_job_leaves_nothing(pool):
    store, contents = InMemoryStore(), {"a.zip": zipped({"a.txt": "Inside."})}
    first, keeper, last = (StoredJob(store) for _ in range(3))
    await read(pool, first, contents)
    await keeper.files.store_contents(scan_uploads(uploads(contents)))
    await first.files.erase()

    await read(pool, last, contents)
    assert await last.files.text("inputs/a.zip.files/a.txt") == "Inside."
    await keeper.files.erase()
    await last.files.erase()
    assert store.search(("towpath",)) == []


@pytest.mark.parametrize(
    ("others", "limits", "cause"),
    [
        ({"a.zip.files/x.txt": "Mine."}, {}, "other inputs have the folder"),
        ({"b.txt": "Mine."}, {"most_files": 3}, "TOWPATH_MAX_FILES"),
        ({"b.txt": "Mine."}, {"most_bytes": 1000}, "TOWPATH_MAX_UPLOAD_BYTES"),
    ],
)
async def test_members_that_do_not_fit_the_job_are_named(pool, others, limits, cause):
    found = await read(pool, StoredJob(), {"a.zip": zipped({"x.txt": "x" * 999, "y.txt": "y"})} | others, **limits)
    [warning] = found["a.zip"].warnings
    assert (warning.startswith("x.txt, y.txt: Not unpacked"), cause in warning) == (True, True)
    assert {name: info.size for name, info in found.items() if name != "a.zip"} == dict.fromkeys(others, 5)


async def test_an_empty_document_is_warned_of_and_an_empty_text_is_not(pool):
    found = await read(pool, StoredJob(), {"a.xlsx": "", "b.txt": ""})
    assert (found["a.xlsx"].problem.startswith("It is empty"), found["b.txt"].problem) == (True, None)


async def test_a_written_document_is_read_and_a_written_page_stays_source():
    files = StoredJob().files
    await files.write("outputs/t.xlsx", xlsx(["Ninety days", 90]))
    await files.write("outputs/p.html", b"<p>hi</p>")
    assert "| Ninety days | 90 |" in await files.text("outputs/t.xlsx")
    assert await files.text("outputs/p.html") == "<p>hi</p>"
    assert "not unpacked" in (await files.write("outputs/a.zip", zipped({"a": "a"}))).warnings[0]
