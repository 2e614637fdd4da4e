"""The examples that run code, on the packaged project, with the command that each one's README gives."""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image

from tests.support.hosts import ROOT
from tests.support.jobs import platform
from tests.support.model import say, scripted_model, start, use
from tests.support.sandbox import git_apply
from tests.support.scripts import until_told
from towpath import Client

SANDBOX = {"TOWPATH_SANDBOX": "bubblewrap", "TOWPATH_SANDBOX_PYTHON": sys.executable}
TESTS = "python3 -m unittest discover shop"
ANALYSIS = """
import collections, csv
from PIL import Image, ImageDraw

totals = collections.Counter()
for row in csv.DictReader(open("sales.csv")):
    totals[row["region"]] += int(row["cents"])
csv.writer(open("/outputs/totals.csv", "w")).writerows([("region", "cents"), *sorted(totals.items())])
chart = Image.new("RGB", (400, 200), "white")
for place, cents in enumerate(totals.values()):
    top = 200 - 190 * cents // max(totals.values())
    ImageDraw.Draw(chart).rectangle((100 * place + 10, top, 100 * place + 90, 200), "teal")
chart.save("/outputs/chart.png")
"""


@pytest.fixture(scope="module")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def packaged(model):
    with platform(model, config=ROOT / "langgraph.json", env=SANDBOX) as jobs:
        yield jobs


def readme_arguments(name, folder, script):
    """Copy the example, and return the words of its command."""
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    _, run, prompt, *options = shlex.split(re.search(r"^towpath run .*", (folder / "README.md").read_text(), re.M)[0])
    return [run, f"{prompt} {script.marker}", *options[: options.index("--data-dir")]]


def towpath(jobs, folder, arguments):
    command = [sys.executable, "-m", "towpath_cli", *arguments, "--url", jobs.host.url, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def mending(model, path, old, new):
    coder = model.script(
        use("execute", command=TESTS),
        use("edit_file", file_path=f"/workspace/shop/{path}", old_string=old, new_string=new),
        use("execute", command=TESTS),
        say("Mended."),
    )
    return coder, model.script(start("coder", coder.marker), until_told(1, lambda call: say("It is mended.")))


def test_a_failing_test_ends_in_a_patch_that_applies_and_a_check_that_passed(packaged, model, tmp_path):
    coder, supervisor = mending(model, "prices.py", "> BULK_FROM", ">= BULK_FROM")
    job = towpath(packaged, tmp_path, readme_arguments("bugfix", tmp_path, supervisor))
    assert ["FAILED" in result for result in coder.calls[-1].tool_results] == [True, False, False]
    receipt = packaged.get(job, "/receipt")
    assert (receipt["checks"][-1]["exit_code"], receipt["checks"][-1]["command"].endswith(TESTS)) == (0, True)
    assert list(receipt["outputs"]) == ["outputs/changes.patch"]

    assert subprocess.run(TESTS, shell=True, cwd=tmp_path, capture_output=True, check=False).returncode == 1
    git_apply(tmp_path, {}, (tmp_path / "out" / "changes.patch").read_bytes())
    assert subprocess.run(TESTS, shell=True, cwd=tmp_path, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("edit", [("prices.py", "> BULK_FROM", "> 0"), ("test_prices.py", "== 850", "== 1000")])
def test_a_wrong_patch_never_succeeds(packaged, model, tmp_path, edit):
    _, supervisor = mending(model, *edit)
    _, prompt, _, inputs, _, check, *_ = readme_arguments("bugfix", tmp_path, supervisor)
    with Client(packaged.host.url) as client:
        job = client.submit(prompt, [tmp_path / inputs], check=check).wait(180)
    assert (job.status, job.error.code, job.result) == ("failed", "verification_failed", None)
    assert job.checks[-1].exit_code == 1
    assert "FAILED (failures=1)" in supervisor.calls[-1].text


def test_a_generated_table_ends_in_right_totals_and_a_chart(packaged, model, tmp_path):
    coder = model.script(
        use("write_file", file_path="/tmp/totals.py", content=ANALYSIS),
        use("execute", command="python3 /tmp/totals.py"),
        say("Saved both."),
    )
    deliver = use("submit_result", text="Here they are.", files=["/outputs/totals.csv", "/outputs/chart.png"])
    arguments = readme_arguments(
        "sales", tmp_path, model.script(start("coder", coder.marker), until_told(1, lambda call: deliver))
    )
    subprocess.run([sys.executable, "make_sales.py", "20000"], cwd=tmp_path, check=True)
    job = towpath(packaged, tmp_path, arguments)

    wanted = Counter()
    for _, _, region, cents in list(csv.reader((tmp_path / "sales.csv").read_text().splitlines()))[1:]:
        wanted[region] += int(cents)
    delivered = csv.DictReader((tmp_path / "out" / "totals.csv").read_text().splitlines())
    assert {row["region"]: int(row["cents"]) for row in delivered} == wanted
    assert Image.open(tmp_path / "out" / "chart.png").getpixel((50, 190)) == (0, 128, 128)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["chart.png", "totals.csv"]
    assert packaged.get(job)["checks"][-1]["exit_code"] == 0


def test_a_released_config_goes_on_working_and_says_what_the_sandbox_needs(model):
    advice = 'Add "coder": "towpath_graphs.default:coder" to "graphs" in langgraph.json'
    with platform(model, config=ROOT / "tests/compatibility/release/langgraph.json", env=SANDBOX) as jobs:
        for asked in ({"check": "true"}, {"tasks": [{"worker": "coder", "description": "Run it."}]}):
            refusal = jobs.http.post("/v1/jobs", json={"prompt": "A job.", **asked})
            assert (refusal.status_code, advice in refusal.json()["detail"]) == (422, True)
        supervisor = model.script(start("coder", "Run it."), until_told(1, lambda call: say("It could not run.")))
        assert advice in jobs.finished(jobs.submit(supervisor.marker))["tasks"][0]["error"]
