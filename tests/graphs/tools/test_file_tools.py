"""grep, search and read_file, as a worker's model calls them."""

import io
import json
import re
from base64 import b64decode

import pytest
from deepagents import FilesystemPermission
from deepagents.backends import FilesystemBackend
from deepagents.backends.utils import create_file_data
from PIL import Image

from tests.store.reading.samples import drawn, pdf, saved, scan
from tests.support.agents import Run, chat
from tests.support.model import say, use
from towpath_graphs import create_worker

LEASE = pdf(drawn(72, 700, "Cover"), drawn(72, 700, "Give notice of termi-") + drawn(72, 688, "nation by March."))
INPUTS = {"lease.pdf": LEASE, "a.md": "one\nThe tenant’s boat\nthree\nfee: 250\n", "rows.txt": "row\n" * 2500}


async def results(model, *calls, inputs=INPUTS, share=None, graph=None, **options):
    script = model.script(*calls, say("Done."))
    await Run(graph or create_worker(chat(model), **options)).start(script.marker, inputs=inputs, share=share)
    return script.calls[-1].tool_results[-len(calls) :]


def grep(pattern, **more):
    return use("grep", **{"pattern": pattern, "output_mode": "content", **more})


async def test_grep_ignores_typography_and_takes_expressions_and_context(model):
    calls = {
        "/inputs/a.md:\n  2: The tenant’s boat": grep("tenant's"),
        "/inputs/lease.pdf:\n  4: Give notice of termi-\n  5- nation by March.": grep("termination"),
        "/inputs/a.md:\n  4: fee: 250": grep(r"(?i)^FEE: \d+$", regex=True),
        "/inputs/a.md:\n  1- one\n  2: The tenant’s boat\n  3- three": use("grep", pattern="boat", context=1),
        "/inputs/a.md": use("grep", pattern="tenant’s|zeppelin", regex=True),
    }
    assert await results(model, *calls.values()) == list(calls)


async def test_grep_counts_every_line_and_says_what_it_left_out(model):
    inputs = INPUTS | {"z.txt": "row row\n", "blob.bin": bytes(range(256)) * 4, "slow.txt": "a" * 100_000}
    calls = [grep("row", output_mode="count"), grep("row", max_count=2), grep("row", output_mode="files_with_matches")]
    calls += [grep("(", regex=True), grep("a|b"), grep("(a+)+b", regex=True, path="/inputs/slow.txt")]
    count, capped, files, bad, literal, slow = await results(model, *calls, inputs=inputs)
    assert count.startswith("/inputs/rows.txt: 2500\n/inputs/z.txt: 1\n\nIn all: 2,501 ")
    assert capped.startswith("/inputs/rows.txt:\n  1: row\n  2: row\n\nIn all: 2,501 ")
    assert files == "/inputs/rows.txt\n/inputs/z.txt\n\nNot searched, for lack of text: /inputs/blob.bin."
    assert ("missing )" in bad, "Set regex" in literal, slow) == (True, True, "No matches found")


async def test_search_gives_numbered_passages_with_their_page(model):
    calls = [use("search", query="notices of termination"), use("search", query="notice", path="/inputs/a.md")]
    found, narrowed, outside = await results(model, *calls, use("search", query="notice", path="/outputs"))
    assert found == "/inputs/lease.pdf (page 2)\n4: Give notice of termi-\n5: nation by March.\n"
    assert (narrowed, "covers /inputs/ only" in outside) == ("No passage matches.", True)


@pytest.mark.parametrize("limit", ["share", "deny", "interrupt"])
async def test_no_tool_shows_a_file_that_the_agent_may_not_read(model, limit):
    calls = [use("search", query="termination boat")]
    if limit != "interrupt":  # These would ask the user.
        calls += [
            grep("Marc.", regex=True, output_mode="count"),
            use("read_file", file_path="/inputs/lease.pdf", view_page=2),
        ]
    rules = [] if limit == "share" else [FilesystemPermission(["read"], ["/inputs/*.pdf"], limit)]
    found, *others = await results(model, *calls, share=None if rules else ["a.md"], permissions=rules)
    assert re.findall("^/inputs.*", found, re.MULTILINE) == ["/inputs/a.md"]
    assert [other[:6] for other in others] == ["No mat", "Error:"][: len(others)]


async def test_a_users_search_tool_and_backend_keep_working(model, tmp_path):
    def search(words: str) -> str:
        """Search the web."""
        return f"Mine: {words}"

    (tmp_path / "notes.txt").write_text("row\n" * 1500)
    calls = [use("search", words="x"), grep("row", path="/notes.txt", output_mode="count"), grep("r.w", regex=True)]
    graph = create_worker(chat(model), [search], backend=FilesystemBackend(tmp_path, virtual_mode=True))
    mine, count, refused, taken = await results(model, *calls, grep("f.e", regex=True, path="/inputs"), graph=graph)
    assert (mine, count, taken) == ("Mine: x", "/notes.txt: 1500", "/inputs/a.md:\n  4: fee: 250")
    assert "regex works only" in refused


async def test_a_worker_outside_a_job_searches_its_state(model):
    script = model.script(use("search", query="boats") + grep(r"tenant's \w+", regex=True), say("Done."))
    files = {"/inputs/a.md": create_file_data(INPUTS["a.md"])}
    await create_worker(chat(model)).ainvoke({"messages": [script.marker], "files": files})
    assert ["2: The tenant’s boat" in result for result in script.calls[-1].tool_results] == [True, True]


async def test_a_model_that_takes_images_sees_a_page_beside_its_lines(model):
    reads = [
        use("read_file", file_path="/inputs/lease.pdf", **more) for more in ({}, {"view_page": 2}, {"view_page": 3})
    ]
    script = model.script(*reads, use("read_file", file_path="/inputs/scan.png"), say("Done."))
    inputs = INPUTS | {"scan.png": saved(scan("Mooring ends in March").save, "PNG")}
    await Run(create_worker(chat(model))).start(script.marker, inputs=inputs)
    whole, page, missing, _ = script.calls[-1].tool_results
    assert "1: [Page 1]\n2: Cover\n3: [Page 2]\n4: Give" in whole
    assert ("3: [Page 2]\n4: Give" in page, "Cover" in page, "The last is 2" in missing) == (True, False, True)
    images = re.findall(r"data:image/png;base64,([\w+/=]+)", json.dumps(script.calls[-1].body))
    sizes = [Image.open(io.BytesIO(b64decode(image))).size for image in images]
    assert [height > width for width, height in sizes] == [True, False]


async def test_a_model_is_told_what_was_not_read_and_is_offered_no_image_that_it_cannot_take(model):
    blind = chat(model)
    blind.profile["image_inputs"] = False
    script = model.script(use("read_file", file_path="/inputs/cut.txt"), say("Done."))
    inputs = {"cut.txt": "Kündigung für März\n".encode() * 20 + "ü".encode()[:1]}
    await Run(create_worker(blind)).start(script.marker, inputs=inputs, share=list(inputs))
    assert "[Warning: " in script.calls[0].text
    assert script.calls[-1].tool_results[-1].startswith("[Warning: ")
    assert "view_page" not in json.dumps(script.calls[0].body["tools"])
