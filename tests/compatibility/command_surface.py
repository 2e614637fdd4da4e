"""Lists the installed Towpath's commands, flags, exit codes and JSON output, one fact a line."""

import contextlib
import enum
import io
import json
import os
import re
import runpy
import signal
import subprocess
import sys
from unittest import mock

import typer

import towpath_cli
from tests.compatibility.servers import KEY


def _call(main, *arguments):
    """The exit code and the standard output."""
    with mock.patch.object(sys, "argv", ["towpath", *arguments]), contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            main()
        except SystemExit as end:
            return end.code or 0, out.getvalue()
    return 0, out.getvalue()


def commands():
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as called:
        _call(towpath_cli.main)
    yield from _command("towpath", typer.main.get_command(called.call_args.args[0]))
    _, usage = _call(lambda: runpy.run_module("towpath_server", run_name="__main__"), "--help")
    yield from (f"flag python -m towpath_server {flag}" for flag in re.findall(r"--[a-z-]+", usage))


def _command(path, command):
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"argument {path} {place}" for place, _ in enumerate(arguments, 1))
    for option in (each for each in command.params if each not in arguments):
        for flag in option.opts + option.secondary_opts:
            yield f"flag {path} {flag}{'' if option.is_flag else ' VALUE'}"
            if isinstance(choices := option.type_descriptor.annotation, enum.EnumType):
                yield from (f"choice {path} {flag} {choice.value}" for choice in choices)
    for name, child in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", child)


def outcomes(server):
    """Runs commands against a server on the released config."""
    done = server.client.submit("Where may I moor?", {"a.md": "Moor here."}, each="finder", synthesize=False).wait(90)
    failed = server.client.submit("<<reader>>", limits={"max_tokens": 1}).wait(90)
    cases = {
        "a job succeeded": ["watch", done.id],
        "a job failed": ["watch", failed.id],
        "the server refused": ["send", done.id, "Too late."],
        "an option is unknown": ["list", "--no-such-option"],
        "an input is missing": ["submit", "Go.", "-i", "no-such-folder"],
    }
    printing = {
        "status": ["status", done.id],
        "status --task": ["status", done.id, "--task", done.tasks[0].id],
        "watch": ["watch", done.id],
        "result": ["result", done.id],
        "result --receipt": ["result", done.id, "--receipt"],
        "list": ["list"],
        "workers": ["workers"],
        "submit": ["submit", "<<author>>"],
        "run": ["run", "<<author>>"],
        "schedule add": ["schedule", "add", "0 0 29 2 *", "<<author>>"],
        "schedule list": ["schedule", "list"],
    }
    with mock.patch.dict(os.environ, TOWPATH_URL=server.url, TOWPATH_API_KEY=KEY):
        for case, arguments in cases.items():
            yield f"exit {_call(towpath_cli.main, *arguments)[0]} when {case}"
        for command, arguments in printing.items():
            printed, _ = json.JSONDecoder().raw_decode(_call(towpath_cli.main, *arguments, "--json")[1])
            prefix, fields = ("[].", printed[0]) if isinstance(printed, list) else ("", printed)
            yield from (f"json towpath {command} {prefix}{name}" for name in fields)


def interruption(server):
    """Presses Ctrl-C under a job that waits for an answer, on a server of the project."""
    job = server.client.submit("<<question>>").wait(90)
    program = "import signal, towpath_cli; signal.signal(signal.SIGINT, signal.default_int_handler); towpath_cli.main()"
    command = [sys.executable, "-c", program, "watch", job.id, "--json", "--url", server.url]
    env = os.environ | {"TOWPATH_API_KEY": KEY, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as watching:
        watching.stdout.readline()
        watching.send_signal(signal.SIGINT)
        watching.communicate(timeout=60)
    yield f"exit {watching.returncode} when Ctrl-C is pressed"
