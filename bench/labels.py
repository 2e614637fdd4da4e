"""The question of the table rows, its tickets, and a model behind a real endpoint that answers it."""

import contextlib
import json
import re
import time

from tests.support.model import say, scripted_model, use

MODEL = "gpt-4o-mini"
LABELS = ("billing", "bug", "other")
PROMPT = "Classify this ticket: {text}"
SCHEMA = {"type": "object", "properties": {"label": {"type": "string", "enum": list(LABELS)}}}


def tickets(numbers):
    text = "Ticket {}: the export of last month's invoices stops halfway, and the page shows no error."
    return [{"id": f"{number:06}", "text": text.format(number)} for number in numbers]


def label_of(number):
    return LABELS[number % len(LABELS)]


class Provider:
    """`sizes` has the characters of each request's body."""

    def __init__(self, url, seconds):
        self.url, self._seconds = url, seconds
        self.env = {"TOWPATH_MODEL": f"openai:{MODEL}", "TOWPATH_MODEL_BASE_URL": url}
        self.sizes = []

    def answer(self, body):
        sent = json.dumps(body, separators=(",", ":"))
        self.sizes.append(len(sent))
        time.sleep(self._seconds)
        answer = {"label": label_of(int(re.search(r"Ticket (\d+)", sent)[1]))}
        return use(body["tools"][0]["function"]["name"], **answer) if body.get("tools") else say(json.dumps(answer))


@contextlib.contextmanager
def provider(seconds=0):
    with scripted_model() as model:
        made = Provider(model.url, seconds)
        model.answer = made.answer
        yield made
