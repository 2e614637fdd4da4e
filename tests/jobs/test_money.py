"""Usage by day, owner, key and model, and owners' monthly budgets. As gpt-4o, `CALL` costs $0.0012."""

import csv
import io
from collections import Counter
from datetime import UTC, datetime

import pytest

import towpath
from tests.support.jobs import eventually
from tests.support.maps import Labeller
from tests.support.model import Reply, say
from tests.support.owners import KEYS

pytestmark = pytest.mark.embedded  # test_provider_trouble.py holds a monthly budget on a cluster
CALL = Reply(tools=[("ls", {"path": "/"})], tokens=(400, 20))


@pytest.fixture
def team(owners, one_month):
    """The payer's jobs, the payer's client and an admin's."""
    payer, admin = (towpath.Client(owners.host.url, KEYS[name]) for name in ("payer", "root"))
    with payer, admin:
        yield owners.member("payer"), payer, admin
        admin.remove_budget("payer")


def tokens(client, **asked):
    found = Counter()
    for row in client.usage(**asked):
        found[row.owner, row.key, row.model] += row.usage.tokens
    return found


def test_usage_is_listed_by_key_and_model_and_outlasts_its_job(owners, team, model):
    jobs, payer, admin = team
    before, worker = tokens(payer), model.script(Reply("Done.", tokens=(400, 20)))
    made = [jobs.plan(worker.marker, worker.marker, worker="researcher"), jobs.plan("spend 840 =cmd")]
    for job in [jobs.finished(job) for job in made]:
        jobs.http.delete(jobs.path(job)).raise_for_status()
    expected = {("payer", "payer", "gpt-4o"): 840, ("payer", "payer", "=cmd"): 840}
    eventually(lambda: tokens(payer) - before == expected)
    assert tokens(admin, owner="payer") == tokens(payer) <= tokens(admin)
    assert {row.cost_usd for row in payer.usage() if row.model == "=cmd"} == {None}
    assert abs((payer.usage()[-1].day - datetime.now(UTC).date()).days) <= 1
    assert payer.usage(until="2020-01-01") == []

    table = list(csv.DictReader(io.StringIO(jobs.http.get("/usage.csv").text)))
    assert {(row["owner"], row["model"]) for row in table} >= {("payer", "'=cmd"), ("payer", "gpt-4o")}
    for path in ("/v1/usage", "/v1/budgets", "/usage", "/usage.csv"):
        assert "payer" not in owners.bob.http.get(path).raise_for_status().text
    for path in (
        "/v1/usage?owner=payer",
        "/usage?owner=payer",
        "/usage.csv?owner=payer",
        "/v1/budgets/payer",
        "/admin",
    ):
        assert owners.bob.http.get(path).status_code == 403
    page = owners.member("root").http.get("/admin").raise_for_status().text
    assert ("payer" in page, "runs every graph" in page) == (True, "does not list its runs" not in page)


def test_parallel_jobs_stop_together_at_a_budget_that_counts_earlier_spending(team, model):
    jobs, payer, admin = team
    earlier = payer.budget("payer").spent_usd
    jobs.finished(jobs.plan(model.script(Reply("Done.", tokens=(4000, 0))).marker, worker="researcher"))
    eventually(lambda: payer.budget("payer").spent_usd == pytest.approx(earlier + 0.01))
    spent = payer.budget("payer").spent_usd
    with pytest.raises(towpath.Forbidden):
        payer.set_budget("payer", 1000)
    assert admin.set_budget("payer", spent + 0.01).spent_usd == spent

    worker = model.script(CALL)
    made = [jobs.plan(*[worker.marker] * 2, worker="researcher") for _ in range(2)] + [jobs.submit(worker.marker)]
    for error in [jobs.finished(job, "failed")["error"] for job in made]:
        assert (error["code"], error["limit"]) == ("budget_exceeded", "monthly_usd")
        assert "its monthly budget is" in error["message"]
    assert len(worker.calls) == 9
    eventually(lambda: payer.budget("payer").spent_usd == pytest.approx(spent + 9 * 0.0012))
    assert "monthly budget" in jobs.http.get(f"/jobs/{made[0]['id']}").raise_for_status().text
    assert jobs.post(made[0], "/retry").status_code == 409

    admin.set_budget("payer", spent + 0.013)
    jobs.post(made[0], "/retry").raise_for_status()
    assert jobs.finished(made[0], "failed")["error"]["limit"] == "monthly_usd"
    assert len(worker.calls) == 11
    eventually(lambda: payer.budget("payer").spent_usd == pytest.approx(spent + 11 * 0.0012))


@pytest.mark.parametrize("owners", ["ours"], indirect=True)
def test_a_spent_budget_stops_maps_graders_and_plain_graphs_until_it_is_removed(team, model):
    jobs, _, admin = team
    admin.set_budget("payer", 0)
    before = tokens(admin, owner="payer").total()
    labeller, grader, never = Labeller(model), model.script(say("Fine.")), jobs.step()
    mapped = labeller.submit(jobs, range(20))
    graded = jobs.plan("say done", prompt=grader.marker, rubric=["Is done"])
    plain = jobs.plan("spend 600", f"log {never}", limits={"max_parallel": 1})
    assert {jobs.finished(job, "failed")["error"]["limit"] for job in (mapped, graded, plain)} == {"monthly_usd"}
    assert (labeller.asked, grader.calls, never.times) == ({}, [], 0)
    jobs.finished(jobs.plan("say free"))

    admin.remove_budget("payer")
    assert admin.budget("payer").monthly_usd is None
    jobs.post(mapped, "/retry").raise_for_status()
    assert jobs.finished(mapped)["usage"]["input_tokens"] == 20 * 10
    eventually(lambda: tokens(admin, owner="payer").total() - before == 600 + 20 * 15)


def test_bad_amounts_and_days_are_refused_with_the_cause(our_owners):
    http = our_owners.member("root").http
    for body in ({"monthly_usd": -1}, {"monthly_usd": True}, {"monthly_usd": None}, {"monthly_usd": 1e30}, {}):
        refusal = http.put("/v1/budgets/payer", json=body)
        assert (refusal.status_code, "monthly_usd" in refusal.text) == (422, True)
    for query in ("since=May", "since=2026-05-02&until=2026-05-01", "since=0001-01-01"):
        assert [http.get(f"{path}?{query}").status_code for path in ("/v1/usage", "/usage")] == [422, 422]
    for query in ("until=0001-01-01", "since=9999-12-31"):
        assert [http.get(f"{path}?{query}").status_code for path in ("/v1/usage", "/usage")] == [200, 200]
