"""Replies that many tests script."""

import json

from tests.support.model import say, use


def until_told(count, then):
    """A supervisor that waits until it has been told of `count` outcomes."""
    return lambda call: then(call) if call.text.count("<task id=") >= count else say("Waiting.")


def is_grader(call):
    return "You are a grader" in call.text


def grade(call, *verdicts):
    criteria = [{"name": name, "passed": not gap, **({"gap": gap} if gap else {})} for name, gap in verdicts]
    result = "needs_revision" if any(gap for _, gap in verdicts) else "satisfied"
    graded = {"result": result, "explanation": "Graded.", "criteria": criteria}
    return say(json.dumps(graded)) if "response_format" in call.body else use("GraderResponse", **graded)
