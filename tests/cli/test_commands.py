"""The commands against a standing server."""

import json
import os

import pytest

from tests.support.hosts import free_port
from tests.support.jobs import eventually
from tests.support.model import Reply, refuse, say, use
from towpath_cli.doctor.storage import check_storage
from towpath_server import ServerSettings


@pytest.fixture(autouse=True)
def jobs(keyless, home):
    os.environ["TOWPATH_DATA_DIR"] = str(keyless.host.data_dir)
    (home / "a.txt").write_text("Some text.")
    return keyless


def test_a_submitted_job_is_found_by_the_start_of_its_id(towpath, jobs):
    submitted = towpath("submit", "say hello", "-i", "a.txt", "--each", "stub", "--no-synthesize", "--meta", "k=v=1")
    job = submitted.out.strip()
    assert submitted.err.strip() == f"{jobs.host.url}/jobs/{job}"
    watched = towpath("watch", job[:6])
    assert watched.out == towpath("result", job[:6]).out == "hello\n"
    assert f"job {job[:8]} succeeded" in watched.err
    assert "stub a.txt" in towpath("status", submitted.err).out
    task = json.loads(towpath("status", job, "--json").out)["tasks"][0]["id"]
    assert "[assistant]\nhello" in towpath("status", job, "--task", task[:4]).out
    assert [line.split()[0] for line in towpath("list", "--meta", "k=v=1").out.splitlines()] == ["ID", job[:8]]
    assert json.loads(towpath("result", job, "--receipt").out)["job_id"] == job
    assert "Input files: /inputs/a.txt" in towpath("status", job, "--task", "supervisor").out
    link = towpath("share", job, "--for", "5m").out.strip()
    assert "say hello" in jobs.http.get(link).text
    towpath("share", job, "--end")
    assert jobs.http.get(link).status_code == 404
    towpath("delete", job[:8])
    assert "no job" in towpath("status", job[:8], code=1).err


def test_an_ambiguous_start_names_the_candidates(towpath, jobs):
    seen = {}
    while (job := jobs.plan("say hi")["id"])[0] not in seen:
        seen[job[0]] = job
    assert job in towpath("cancel", job[0], code=2).err


def test_a_result_with_a_schema_is_json_and_its_files_are_saved(towpath, model, home):
    (home / "schema.json").write_text('{"type": "object", "required": ["n"]}', encoding="utf-8-sig")
    script = model.script(
        use("write_file", file_path="/outputs/deep/report.md", content="# Report"),
        use("submit_result", text="Three.", data={"n": 3}, citations=[{"path": "a.txt", "line": 1, "quote": "Some"}]),
    )
    ran = towpath(
        "run", script.marker, "--schema", "schema.json", "-o", "saved", "--model", "openai:gpt-4o", "-i", "a.txt"
    )
    assert json.loads(ran.out) == {"n": 3}
    assert "Source: a.txt:1: Some" in ran.err
    assert (home / "saved/deep/report.md").read_text() == "# Report"


def test_text_cannot_drive_the_terminal_or_pass_as_markup(towpath, model):
    text = "[bold]a[/nope] :smile:\x1b[2J\x1b]0;title\x07\x9b1mb\r\x08"
    script = model.script(say(text))
    ran = towpath("run", f"{text} {script.marker}")
    assert ran.out == "[bold]a[/nope] :smile:b\n"
    job = ran.err.split()[1][:8]
    for shown in (towpath("status", job).out, towpath("list", script.marker).out):
        assert "[bold]a[/nope] :smile:b mark" in shown
    as_json = towpath("result", job, "--json").out
    assert json.loads(as_json)["text"] == text.strip()
    assert all(line.isprintable() for line in as_json.split("\n"))


def test_a_wrong_provider_key_fails_the_job_with_the_cause(towpath, model):
    script = model.script(refuse(401, "Incorrect API key provided"), say("Better."))
    failed = towpath("run", script.marker, code=1)
    assert failed.out == ""
    assert "Incorrect API key" in failed.err
    job = failed.err.split()[1][:8]
    assert json.loads(towpath("retry", job, "--max-tokens", 999_999, "--json").out)["limits"]["max_tokens"] == 999_999
    assert towpath("watch", job).out == "Better.\n"


def test_a_job_over_budget_names_a_retry_that_works(towpath, model):
    script = model.script(use("ls", path="/"), say("Done."))
    hint = towpath("run", script.marker, "--max-tokens", 15, code=1).err.split("`towpath ")[1].split("`")[0].split()
    towpath(*hint)
    assert towpath("watch", hint[1]).out == "Done.\n"


def test_a_monthly_budget_is_set_reached_and_removed_and_usage_is_listed(towpath, model):
    marker = model.script(Reply("Done.", tokens=(4000, 0))).marker
    try:
        assert towpath("budget", "local", "0").out.split()[-2:] == ["$0.00", "$0.00"]
        assert "monthly budget" in towpath("run", marker, code=1).err
    finally:
        assert "none" in towpath("budget", "local", "--remove").out
    towpath("run", marker)
    [row] = [row for row in json.loads(towpath("usage", "--json").out)["items"][::-1] if row["model"] == "gpt-4o"][:1]
    assert f"{row['input_tokens']:,}" in towpath("usage").out
    assert f"{row['day']},local,,gpt-4o,{row['input_tokens']}," in towpath("usage", "--csv").out
    assert json.loads(towpath("budget", "--json").out)["items"][0]["spent_usd"] >= row["cost_usd"] >= 0.01


def test_a_job_is_compacted(towpath, jobs, model):
    hold = jobs.step()
    job = jobs.submit(model.script(use("ls", path="/"), use("hold", name=str(hold)), say("Done.")).marker)
    hold.begun()
    towpath("compact", job["id"])
    hold.open()
    assert [each["trigger"] for each in jobs.finished(job)["compactions"]] == ["user"]


def test_one_task_is_cancelled_and_retried(towpath, jobs):
    step = jobs.step()
    job = jobs.plan(f"wait {step}\nsay through")
    step.begun()
    assert "no result yet" in towpath("result", job["id"], code=1).err
    task = jobs.get(job)["tasks"][0]["id"][:8]
    towpath("cancel", job["id"], "--task", task)
    towpath("watch", job["id"], code=1)
    step.open()
    towpath("retry", job["id"], "--task", task)
    last = json.loads(towpath("watch", job["id"], "--json").out.splitlines()[-1])
    assert last["result"]["text"] == "through"


@pytest.mark.parametrize(
    ("words", "heard"),
    [(["yes"], "logged first"), (["reject", "not", "today"], "not today"), (["edit", '{"name": "b"}'], "logged b")],
)
def test_an_approval_is_answered_in_words(towpath, jobs, model, words, heard):
    script = model.script(use("publish", name="first"), lambda call: say(f"{call.tool_results} {'hurry' in call.text}"))
    job = jobs.submit(script.marker)["id"]
    jobs.asking(job)
    assert 'Approve publish {"name": "first"}' in towpath("status", job).out
    assert "approve, reject" in towpath("answer", job, "yes but not now", code=2).err
    towpath("send", job, "please", "hurry")
    towpath("answer", job, *words)
    result = towpath("watch", job).out
    assert heard in result
    assert result.endswith("True\n")


def test_of_several_questions_one_must_be_chosen(towpath, jobs):
    job = jobs.plan("ask First?", "ask Second?")["id"]
    first = next(each for each in jobs.asking(job, 2) if each["value"] == "First?")
    assert "Second?" in towpath("answer", job, "42", code=2).err
    towpath("answer", job, "42", "--request", first["id"][:5])
    towpath("answer", job, "--value", '{"n": 1}')
    jobs.finished(job)
    assert [task["result"] for task in jobs.get(job)["tasks"]] == ["answer: 42", "answer: {'n': 1}"]


def test_in_a_pipe_run_says_how_to_answer_and_goes_on_once_that_is_done(towpath, spawn):
    running = spawn("run", "ask Which colour?", "-i", "a.txt", "--each", "stub", "--no-synthesize")
    running.says("Answer with")
    command = running.err.split("Answer with `towpath ")[1].split("`")[0]
    towpath(*command.replace("ANSWER", "blue").split())
    assert running.end().out == "answer: blue\n"


def test_on_a_terminal_run_draws_a_tree_and_asks(spawn, terminal):
    words = ("run", "ask Which colour?", "-i", "a.txt", "--each", "stub", "--no-synthesize")
    running = spawn(*words, **terminal.streams)
    terminal.shows("Your answer")
    terminal.type("green\n")
    terminal.shows("Delivered")
    assert running.end().out == "answer: green\n"
    terminal.shows("└─ ")


def test_a_prompt_that_is_answered_elsewhere_goes_away_with_what_was_typed_at_it(spawn, terminal, jobs):
    job = jobs.plan("ask First?\nask Second?")
    watching = spawn("watch", job["id"], **terminal.streams)
    terminal.shows("Your answer")
    terminal.type("half an ans")
    jobs.answer(job, jobs.asking(job)[0], "from the page")
    terminal.shows("no longer open")
    terminal.shows("Your answer", times=2)
    terminal.type("green\n")
    terminal.shows("Delivered")
    assert watching.end().out.endswith("answer: green\n")


def test_a_schedule_is_added_paused_run_shown_and_removed(towpath, jobs):
    options = ("--timezone", "Asia/Tokyo", "--notify", "mail")
    made = towpath("schedule", "add", "0 9 29 2 *", "Yearly.", "-i", "a.txt", *options).out.strip()
    assert "Asia/Tokyo" in towpath("schedule", "list").out
    towpath("schedule", "pause", made[:4])
    job = towpath("schedule", "run", made[:4]).out.strip()
    assert "paused" in towpath("schedule", "list").out
    towpath("schedule", "resume", made[:4])
    shown = towpath("schedule", "show", made[:4]).out
    assert all(
        fact in shown for fact in ("a.txt", "Notify  mail", "max_parallel 16", "-02-29 09:00:00+09:00", f"\n{job[:8]}")
    )
    towpath("schedule", "remove", made[:4])
    assert made not in [each["id"] for each in json.loads(towpath("schedule", "list", "--json").out)["items"]]
    eventually(lambda: jobs.get(job)["webhook_attempts"])  # or its mail would arrive during another test


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", " "], "prompt is empty"),
        (["run", "Go.", "-i", "absent"], "'absent' does not exist"),
        (["run", "Go.", "-i", "../absent"], "'../absent' does not exist"),
        (["run", "Go.", "-i", "a.txt", "--each", "nobody"], "no worker named 'nobody'"),
        (["run", "Go.", "--max-tokens", "0"], "max_tokens"),
        (["run", "Go.", "--schema", "a.txt"], "not valid JSON"),
        (["run", "Go.", "--meta", "label"], "KEY=VALUE"),
        (["run", "Go.", "--model", "openai:another"], "sets its own models"),
        (["run", "Go.", "--data-dir", "new", "--config", "a.txt"], "a.txt is not valid JSON"),
        (["run", "Go.", "--data-dir", "a.txt"], "Cannot use"),
        (["submit", "Go.", "--url", "localhost:1"], "not a server's address"),
        (["schedule", "add", "sometimes", "Go."], "cron"),
        (["serve", "--port", "0", "--host", "0.0.0.0", "--config", "absent.json"], "Cannot read"),
        (["serve", "--port", "0", "--host", "0.0.0.0"], "--allow-unauthenticated"),
        (["serve", "--port", "0", "--log-level", "loud"], "TOWPATH_LOG_LEVEL"),
    ],
)
def test_bad_input_gets_one_line_and_makes_no_job(towpath, jobs, words, cause):
    def made():
        """Other tests' schedules and deletions change the list too."""
        return {job["id"] for job in jobs.http.get("/v1/jobs").json()["items"] if job["prompt"].strip() in ("Go.", "")}

    before = made()
    refused = towpath(*words, code=2)
    assert cause in refused.err
    assert (refused.out, refused.err.count("\n")) == ("", 1)
    assert made() <= before


def test_a_named_server_that_is_down_is_not_replaced(towpath):
    os.environ["TOWPATH_URL"] = f"http://127.0.0.1:{free_port()}"
    assert os.environ["TOWPATH_URL"] in towpath("list", code=1).err


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("DATABASE", "postgresql+psycopg://tp:SEKRET@127.0.0.1:{}/db"),
        ("DATABASE", "postgresql://tp:50%SEKRET@127.0.0.1:{}/db"),
        ("REDIS", "redis://:SEKRET/x@127.0.0.1:{}"),
        ("REDIS", "redis://:SEKRET@127.0.0.1:{}?foo=1"),
    ],
)
def test_doctor_names_half_a_cluster_and_a_malformed_url_without_its_password(name, url):
    half, malformed = check_storage(ServerSettings(**{f"{name.lower()}_url": url.format(free_port())}))
    assert "needs both" in half.detail
    assert f"TOWPATH_{name}_URL is not like" in malformed.detail
    assert "SEKRET" not in malformed.detail


def test_doctor_finds_what_is_wrong(spawn, jobs, model, home):
    (home / "agents.py").write_text(
        "from towpath_graphs import create_supervisor\n"
        "supervisor = create_supervisor(None, [\n"
        f"  dict(name='up', description='.', graph_id='stub', url='{jobs.host.url}'),\n"
        f"  dict(name='wrong', description='.', graph_id='absent', url='{jobs.host.url}'),\n"
        f"  dict(name='down', description='.', graph_id='stub', url='http://127.0.0.1:{free_port()}'),\n"
        "  dict(name='unlisted', description='.', graph_id='absent')])"
    )
    project = {"graphs": {"supervisor": "./agents.py:supervisor"}, "http": {"app": "towpath_api.app:app"}}
    (home / "langgraph.json").write_text(json.dumps(project))
    os.environ.update(model.env)
    found = json.loads(spawn("doctor", "--json").end(1).out)["items"]
    assert found.pop(2)["subject"] == "scans"
    assert [(each["subject"], each["level"]) for each in found] == [
        *((subject, "ok") for subject in ("server", "storage", "config")),
        ("model", "problem"),
        *(("worker", level) for level in ("ok", "problem", "problem", "problem")),
    ]
    assert "No script has a marker" in found[3]["detail"]


def test_a_job_file_ends_partial_says_so_and_is_retried(towpath, jobs, model, home):
    step, script = jobs.step(), model.script(say("An answer."))
    tasks = [
        {"id": "first", "worker": "stub", "description": f"flaky {step} 1"},
        {"id": "second", "worker": "stub", "description": "say b", "needs": "first"},
    ]
    (home / "job.json").write_text(json.dumps({"prompt": script.marker, "inputs": {"n.md": "Text."}, "tasks": tasks}))
    ran = towpath("run", "-f", "job.json", "--task-retries", 0)
    job = ran.err.split()[1].rstrip(":")
    assert ran.out == "An answer.\n"
    assert "The result is partial. Task first (stub) failed" in ran.err
    assert "/inputs/n.md" in script.calls[0].text
    assert towpath("result", job, "--require-complete", code=3).out == "An answer.\n"
    assert " partial " in towpath("list", script.marker).out
    assert "It needs first, which failed." in towpath("status", job).out
    towpath("retry", job)
    towpath("watch", job, "--require-complete")

    schedule = json.loads(towpath("schedule", "add", "@yearly", "-f", "job.json", "--ask", "--json").out)
    towpath("schedule", "remove", schedule["id"])
    assert (schedule["job"]["ask"], schedule["job"]["tasks"][1]["needs"]) == (True, ["first"])
