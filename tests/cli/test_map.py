"""`map` and `rows`, and what other commands show of a map."""

import csv
import json
import os
import threading

import pytest

from tests.support.maps import Labeller, label_of, reply, tickets
from tests.support.model import say

FIELD = ("--field", "label:even,odd:Whether the number is even", "--model", "openai:gpt-4o")


@pytest.fixture(autouse=True)
def jobs(keyless, home):
    os.environ["TOWPATH_DATA_DIR"] = str(keyless.host.data_dir)
    (home / "tickets.csv").write_text(tickets(range(1, 31)))
    return keyless


def saved(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_a_sample_shows_its_rows_and_the_cost_and_the_whole_reuses_them(towpath, model, home):
    labeller = Labeller(model)
    command = ("map", labeller.prompt, "--rows", home / "tickets.csv", *FIELD)
    sample = towpath(*command, "--sample", 3, "--max-tokens", 400)
    assert [line.split()[:2] + line.split()[-1:] for line in sample.out.splitlines()] == [
        ["#", "id", "label"],
        *([str(number), f"{number:05}", "even"] for number in (6, 16, 26)),
    ]
    assert "$" in sample.err.partition("All 30 would take about")[2]
    assert "For the whole, give --max-tokens 570." in " ".join(sample.err.split())
    whole = towpath(*command, "-o", "out/table.csv")
    assert len(whole.out.splitlines()) == 11
    assert [row["label"] for row in saved(home / "out/table.csv")] == [label_of(number) for number in range(1, 31)]
    assert set(labeller.asked.values()) == {1}
    towpath(*command, "--no-reuse", "-o", "table.jsonl")
    assert set(labeller.asked.values()) == {2}
    assert len((home / "table.jsonl").read_text().splitlines()) == 30


def test_failed_rows_are_named_and_give_their_own_exit_code(towpath, model, home):
    labeller = Labeller(model, {20: say("No idea.")})
    ran = towpath("map", labeller.prompt, "--rows", "./tickets.csv", "-i", "tickets.csv", *FIELD, "-o", "t.csv", code=3)
    assert "Row 20 failed" in ran.err
    assert [row["id"] for row in saved(home / "t.csv") if row["error"]] == ["00020"]
    job = ran.err.split()[1][:8]
    assert [line.split()[1] for line in towpath("rows", job, "--status", "failed").out.splitlines()] == ["id", "00020"]
    assert len(json.loads(towpath("rows", job, "--json").out)["items"]) == 30
    assert "Ticket 3 is about locks." in towpath("status", job).out
    assert towpath("watch", job).out == ran.out


def test_a_map_in_which_no_row_succeeds_fails(towpath, model):
    script = model.script(lambda call: say("No idea."))
    assert "No row succeeded" in towpath("map", script.marker, "-i", "tickets.csv", *FIELD, code=1).err


def test_cells_stay_text_in_the_terminal(towpath, model, home):
    text = "[bold]a[/nope]\x1b[2J\x1b]0;title\x07\nb"
    (home / "odd.jsonl").write_text(json.dumps({"[red]\x1b[1mname": text}))
    script = model.script(lambda call: reply(note=text, tags=["x", "y"], due=None))
    fields = ("--field", "note", "--field", "tags:list", "--field", "due:date", "--model", "openai:gpt-4o")
    heading, row = towpath("map", script.marker, "--rows", "odd.jsonl", *fields).out.splitlines()
    assert heading.split() == ["#", "[red]name", "note", "tags", "due"]
    assert row.split() == ["1", "[bold]a[/nope]", "b", "[bold]a[/nope]", "b", "x;", "y", "null"]


def test_a_terminal_shows_the_bar_and_the_first_rows_while_the_map_runs(towpath, spawn, terminal, model, home):
    release = threading.Event()
    labeller = Labeller(model, {30: lambda call: release.wait(400) and None})
    job = towpath("map", labeller.prompt, "--rows", "tickets.csv", *FIELD, "--detach").out.strip()
    watching = spawn("watch", job, **terminal.streams)
    try:
        for text in ("96%", "left", "Ticket 2 is about locks.", "even"):
            terminal.shows(text)
        towpath("rows", job, "-o", "so-far.csv")
    finally:
        release.set()
    assert [row["id"] for row in saved(home / "so-far.csv") if not row["label"]] == ["00030"]
    terminal.shows("Save the table")
    watching.end()


def test_a_schedule_can_be_a_map(towpath):
    made = towpath("schedule", "add", "0 0 29 2 *", "Label {text}", "--rows", "tickets.csv", *FIELD, "--json")
    schedule = json.loads(made.out)
    assert schedule["job"]["map"]["rows"] == "tickets.csv"
    assert "Field   label" in towpath("schedule", "show", schedule["id"]).out
    towpath("schedule", "remove", schedule["id"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--rows", "tickets.csv"], "--field"),
        (["-i", "tickets.csv"], "--field"),
        (["--rows", "tickets.csv", "--field", "a:colour"], "unknown type 'colour'"),
        (["--rows", "nope.csv", *FIELD], "'nope.csv' does not exist"),
        (["--rows", ".", *FIELD], "is a folder"),
        (["--rows", "tickets.csv", "--files", "*", *FIELD], "either --rows or --files"),
        (["--rows", "tickets.csv", "--item-schema", "s.json", *FIELD], "either --field or --item-schema"),
        (["--rows", "tickets.csv", "-o", "table.pdf", *FIELD], ".csv, .xlsx or .jsonl"),
        (["--rows", "tickets.csv", "-o", "tickets.csv", *FIELD], "would replace it"),
        (["--rows", "tickets.csv", "-o", "t.csv", "--detach", *FIELD], "--detach"),
        (["--rows", "tickets.csv", "--sample", "0", *FIELD], "sample"),
        (["--rows", "tickets.csv", *FIELD], "The columns are: id, text"),
    ],
)
def test_misuse_is_named(towpath, words, cause):
    assert cause in towpath("map", "Label {body}", *words, code=2).err
