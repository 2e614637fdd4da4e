"""What every job of the chaos run looks like."""

TASKS = 5
STEPS = 3


def descriptions(prompt):
    return [f"{prompt}/task{number}" for number in range(TASKS)]


def result_of(description):
    return f"result of {description}."
