"""The kinds of job. To add one, add it to `KINDS`, and any worker that it needs to graphs.py and langgraph.json."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bench.script import description_of, result_of, spec_of
from tests.support.documents import mail


@dataclass(frozen=True)
class Kind:
    workers: tuple[str, ...]
    """The worker of each task."""
    planned: bool = False
    result: Callable = result_of
    """A task's right result, from its description."""
    answer: Callable | None = None
    """What the user answers to a request of the job."""
    extra: dict = field(default_factory=dict)
    """More fields of the job's spec."""
    documents: Callable | None = None
    """From the job's name: its inputs, and the text that each input must have been read as."""
    needs: dict = field(default_factory=dict)
    """By a task's number, those of the tasks that it needs. Its result begins with theirs."""
    rows: int = 0
    """Makes it a map over so many rows."""

    def row_texts(self, job_name):
        return [description_of(job_name, number) for number in range(self.rows)]

    def tasks(self, job_name):
        return [(worker, description_of(job_name, number)) for number, worker in enumerate(self.workers)]

    def spec(self, job_name):
        if self.rows:
            inputs = {"rows.csv": "\n".join(["text", *self.row_texts(job_name)])}
            wanted = {"rows": "rows.csv", "schema": {"properties": {"result": {"type": "string"}}}}
            return {"prompt": "Do {text}", "inputs": inputs, "map": wanted} | self.extra
        inputs = {"inputs": self.documents(job_name)[0]} if self.documents else {}
        spec = spec_of(self.tasks(job_name), planned=self.planned) | inputs | self.extra
        for number, task in enumerate(spec["tasks"] if self.needs else []):
            task.update(id=f"t{number}", needs=[f"t{need}" for need in self.needs.get(number, ())])
        return spec

    def results(self, job_name):
        results = {}
        for number, (_, description) in enumerate(self.tasks(job_name)):
            given = [results[description_of(job_name, need)] for need in self.needs.get(number, ())]
            results[description] = " ".join([*given, self.result(description)])
        return results


def approve_with_an_edit(request):
    """The edit shows in the result, which proves that the tool ran as it was approved."""
    (action,) = request["value"]["action_requests"]
    arguments = action["args"] | {"description": action["args"]["description"] + "-approved"}
    return {"decisions": [{"type": "edit", "edited_action": {"name": action["name"], "args": arguments}}]}


def message_with_an_attachment(job_name):
    """Each job has contents of its own, or only the first would read them."""
    message = mail(f"Body of {job_name}.", {"a.html": f"<p>Page of {job_name}.</p>".encode()})
    texts = {"inputs/m.eml": f"Body of {job_name}.", "inputs/m.eml.files/a.html": f"Page of {job_name}."}
    return {"m.eml": message.decode()}, texts


KINDS = {
    "document": Kind(("worker",), planned=True, documents=message_with_an_attachment),
    "led": Kind(("worker", "worker")),
    "map": Kind((), rows=4, extra={"limits": {"max_parallel": 2}}),
    "planned": Kind(("worker", "worker"), planned=True),
    "staged": Kind(("worker", "joiner", "joiner"), planned=True, needs={1: (0,), 2: (0, 1)}),
    "approval": Kind(("careful",), result=lambda each: result_of(f"{each}-approved"), answer=approve_with_an_edit),
    "workspace": Kind(
        ("coder",),
        planned=True,
        extra={"inputs": {"log": "result"}, "check": "grep -x 'result of [^ ]*[0-9][.]' log && cmp log /outputs/log"},
    ),
}
