"""Scripts a model for the items of a map, and reads the table back."""

import csv
import io
import json
import re
from collections import Counter

from tests.support.model import Reply, say

LABEL = {"type": "object", "properties": {"label": {"type": "string", "enum": ["even", "odd"]}}}


def tickets(numbers):
    return "id,text\n" + "".join(f"{number:05},Ticket {number} is about locks.\n" for number in numbers)


def label_of(number):
    return "odd" if number % 2 else "even"


def reply(**fields):
    return say(json.dumps(fields))


class Labeller:
    """Labels each ticket by its number. `trouble` has a reply, or a function that gives one or None, by number."""

    def __init__(self, model, trouble=None):
        self.asked, self.trouble = Counter(), trouble or {}
        self.script = model.script(self._answer)
        self.prompt = f"{self.script.marker} Label this: {{text}}"

    def _answer(self, call):
        number = int(re.search(r"Ticket (\d+)", call.text)[1])
        self.asked[number] += 1
        other = self.trouble.get(number)
        return (other if isinstance(other, Reply | None) else other(call)) or reply(label=label_of(number))

    def submit(self, jobs, numbers, options=None, **spec):
        wanted = {"rows": "tickets.csv", "schema": LABEL, **(options or {})}
        return jobs.submit(self.prompt, inputs={"tickets.csv": tickets(numbers)}, map=wanted, **spec)


def all_rows(jobs, job, query=""):
    rows, cursor = [], "0"
    while cursor:
        page = jobs.get(job, f"/rows?limit=1000&cursor={cursor}&{query}")
        rows, cursor = rows + page["items"], page["next"]
    return rows


def csv_rows(jobs, job, path="/files/outputs/table.csv"):
    content = jobs.http.get(jobs.path(job, path)).raise_for_status().content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
