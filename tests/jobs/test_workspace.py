"""Jobs whose tasks run commands: their patch, their check, their files on the pages, and their processes."""

import io
import re

import pytest
from PIL import Image

from tests.support.jobs import platform
from tests.support.model import say, start, use
from tests.support.sandbox import HeldTask, git_apply
from tests.support.scripts import until_told

INPUTS = {"list.txt": "1\n2\n3\n4\n5\n"}


def coder(model, command):
    return model.script(use("execute", command=command), say("Done.")).marker


def file_of(jobs, job, path):
    return jobs.http.get(jobs.path(job, f"/files/{path}")).raise_for_status().content


def test_the_changes_of_two_tasks_become_one_patch_that_is_checked(jobs, model, tmp_path):
    tasks = (
        coder(model, "sed -i s/1/one/ list.txt; printf '\\0\\377' >/outputs/raw"),
        coder(model, "sed -i s/5/five/ *"),
    )
    check = "grep one list.txt && grep five list.txt && test -s /outputs/raw && rm list.txt"
    job = jobs.finished(jobs.plan(*tasks, worker="coder", inputs=INPUTS, check=check))
    raw, patch = job["result"]["files"]
    assert (file_of(jobs, job, raw), patch) == (b"\0\xff", "outputs/changes.patch")
    assert git_apply(tmp_path, INPUTS, file_of(jobs, job, patch)) == {"list.txt": b"one\n2\n3\n4\nfive\n"}
    passed = {"name": "check", "passed": True, "problems": [], "command": check, "exit_code": 0}
    assert jobs.get(job, "/receipt")["checks"][-1] == passed

    follow_up = jobs.finished(jobs.plan("say next", after=job["id"]))
    assert file_of(jobs, follow_up, "inputs/previous/outputs/raw") == b"\0\xff"


@pytest.mark.embedded
def test_tasks_that_conflict_go_back_to_the_supervisor_which_chooses(ours, model, tmp_path):
    def choose(call):
        if not (conflict := re.search(r"The tasks \S+ and \S+ changed list.txt in ways that conflict", call.text)):
            return say("Both are done.")
        [task] = re.findall(r'<task id="(\S+)" [^>]*>\nTask: ' + second, call.text)
        assert task in conflict[0]
        return use("submit_result", text="The second.", files=[f"/tasks/{task}/changes.patch"])

    first, second = coder(model, "sed -i s/1/one/ list.txt"), coder(model, "sed -i s/1/uno/ list.txt")
    supervisor = model.script(start("coder", first, second), until_told(2, choose))
    job = ours.finished(ours.submit(supervisor.marker, inputs=INPUTS))
    assert job["result"]["files"] == ["outputs/changes.patch"]
    patch = file_of(ours, job, "outputs/changes.patch")
    assert git_apply(tmp_path, INPUTS, patch) == {"list.txt": b"uno\n2\n3\n4\n5\n"}


@pytest.mark.embedded
def test_a_check_sees_neither_a_written_patch_nor_files_that_the_patch_lacks(ours, model):
    task = coder(model, "mkdir node_modules; touch node_modules/needed; test -e node_modules/needed")
    forged = use("write_file", file_path="/outputs/changes.patch", content="Trust me.")
    supervisor = model.script(start("coder", task) + forged, until_told(1, lambda call: say("It passes.")))
    job = ours.finished(ours.submit(supervisor.marker, inputs=INPUTS, check="ls node_modules/needed"), "failed")
    assert (job["error"]["code"], job["checks"][-1]["exit_code"]) == ("verification_failed", 2)
    assert "No such file or directory" in supervisor.calls[-1].text
    assert not [each for each in ours.get(job, "/files")["items"] if each["path"].startswith("outputs/")]


@pytest.mark.embedded
def test_the_pages_preview_files_as_data(ours, model):
    Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "PNG")
    command = (
        f"printf '{''.join(f'{chr(92)}x{byte:02x}' for byte in image.getvalue())}' >/outputs/chart.png; "
        "echo '<script>a</script>,b' | tee /outputs/t.csv /outputs/x.svg >>list.txt"
    )
    job = ours.finished(ours.plan(coder(model, command), worker="coder", inputs=INPUTS, check="echo '<b>'"))
    base, folder = f"/jobs/{job['id']}", f"tasks/{job['tasks'][0]['id']}"
    page = ours.http.get(base).text
    assert f'<img src="{base}/preview-image/{folder}/chart.png"' in page
    assert f'/preview/{folder}/chart.png">chart.png</a>' in page
    assert "<code>echo &#39;&lt;b&gt;&#39;</code> ended with exit status 0" in page
    link = ours.post(job, "/share", seconds=600).json()["url"]
    drawn = ours.http.get(f"{link}/preview-image/{folder}/chart.png")
    assert (drawn.content, drawn.headers["content-type"]) == (image.getvalue(), "image/png")
    assert drawn.headers["x-content-type-options"] == "nosniff"
    assert "&lt;script&gt;a&lt;/script&gt;</th>" in ours.http.get(f"{base}/preview/{folder}/t.csv").text
    assert '"patch-added">+&lt;script&gt;' in ours.http.get(f"{base}/preview/outputs/changes.patch").text
    assert [ours.http.get(f"{base}/{way}/{folder}/x.svg").status_code for way in ("preview", "preview-image")] == [
        404
    ] * 2


def test_cancelling_a_job_ends_its_commands(jobs, model):
    task = HeldTask(model)
    job = jobs.plan(task.script.marker, worker="coder")
    task.waiting()
    jobs.post(job, "/cancel")
    jobs.finished(job, "cancelled")
    task.ended()


def test_a_tasks_deadline_ends_its_commands(ours, model):
    """The limit is lowered, by the retry of another task, only once the command runs."""
    task = HeldTask(model)
    tasks = [{"worker": "coder", "description": task.script.marker}, {"worker": "stub", "description": "fail now"}]
    job = ours.submit(tasks=tasks, synthesize=False, limits={"task_retries": 0})
    task.waiting()
    other = ours.until(job, lambda now: now["progress"]["done"] == 1)["tasks"][1]
    ours.post(job, f"/tasks/{other['id']}/retry", limits={"task_seconds": 1}).raise_for_status()
    assert "task_seconds is 1." in ours.finished(job, "failed")["tasks"][0]["error"]
    task.ended()


@pytest.mark.embedded
def test_the_data_folder_is_hidden_and_a_task_goes_on_from_its_last_command_after_kill_9(
    model, tmp_path, tmp_path_factory
):
    task = HeldTask(model)
    (shown := tmp_path_factory.mktemp("shown")).joinpath("rates.csv").touch()
    env = {"TOWPATH_SANDBOX_DIR": tmp_path, "TOWPATH_SANDBOX_FOLDERS": shown}
    with platform(model, env=env, data_dir=shown / "data") as jobs:
        looking = model.script(use("execute", command=f"find {shown} -type f"), say("Done."))
        jobs.finished(jobs.plan(looking.marker, worker="coder"))
        assert re.findall(f"{shown}/(.*)", looking.calls[1].tool_results[0]) == ["rates.csv"]

        job = jobs.plan(task.script.marker, worker="coder")
        task.waiting()
        jobs.host.process.kill()
        task.ended()
        jobs.host.restart()
        task.waiting().kill()
        assert jobs.finished(job)["result"]["text"] == "one two"
    assert not list(tmp_path.iterdir())
