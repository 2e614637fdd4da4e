"""Reads the deployment files, so that tests run the commands in them and not copies."""

import contextlib
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import sysconfig
from importlib.util import cache_from_source
from pathlib import Path

from pathspec import GitIgnoreSpec

from tests.support.certificates import with_all_authorities
from tests.support.documents import docx, pdf, xlsx
from tests.support.hosts import ROOT, Host, free_port, running

DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent


def run(*command, env=os.environ, **options):
    """Return what a command prints. If it fails, so does the test, with that."""
    env = with_all_authorities(env)
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, env=env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instructions(dockerfile, word):
    """The arguments of each instruction of one kind, in order."""
    return re.findall(rf"^{word} (.*)$", dockerfile.read_text().replace("\\\n", " "), re.MULTILINE)


def exec_form(dockerfile, word):
    """The command of the last such instruction."""
    arguments = instructions(dockerfile, word)[-1]
    return json.loads(arguments[arguments.index("[") :])


def copy_context(source, target, rules=ROOT / ".dockerignore"):
    """Copy what .dockerignore lets a build see. Its patterns mean the same to Git as to Docker."""
    ignored = GitIgnoreSpec.from_lines(rules.read_text().splitlines())

    def left_out(folder, names):
        return [name for name in names if ignored.match_file(Path(folder, name).relative_to(source))]

    return shutil.copytree(source, target, ignore=left_out)


def reuse_bytecode(venv):
    """Spare a new environment from compiling each module that this one has compiled from the same text."""
    ours, theirs = (Path(sysconfig.get_path("purelib", vars={"base": base})) for base in (sys.prefix, venv))
    for folder in {ours, *(package.parent for package in ROOT.glob("*/towpath*/"))}:
        for compiled in folder.rglob(f"*.{sys.implementation.cache_tag}.pyc"):
            source = compiled.parent.parent / f"{Path(compiled.stem).stem}.py"
            twin = theirs / source.relative_to(folder)
            with contextlib.suppress(FileNotFoundError):
                if twin.samefile(source) or twin.read_bytes() == source.read_bytes():
                    copy_bytecode(compiled.read_bytes(), source, twin)


def copy_bytecode(code, source, twin):
    """Its bytes 8 to 16 are the time and size of its source (PEP 552). Python ignores it beside any other."""

    def stamp(path):
        found = path.stat()
        return struct.pack("<II", int(found.st_mtime), found.st_size)

    if code[8:16] == stamp(source):
        (target := Path(cache_from_source(twin))).parent.mkdir(exist_ok=True)
        target.write_bytes(code[:8] + stamp(twin) + code[16:])


def serving_from(python, config, folder, env=None):
    """Our server, run by another environment's interpreter."""
    port = free_port()
    command = [python, "-m", "towpath_server", "--config", config, "--port", port, "--data-dir", folder / "data"]
    return running(Host(command, port=port, folder=folder, env={"PYTHONPATH": "", **(env or {})}))


def reads_documents(client):
    inputs = {"a.pdf": pdf("The lease ends in March."), "b.docx": docx("The lease is long."), "c.xlsx": xlsx(["lease"])}
    job = client.submit("lease", inputs, each="finder", synthesize=False).wait(240)
    assert (job.status, job.warnings) == ("succeeded", []), job
    assert {citation.path for citation in job.result.citations} == set(inputs)
