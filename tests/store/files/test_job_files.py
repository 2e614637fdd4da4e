import asyncio
import hashlib
import json
import random
import subprocess
import sys

import pytest
from langgraph.store.base import PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from tests.support.stored_job import StoredJob, uploads
from towpath_store.files.job_files import Upload
from towpath_store.reading import ReaderSettings

NOISE = random.Random(1).randbytes(700_000)
LONG = "第一行 line\r\n" * 60_000


class StrictStore(InMemoryStore):
    """Refuses what jsonb refuses, records its operations, and can fail after a number of puts."""

    def __init__(self):
        super().__init__()
        self.ops = []
        self.puts_left = 10**9

    async def abatch(self, ops):
        results = []
        for op in ops:
            if isinstance(op, PutOp) and op.value is not None:
                assert "\\u0000" not in json.dumps(op.value, ensure_ascii=False).encode().decode()
                self.puts_left -= 1
                if self.puts_left < 0:
                    raise ConnectionError
            self.ops.append(op)
            results += await super().abatch([op])
        await asyncio.sleep(0)
        return results

    def held(self):
        return self.search(("towpath",), limit=10**6)


@pytest.fixture
def job():
    return StoredJob(StrictStore())


async def original(files, path):
    return b"".join([chunk async for chunk in files.chunks(path)])


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", ""),
        (b"plain\n", "plain\n"),
        (b"\xef\xbb\xbfone\r\ntwo\rthree", "one\ntwo\nthree"),
        (LONG.encode(), LONG.replace("\r", "")),
        (LONG.encode("utf-16"), LONG.replace("\r", "")),
        (NOISE, None),
    ],
    ids=["empty", "plain", "bom-crlf", "long", "long-utf16", "binary"],
)
async def test_an_input_gives_its_text_and_its_original(job, content, text):
    [info] = await job.files.store_inputs(uploads({"文档/a b.txt": content}))
    assert (info.path, info.size) == ("inputs/文档/a b.txt", len(content))
    assert info.sha256 == hashlib.sha256(content).hexdigest()
    assert (info.problem is None) == (text is not None)
    assert await job.files.listing() == [info] == [await job.files.info(info.path)]
    assert await job.files.text(info.path) == text
    assert await original(job.files, info.path) == content


async def test_a_file_too_large_for_text_is_kept_whole(job):
    content = b"a line\n" * (ReaderSettings.file_bytes // 7 + 100_000)
    [info] = await job.files.store_inputs(uploads({"big.log": content}))
    assert "64 MiB" in info.problem
    assert await original(job.files, info.path) == content


async def test_an_original_that_is_its_text_is_stored_once(job):
    await job.files.store_inputs(uploads({"a.txt": "marker\n"}))
    assert sum(json.dumps(item.value).count("marker") for item in job.store.held()) == 1


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["a", "./a"], "two inputs have the path 'a'"),
        (["a/b/c", "a/b"], "'a/b' would be both a file and a folder"),
        (["old"], "'old'"),
        (["b", "../x"], r"\.\."),
        (["/x"], "relative"),
    ],
)
async def test_bad_paths_are_refused_before_anything_is_stored(job, paths, cause):
    await job.files.store_inputs(uploads({"old": "x"}))
    before = len(job.store.held())
    with pytest.raises(ValueError, match=cause):
        await job.files.store_inputs(uploads(dict.fromkeys(paths, "x")))
    assert len(job.store.held()) == before


async def test_later_inputs_join_the_list_which_is_one_read(job):
    await job.files.store_inputs(uploads({"b/c.md": "x", "bb.md": "x"}))
    await job.files.store_inputs(uploads({"a.md": "x"}))
    job.store.ops.clear()
    assert [i.path for i in await job.files.listing("inputs")] == ["inputs/a.md", "inputs/b/c.md", "inputs/bb.md"]
    assert [type(op) for op in job.store.ops] == [SearchOp]
    assert [i.path for i in await job.files.listing("inputs/b")] == ["inputs/b/c.md"]


async def test_missing_files(job):
    assert await job.files.info("inputs/../x") is None
    assert await job.files.texts(["inputs/x"]) == {}
    with pytest.raises(FileNotFoundError):
        await original(job.files, "inputs/x")


async def test_a_thousand_tasks_write_at_once_with_two_puts_each(job):
    written = await asyncio.gather(*(job.files.write(f"tasks/{n}/result.md", f"r{n}") for n in range(1000)))
    assert len(job.store.ops) == 2000
    assert await job.files.listing("tasks") == sorted(written, key=lambda info: info.path)
    assert await job.files.listing("tasks/1") == [written[1]]
    assert list((await job.files.texts(info.path for info in written)).values()) == [f"r{n}" for n in range(1000)]


async def test_odd_characters_survive_a_write(job):
    await job.files.write("outputs/a.txt", "nul \0 and \ud800")
    assert await job.files.text("outputs/a.txt") == "nul \0 and ?"


@pytest.mark.parametrize("path", ["inputs/a", "tasks/a", "outputs", "a.md"])
async def test_writes_go_to_tasks_and_outputs_only(job, path):
    with pytest.raises(ValueError, match="neither"):
        await job.files.write(path, "x")


async def test_replacing_and_removing_free_the_contents(job):
    await job.files.write("outputs/a.bin", NOISE)
    await job.files.write("outputs/a.bin", NOISE[::-1])
    assert await original(job.files, "outputs/a.bin") == NOISE[::-1]
    await job.files.remove("outputs/a.bin")
    assert await job.files.listing() == []
    assert not await job.kv.search(job.job_key.part("files", "data"))


async def test_a_copy_outlives_its_source(job):
    await job.files.store_inputs(uploads({"a.txt": LONG}))
    await job.files.write("outputs/r.bin", NOISE)
    later = StoredJob(job.store)
    await later.files.copy_from(job.files, {"inputs/a.txt": "a.txt", "outputs/r.bin": "earlier/r.bin"})
    await job.files.erase()
    assert [info.path for info in await later.files.listing()] == ["inputs/a.txt", "inputs/earlier/r.bin"]
    assert await later.files.text("inputs/a.txt") == LONG.replace("\r", "")
    assert await original(later.files, "inputs/earlier/r.bin") == NOISE
    with pytest.raises(FileNotFoundError, match="no file 'inputs/gone'"):
        await later.files.copy_from(job.files, {"inputs/gone": "gone"})


async def test_erase_leaves_nothing_wherever_a_write_stopped():
    for puts in range(100):
        job = StoredJob(StrictStore())
        await job.kv.put(job.job_key.part("job"), "head", {})
        job.store.puts_left = puts
        try:
            await job.files.store_inputs(uploads({"a.bin": NOISE, "b.txt": "x\r\n"}))
            await job.files.write("tasks/1/a", NOISE)
            await job.files.write("tasks/1/a", "small")
            await job.files.write("outputs/b", "small")
            await job.files.put_derived({"index": {"a": 1}})
        except ConnectionError:
            pass
        await job.files.erase()
        assert [item.key for item in job.store.held()] == ["head"]
        if job.store.puts_left >= 0:
            return
    pytest.fail("the writes never finished")


async def test_an_upload_that_cannot_be_opened_lists_nothing(job, tmp_path):
    with pytest.raises(FileNotFoundError):
        await job.files.store_inputs([*uploads({"a": "x"}), Upload("b", lambda: (tmp_path / "gone").open("rb"))])
    assert await job.files.listing() == []


def test_importing_the_files_loads_no_document_library():
    code = (
        "import sys, towpath_store.files.job_files; sys.exit(bool({'pypdfium2', 'anydoc', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
