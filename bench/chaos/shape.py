"""What every job of the chaos run looks like."""

from bench.script import description_of

WORKERS = ("agent", "stepper", "agent", "stepper")
"""The worker of each task. The agent comes from `create_worker`, and the stepper is a plain graph."""
STEPS = {"agent": 2, "stepper": 3}


def tasks_of(number):
    return [(worker, description_of(f"job{number}", index)) for index, worker in enumerate(WORKERS)]


def is_planned(number):
    return bool(number % 2)
