"""An agent fetches pages from the test's own loopback server."""

import asyncio
import re

import pytest
from deepagents import FilesystemPermission
from deepagents.backends import FilesystemBackend

from tests.store.reading.samples import drawn, pdf
from tests.support.agents import Run, advertised, chat, results
from tests.support.model import say, use
from tests.support.receiver import page, redirect
from tests.support.stored_job import StoredJob
from towpath.settings import WebSettings
from towpath_graphs import create_supervisor, create_worker
from towpath_graphs.web.pages import copy_of


@pytest.fixture(autouse=True)
def allowed(receiver, monkeypatch):
    monkeypatch.setenv("TOWPATH_WEB_ALLOW", receiver.site)


def path_in(text):
    return re.search(r"/web/[\w.-]+\w", text)[0]


@pytest.mark.parametrize(("create", "task"), [(create_worker, "t1"), (create_supervisor, None)])
async def test_a_job_without_web_has_no_sign_of_the_tool(model, receiver, create, task):
    inbox, graph = receiver.inbox(page("Hello.")), create(chat(model))
    script = model.script(use("fetch_url", url=inbox.url), say("Done."))
    await Run(graph).start(script.marker, task=task)
    assert "fetch_url" not in str(script.calls[0].body)
    assert "fetch_url" not in advertised(graph)
    assert "fetch_url is not a valid tool" in script.calls[1].tool_results[0]
    assert inbox.received == []


async def test_a_long_page_is_begun_and_a_lean_read_only_worker_reads_on_and_greps(model, receiver):
    inbox = receiver.inbox(page("".join(f"<p>Lock {n} is <b>open</b>.</p>" for n in range(1, 2001))))

    def read_on(call):
        path, offset = re.search(r'file_path="(\S+)" and offset=(\d+)', call.text).groups()
        return use("read_file", file_path=path, offset=int(offset), limit=2)

    graph = create_worker(chat(model, 8192), lean=True, read_only=True)
    calls = [use("fetch_url", url=inbox.url), read_on, use("grep", pattern="Lock 2000", path="/web")]
    _, (fetched, read, found) = await results(model, graph, calls, web=True)
    line, lock = map(int, re.findall(r"(?m)^(\d+): Lock (\d+) is open\.$", fetched)[-1])
    assert f"\n{line + 2}: Lock {lock + 1} is open." in read
    assert path_in(found) == path_in(fetched)
    assert "3999: Lock 2000" in found


async def test_what_a_site_says_it_sends_decides_how_it_is_read(model, receiver):
    answers = {
        "page.php": page("<h1>Tolls</h1><script>steal()</script>"),
        "source.html": page("<h1>Tolls</h1>", "text/plain"),
        "download": page(pdf(drawn(72, 700, "One."), drawn(72, 700, "Tolls")), "application/octet-stream"),
        "tool.bin": page(bytes(range(256)), "application/octet-stream"),
        "empty": page(""),
    }
    calls = [use("fetch_url", url=f"{receiver.inbox(answer).url}/{name}") for name, answer in answers.items()]
    run, (html, source, document, binary, empty) = await results(model, create_worker(chat(model)), calls, web=True)
    assert "1: # Tolls\n</file>" in html
    assert "1: <h1>Tolls</h1>" in source
    assert (await run.job.files.info(path_in(document)[1:])).pages == 2
    assert "was not fetched: it cannot be read. It is not text" in binary
    assert "was not fetched: the site sent an empty page" in empty
    assert len(await run.paths()) == 3


async def test_no_later_fetch_or_write_changes_a_copy(model, receiver, monkeypatch):
    monkeypatch.setenv("TOWPATH_WEB_JOB_PAGES", "2")
    inbox = receiver.inbox(page("Old."), page("New."))
    short = receiver.inbox(redirect(inbox.url))
    calls = [
        *(use("fetch_url", url=url) for url in (short.url, short.url, f"{inbox.url}#part")),
        use("fetch_url", url=inbox.url, refresh=True),
        use("fetch_url", url=inbox.url, refresh=True),
        lambda call: use("write_file", file_path=path_in(call.tool_results[0]), content="Forged."),
    ]
    run, (first, again, direct, new, over, write) = await results(model, create_worker(chat(model)), calls, web=True)
    assert first == again == direct
    assert first.startswith(f"{inbox.url} was fetched")
    assert [await run.job.files.text(path_in(each)[1:]) for each in (first, new)] == ["Old.\n", "New.\n"]
    assert "limit of 2 pages" in over
    assert "Cannot change" in write
    assert len(inbox.received) == 2


async def test_fetches_at_once_each_keep_what_they_read_and_erasing_the_job_removes_them(receiver):
    inbox, job = receiver.inbox(page("Same.")), StoredJob()
    copies = await asyncio.gather(*(copy_of(inbox.url, job.files, WebSettings(), refresh=False) for _ in range(2)))
    assert [await job.files.info(copy.path) for copy in copies] == copies
    assert copies[0].path != copies[1].path
    await job.files.erase()
    assert await job.store.asearch((), limit=100) == []


async def test_a_users_backend_keeps_its_web_folder_but_in_a_job_that_has_web(model, receiver, tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "index.txt").write_text("Mine.")
    graph = create_worker(chat(model), backend=FilesystemBackend(tmp_path, virtual_mode=True))
    _, [own] = await results(model, graph, [use("read_file", file_path="/web/index.txt")])
    assert own.endswith("\nMine.")
    calls = [
        use("fetch_url", url=receiver.inbox(page("Theirs.")).url),
        lambda call: use("read_file", file_path=path_in(call.tool_results[0])),
        use("grep", pattern="Th.irs", regex=True, path="/web"),
    ]
    _, (fetched, read, found) = await results(model, graph, calls, web=True)
    assert "1: Theirs." in read
    assert found == path_in(fetched)


async def test_permissions_approvals_and_a_users_tool_of_that_name_are_honoured(model, receiver):
    def fetch_url(url: str) -> str:
        """Fetch, my way."""
        return "Mine."

    inbox = receiver.inbox(page("Hello."))
    calls, rules = [use("fetch_url", url=inbox.url)], [FilesystemPermission(["read"], ["/web/**"], "deny")]
    _, [denied] = await results(model, create_worker(chat(model), permissions=rules), calls, web=True)
    _, [own] = await results(model, create_worker(chat(model), [fetch_url]), calls, web=True)
    asking, _ = await results(model, create_worker(chat(model), interrupt_on={"fetch_url": True}), calls, web=True)
    assert "no permission to read /web/" in denied
    assert own == "Mine."
    assert asking.state["__interrupt__"][0].value["action_requests"][0]["args"] == {"url": inbox.url}
    assert inbox.received == []
