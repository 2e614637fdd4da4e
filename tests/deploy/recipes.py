"""Reads the deployment files, so that tests run the commands in them and not copies."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from pathspec import GitIgnoreSpec

from tests.support.hosts import ROOT

DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent


def run(*command, **options):
    """Return what a command prints. If it fails, so does the test, with that."""
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instructions(dockerfile, word):
    """The arguments of each instruction of one kind, in order."""
    return re.findall(rf"^{word} (.*)$", dockerfile.read_text().replace("\\\n", " "), re.MULTILINE)


def exec_form(dockerfile, word):
    """The command of the last such instruction."""
    arguments = instructions(dockerfile, word)[-1]
    return json.loads(arguments[arguments.index("[") :])


def copy_context(source, target):
    """Copy what .dockerignore lets a build see. Its patterns mean the same to Git as to Docker."""
    ignored = GitIgnoreSpec.from_lines((ROOT / ".dockerignore").read_text().splitlines())

    def left_out(folder, names):
        return [name for name in names if ignored.match_file(Path(folder, name).relative_to(source))]

    return shutil.copytree(source, target, ignore=left_out)


def installed_versions():
    """This environment as a constraints file. The official server is in it, so these versions suit that too."""
    return "\n".join({f"{each.name}=={each.version}" for each in distributions() if each.name != "towpath"})
