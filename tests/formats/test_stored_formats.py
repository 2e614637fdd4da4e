"""A store of each released format opens whole, and its parked job goes on or says why it cannot."""

import json

import pytest

from tests.formats.record import ENV, HERE, MARKER
from tests.support.archives import unpack
from tests.support.jobs import PROJECT, platform
from tests.support.model import say, scripted_model
from towpath_store.job_record import FORMAT

STORES = sorted(HERE.glob("format-*.tar.xz"))


@pytest.fixture
def model():
    with scripted_model() as endpoint:
        endpoint.script(conclude).marker = MARKER
        yield endpoint


def conclude(call):
    return say(
        "It is 1999." if "answer: 1999" in call.text else "No year came." if '"error"' in call.text else "Waiting."
    )


def data_dir_of(store, folder):
    unpack(store, folder)
    return folder / "data"


def recorded_project(folder, **changes):
    """The test project, with the stub also under the name that format 1 stores. `None` takes a graph away."""
    project = json.loads(PROJECT.read_text())
    graphs = project["graphs"] | {"puppet": project["graphs"]["stub"]} | changes
    project["graphs"] = {name: path for name, path in graphs.items() if path}
    (config := folder / "langgraph.json").write_text(json.dumps(project))
    return config


def job_with(jobs, role):
    [found] = jobs.http.get("/v1/jobs", params={"metadata.role": role}).json()["items"]
    return jobs.get(found)


def test_todays_format_has_a_recorded_store():
    assert HERE / f"format-{FORMAT}.tar.xz" in STORES


@pytest.mark.parametrize("store", STORES, ids=lambda store: store.name)
def test_a_stored_format_opens_and_runs_to_the_end(store, model, tmp_path):
    with platform(model, env=ENV, config=recorded_project(tmp_path), data_dir=data_dir_of(store, tmp_path)) as jobs:
        finished, parked = job_with(jobs, "finished"), job_with(jobs, "parked")
        assert jobs.get(finished, "/receipt")["result"] == finished["result"]
        assert (finished["result"]["text"], finished["result"]["verdict"]) == ("In March.", "passed")
        assert jobs.http.get(jobs.path(finished, "/files/inputs/lease.md")).text == "It renews in March."
        assert jobs.http.get(jobs.path(finished, "/files/outputs/report.md")).text == "The report."

        jobs.answer(parked, parked["requests"][0], 1999)
        done = jobs.finished(parked)
        assert done["result"]["text"] == "It is 1999."
        assert sorted(task["result"] for task in done["tasks"]) == ["answer: 1999", "early"]


@pytest.mark.parametrize(
    ("graph", "replacement", "status", "cause"),
    [
        ("puppet", None, "succeeded", "'puppet'"),
        ("supervisor", None, "failed", "'supervisor'"),
        ("supervisor", "tests.support.project.agents:stock", "failed", "create_supervisor"),
    ],
)
def test_a_parked_job_never_hangs_on_a_graph_that_has_gone(graph, replacement, status, cause, model, tmp_path):
    config = recorded_project(tmp_path, **{graph: replacement})
    with platform(model, env=ENV, config=config, data_dir=data_dir_of(STORES[0], tmp_path)) as jobs:
        parked = job_with(jobs, "parked")
        jobs.answer(parked, parked["requests"][0], 1999)
        done = jobs.finished(parked, status)
        assert cause in (
            done["error"]["message"] if done["error"] else "".join(t["error"] or "" for t in done["tasks"])
        )
