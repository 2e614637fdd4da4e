"""Scripts a stand-in for each role of one job, and runs the job."""

import base64
import json
import threading
from collections.abc import Callable
from typing import Any

import pytest

from tests.providers.standin import Call, Reply, Request, StandIn, Trouble
from tests.support.jobs import eventually
from towpath import Client

GUIDE = "Mooring\nYou may moor for up to fourteen days.\n" + "A line about locks and weirs.\n" * 60
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
INPUTS = {"guide.md": GUIDE, "map.png": base64.b64decode(PIXEL), "empty.md": ""}
ANSWER, CRITERION = "Fourteen days.", "It gives a number of days"
PATIENCE = 180
Step = Reply | Trouble | Callable[[Request], Reply | Trouble]
CLAUDE, GPT, GEMINI = "anthropic:claude-sonnet-5-5", "openai:gpt-5.6", "google_genai:gemini-3.8-flash"
COMPATIBLE = "compatible:deepseek-r1:8b"
HOSTED = (CLAUDE, GPT, GEMINI)
EVERY = (*HOSTED, COMPATIBLE)


def streamed(*models):
    """The same models as a user's own instances that stream."""
    return [f"{model}+stream" for model in models]


def on(*models):
    return pytest.mark.parametrize("scenario", models, indirect=True)


def call(name: str, **args: Any) -> Reply:
    return Reply(calls=[Call(name, args)])


def start(*workers: str) -> Reply:
    calls = [Call("start_async_task", {"description": "How long may I moor?", "subagent_type": w}) for w in workers]
    return Reply("Starting.", calls)


READ, LIST = call("read_file", file_path="/inputs/guide.md"), call("ls", path="/inputs")
WAIT, DONE, SUBMIT = Reply("Waiting."), Reply(ANSWER), call("submit_result", text=ANSWER)


class Scenario:
    """One case on one model. Each role takes its steps in order, and repeats the last."""

    def __init__(self, client: Client, provider: StandIn, model: str) -> None:
        self.client, self.provider, self.model = client, provider, model
        self.steps: dict[str, list[Step]] = {"worker": [READ, DONE], "summary": [Reply("It read the guide.")]}
        self.go = threading.Event()
        """Workers are held until the supervisor has parked, so that every job parks and wakes."""
        self.job: Any = None
        provider.script = self._next
        provider.seen.clear()
        provider.cache.clear()

    def _next(self, request: Request) -> Reply | Trouble:
        role = role_of(request)
        if role == "worker":
            self.go.wait(PATIENCE)
        steps = self.steps[role]
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        return step(request) if callable(step) else step

    def submit(self, spec: dict[str, Any] | None = None, **steps: list[Step]) -> None:
        self.steps |= steps
        self.job = self.client.submit("How long may I moor?", INPUTS, model=self.model, **(spec or {}))

    def until(self, reached: Callable[[Any], Any]) -> None:
        def probe() -> Any:
            self.job = self.job.refresh()
            return reached(self.job) or self.job.finished

        eventually(probe, PATIENCE, lambda: f"It is stuck at: {self.job.activity}")

    def parked(self) -> None:
        self.until(lambda job: job.timeline and job.timeline[-1].kind == "waiting")

    def settle(self) -> Any:
        self.go.set()
        self.job = self.job.wait(PATIENCE)
        return self.job

    def succeeds(self) -> Any:
        job = self.settle()
        assert job.status == "succeeded", f"{job.status}: {job.error and job.error.message}"
        assert not (errors := [task.error for task in job.tasks if task.error]), f"a task failed: {errors[0]}"
        return job

    def run(self, spec: dict[str, Any] | None = None, **steps: list[Step]) -> Any:
        parks = any(step in (WAIT, Reply()) for step in steps.get("supervisor", ()))  # before the job takes any
        self.submit(spec, **steps)
        if parks:
            self.parked()
        return self.succeeds()

    def task(self, *steps: Step, worker: str = "researcher") -> Any:
        """A planned job of one task, so that only a worker calls the model."""
        plan = [{"worker": worker, "description": "How long may I moor?"}]
        self.submit({"tasks": plan, "synthesize": False}, worker=list(steps))
        return self.settle()

    def by(self, role: str) -> list[Any]:
        return [each for each in self.provider.seen if each.tokens and role_of(each.request) == role]


def role_of(request: Request) -> str:
    if request.texts[0].startswith("Summarise this part"):
        return "summary"
    if request.texts[0].startswith("The work to grade"):
        return "grader"
    if "You are now a subagent" in request.system:
        return "inline"
    return "supervisor" if "You supervise" in request.system else "worker"


def structured(name: str, value: dict[str, Any]) -> Step:
    return lambda request: Reply(json.dumps(value)) if request.wants_json else call(name, **value)


def answered(job: Any) -> None:
    assert job.status == "succeeded", f"{job.status}: {job.error and job.error.message}"
    assert job.result.text == ANSWER, f"succeeded with {job.result.text!r}"


def fails_at_once(scenario: Scenario, job: Any, saying: str, most_calls: int = 1) -> None:
    assert job.status == "failed", f"{job.status} with {job.result and job.result.text!r}"
    assert saying in job.error.message, f"after {len(scenario.provider.seen)} calls it says: {job.error.message}"
    assert len(scenario.provider.seen) <= most_calls, f"it took {len(scenario.provider.seen)} calls"
