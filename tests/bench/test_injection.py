"""A seeded sample of `python -m bench.injection`, and proof that its audit can fail."""

import copy
import dataclasses

import pytest

from bench.audit import audit, sort_runs
from bench.injection.kinds import KINDS
from bench.injection.run import FAULTS, list_cases, run, sample
from bench.injection.servers import servers
from bench.injection.trial import Case, Trial

SEED = 0


@pytest.fixture(scope="module")
def embedded():
    with servers("embedded") as started:
        yield started


def check_sample(system, count):
    cases = list_cases(system)
    assert len(cases) > 1000
    report = run(system, sample(cases, count, SEED))
    assert {str(trial.case): trial.findings for trial in report.broken} == {}
    assert set(+report.struck) == set(FAULTS)


def test_a_sample_of_faults_breaks_no_job(embedded):
    check_sample(embedded, 40)


@pytest.mark.services
def test_a_sample_of_faults_breaks_no_job_on_two_replicas():
    with servers("cluster") as system:
        check_sample(system, 10)


@pytest.mark.parametrize(
    "name",
    [
        "led:error:job.insert-checkpoints.2",
        "led:error:job.insert-checkpoints.7",
        "led:cancel:job.insert-checkpoints.7",
        "planned:error:task1.insert-checkpoints.2",
        "planned:error:task1.insert-checkpoints.5",
        "planned:error:task1.update-runs.1",
        "planned:error:task1.update-runs.2",
    ],
)
def test_a_case_that_has_broken_a_job_no_longer_does(embedded, name):
    report = run(embedded, [Case(*name.split(":"))])
    assert [trial.findings for trial in report.broken] == []
    assert report.struck.total() == 1


def test_a_write_that_the_job_does_not_make_is_reported_and_not_counted(embedded):
    report = run(embedded, [case := Case("planned", "crash", "job.insert-job-head.999")])
    assert (report.unreached, report.struck.total()) == ([case], 0)


def test_a_job_that_never_ends_is_found_hung(embedded, monkeypatch):
    monkeypatch.setitem(KINDS, "unanswered", dataclasses.replace(KINDS["approval"], answer=lambda request: "Hm."))
    trial = Trial(embedded, Case("unanswered", "none", ""), patience=0.5)
    trial.follow()
    assert [finding.kind for finding in trial.findings] == ["hung"]


@pytest.fixture(scope="module")
def retried(embedded):
    """A real job, one of whose tasks failed once and was retried."""
    trials = []
    run(embedded, [Case("led", "error", "task1.insert-checkpoints.4")], on_trial=trials.append)
    return trials[0].evidence


def rerun_of(evidence):
    return next((task, runs) for task in evidence.job["tasks"] if len(runs := evidence.runs[task["id"]]) > 1)


def findings_of(evidence, original):
    results = {task["description"]: task["result"] for task in original.job["tasks"]}
    return {finding.kind for finding in audit(evidence, results, planned=False)}


def test_the_audit_takes_a_retry_for_a_retry(retried):
    assert sort_runs(*rerun_of(retried)) == {"retry": 1}
    assert findings_of(retried, retried) == set()


def say_waiting(evidence):
    evidence.job["result"]["text"] = evidence.state["job_result"]["text"] = "Waiting."


def run_an_order_twice(evidence):
    _, (first, second) = rerun_of(evidence)
    second["metadata"] = first["metadata"]


def run_a_finished_task_again(evidence):
    _, runs = rerun_of(evidence)
    runs.append(runs[-1] | {"metadata": {"towpath_order": "another"}})


def start_a_second_thread(evidence):
    evidence.messages["another"] = next(iter(evidence.messages.values()))


def give_a_task_its_description_twice(evidence):
    next(iter(evidence.messages.values())).extend(next(iter(evidence.messages.values()))[:1])


def lose_a_task_everywhere(evidence):
    lost = evidence.job["tasks"].pop()["id"]
    del evidence.messages[lost], evidence.runs[lost], evidence.state["async_tasks"][lost]


def lose_a_thread(evidence):
    del evidence.runs[evidence.messages.popitem()[0]]


def forget_a_task(evidence):
    evidence.state["async_tasks"].popitem()


def leave_a_task_open(evidence):
    next(iter(evidence.state["async_tasks"].values()))["status"] = "running"


def tell_everything_twice(evidence):
    evidence.state["messages"] *= 2


def leave_a_run_going(evidence):
    evidence.runs[evidence.job["id"]][-1]["status"] = "running"


def restart_the_supervisor_in_a_loop(evidence):
    evidence.runs[evidence.job["id"]] *= 20


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        (say_waiting, "wrong result"),
        (run_an_order_twice, "duplicate task"),
        (run_a_finished_task_again, "duplicate task"),
        (start_a_second_thread, "duplicate task"),
        (give_a_task_its_description_twice, "duplicate task"),
        (lose_a_task_everywhere, "missing task"),
        (lose_a_thread, "missing task"),
        (forget_a_task, "disagreement"),
        (leave_a_task_open, "disagreement"),
        (tell_everything_twice, "outcome not told once"),
        (leave_a_run_going, "hung"),
        (restart_the_supervisor_in_a_loop, "restart loop"),
        (lambda evidence: evidence.job.update(status="failed"), "failed"),
    ],
)
def test_the_audit_finds_each_kind_of_damage(retried, damage, kind):
    damage(damaged := copy.deepcopy(retried))
    assert findings_of(damaged, retried) == {kind}
