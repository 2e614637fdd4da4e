"""What the scripted model of the fault tests replies. It reads none of the wording of Towpath's prompts.

A conversation is a list of (role, text) pairs, with the roles of Chat Completions. A reply is a text and a list of
(tool, arguments) pairs. A reply depends on the conversation alone, so a step that runs again gets the same one.
"""

import json
import re

_WANTED = re.compile(r"Give (\S+) to (\w+)\.")
_DESCRIPTION = re.compile(r"[\w-]+/task\d+")
_RESULT = re.compile(rf"result of {_DESCRIPTION.pattern}[\w-]*\.")


def description_of(job_name, number):
    return f"{job_name}/task{number}"


def result_of(description):
    return f"result of {description}."


def spec_of(tasks, *, planned):
    """A job of these (worker, description) tasks, whose result is their results in order."""
    spec = {"prompt": " ".join(f"Give {description} to {worker}." for worker, description in tasks)}
    plan = [{"worker": worker, "description": description} for worker, description in tasks]
    return spec | {"tasks": plan, "synthesize": False} if planned else spec


def supervise(conversation):
    """Start the tasks that the prompt names, and answer with their results once all have been told."""
    wanted = _WANTED.findall(next(text for role, text in conversation if role == "user"))
    if all(role != "assistant" for role, _ in conversation):
        return "", [("start_async_task", {"subagent_type": worker, "description": each}) for each, worker in wanted]
    told = {result for role, text in conversation if role != "assistant" for result in _RESULT.findall(text)}
    return "\n\n".join(sorted(told)) if len(told) >= len(wanted) else "Waiting.", []


def work(conversation, steps):
    """Call the tool `step` that many times, and answer with its last result."""
    description = _DESCRIPTION.search(next(text for role, text in conversation if role == "user"))[0]
    results = [text for role, text in conversation if role == "tool"]
    if len(results) < steps:
        return "", [("step", {"description": description, "number": len(results)})]
    return " ".join(_RESULT.findall(results[-1])) or results[-1], []


def code(conversation):
    """Build the result up in a file. A command that is lost or runs twice changes it."""
    description = _DESCRIPTION.search(next(text for role, text in conversation if role == "user"))[0]
    results = [text for role, text in conversation if role == "tool"]
    commands = [f"printf ' of {description}' >> log", "printf . >> log; cp log /outputs; cat log"]
    if len(results) < len(commands):
        return "", [("execute", {"command": commands[len(results)]})]
    return results[-1].partition("\n")[0], []


def fill_row(conversation):
    """Answer one item of a map."""
    found = _DESCRIPTION.search(conversation[-1][1])
    return json.dumps({"result": found and result_of(found[0])}), []


def join(conversation):
    """Answer with the results that the task was given, and then its own."""
    opening = next(text for role, text in conversation if role == "user")
    return " ".join([*_RESULT.findall(opening), result_of(_DESCRIPTION.findall(opening)[-1])]), []
