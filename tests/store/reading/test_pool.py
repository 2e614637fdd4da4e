import asyncio
import socket
import subprocess
import sys

import psutil
import pytest
from blockbuster import blockbuster_ctx
from PIL import Image

from tests.store.reading.samples import drawn, lines, pdf, saved, scan, warned, zipped
from towpath_store.reading import ReaderPool, ReaderSettings

GOOD = pdf(drawn(60, 780, "Ninety days"))
IMAGE = saved(scan("a").save, "PNG")
GOOD_LINES = ["[Page 1]", "Ninety days"]


class StuckOcr:
    """A Tesseract that never answers, so that a reader stays busy."""

    def __init__(self, folder):
        self.path, self._pid = folder / "tesseract", folder / "pid"
        self.path.write_text(f"#!/bin/sh\necho $$ > {self._pid}\nexec sleep 300\n")
        self.path.chmod(0o755)
        self.settings = ReaderSettings(tesseract=str(self.path))

    async def processes(self):
        """The reader and its Tesseract, once they have started."""
        await until(lambda: self._pid.exists() and self._pid.read_text())
        tesseract = psutil.Process(int(self._pid.read_text()))
        return tesseract.parent(), tesseract


@pytest.fixture
def stuck(tmp_path):
    return StuckOcr(tmp_path)


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)


def ended(*processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(map(gone, processes)))


@pytest.mark.parametrize(
    ("limit", "name", "make", "cause"),
    [
        ({"file_bytes": 5000}, "a.pdf", lambda: GOOD + bytes(5000), "larger than 5,000 bytes"),
        ({"text_characters": 99}, "a.pdf", lambda: pdf(drawn(60, 780, "word " * 30)), "longer than 99 characters"),
        ({"members": 2}, "a.zip", lambda: zipped(dict.fromkeys("abc", "x")), "more than 2 files"),
        ({"cpu_seconds": 1}, "a.pdf", lambda: pdf(drawn(9, 9, "a") * 500_000), "more than 1 s of CPU"),
        (
            {"memory_bytes": 2**28},
            "a.png",
            lambda: saved(Image.new("RGB", (9000, 9000)).save, "PNG"),
            "256 MiB of memory",
        ),
    ],
    ids=["size", "output", "members", "time", "memory"],
)
async def test_a_file_past_a_limit_costs_one_warning(limit, name, make, cause):
    async with ReaderPool(ReaderSettings(**limit), processes=1) as pool:
        bad, good = await asyncio.gather(pool.read(name, make()), pool.read("b.pdf", GOOD))
    [warning] = bad.warnings
    assert bad.text is None
    assert cause in warning.message
    assert lines(good) == GOOD_LINES


async def test_other_files_go_on_beside_a_slow_one_and_cancelling_ends_it(stuck):
    async with ReaderPool(stuck.settings, processes=2) as pool:
        slow = asyncio.create_task(pool.read("a.png", IMAGE))
        processes = await stuck.processes()
        assert lines(await pool.read("b.pdf", GOOD)) == GOOD_LINES
        slow.cancel()
        await ended(*processes)


async def test_a_killed_reader_costs_one_warning_and_leaves_nothing_running(stuck):
    async with ReaderPool(stuck.settings, processes=1) as pool:
        slow = asyncio.create_task(pool.read("a.png", IMAGE))
        reader, tesseract = await stuck.processes()
        assert (await pool.render(GOOD)).startswith(b"\x89PNG")
        reader.kill()
        assert (warned(await slow), (await slow).cacheable) == ({"crashed": ()}, False)
        await ended(tesseract)
        assert lines(await pool.read("b.pdf", GOOD)) == GOOD_LINES


async def test_readers_end_with_the_server_and_do_not_get_its_keys(stuck):
    code = (
        "import asyncio, sys; from towpath_store.reading import *\n"
        "asyncio.run(ReaderPool(ReaderSettings(tesseract=sys.argv[1])).read('a.png', sys.stdin.buffer.read()))"
    )
    environment = {"OPENAI_API_KEY": "secret", "PATH": "/bin:/usr/bin"}
    with subprocess.Popen([sys.executable, "-c", code, stuck.path], stdin=subprocess.PIPE, env=environment) as server:
        try:
            server.stdin.write(IMAGE)
            server.stdin.close()
            reader, tesseract = await stuck.processes()
            assert "OPENAI_API_KEY" not in reader.environ()
        finally:
            server.kill()
    await ended(reader, tesseract)


async def test_an_idle_reader_ends_and_another_starts_when_needed(stuck):
    before = set(psutil.Process().children())
    async with ReaderPool(stuck.settings, idle_seconds=0.5) as pool:
        busy = asyncio.create_task(pool.read("a.png", IMAGE))
        reader, tesseract = await stuck.processes()
        tesseract.kill()
        assert "ocr_failed" in warned(await busy)  # the reader's own answer
        await ended(reader)
        assert lines(await pool.read("a.pdf", GOOD)) == GOOD_LINES
    assert set(psutil.Process().children()) <= before


async def test_no_call_blocks_the_event_loop():
    """`langgraph dev` raises on a blocking call, by means of the same library."""
    with blockbuster_ctx():
        async with ReaderPool() as pool:
            reading, page = await asyncio.gather(pool.read("a.pdf", GOOD), pool.render(GOOD))
    assert (lines(reading), page[:4]) == (GOOD_LINES, b"\x89PNG")


def test_a_reader_cannot_connect():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = "import socket; from towpath_store.reading.worker import leave_network; leave_network()\n"
        code += f"socket.create_connection({listener.getsockname()})"
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "a reader may not use the network" in result.stderr


def test_the_package_loads_no_library_until_it_reads():
    heavy = {"langchain_core", "pydantic", "pypdfium2", "anydoc", "PIL", "lxml", "chardet"}
    code = f"import sys, towpath_store.reading.worker; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
