"""What a new user gets."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.deploy.recipes import reuse_bytecode
from tests.support.hosts import ROOT, langgraph_dev_host
from towpath import Limits
from towpath_cli.local_server.settings import PACKAGED_CONFIG
from towpath_cli.options import LimitOptions


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_wheel_answers_two_questions_outside_the_checkout_with_no_key(home):
    output(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home / "dist", cwd=ROOT)
    [wheel] = (home / "dist").iterdir()
    venv.create(home / "env", symlinks=True)
    python, site = home / "env/bin/python", Path(sysconfig.get_path("purelib", vars={"base": home / "env"}))
    output(sys.executable, "-m", "installer", "--prefix", home / "env", "--no-compile-bytecode", wheel)
    reuse_bytecode(home / "env")
    # A folder named in a .pth file has its own .pth files ignored, so the checkout stays out of reach.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    del os.environ["PYTHONPATH"]
    assert output(python, "-c", "import towpath_cli; print(towpath_cli.__file__)").stdout.startswith(str(site))
    assert "towpath_cli/template/dot-env.txt" in zipfile.ZipFile(wheel).namelist()

    shutil.copytree(ROOT / "cli/towpath_cli/template/samples", home / "guide")
    (home / "guide/.private").write_text("You may moor for a year.")
    (home / "queue.py").write_text("raise SystemExit('A user’s file was imported.')")
    command = (python, home / "env/bin/towpath", "run", "-i", "guide")
    mooring, locks = output(*command, "How long may I moor?"), output(*command, "When do I open a paddle?")
    assert "guide/mooring.md:" in mooring.stdout
    assert "fourteen days" in mooring.stdout
    assert "Close the gates" not in mooring.stdout
    assert "Close the gates" in locks.stdout
    assert "guide/.private" in mooring.stderr
    assert mooring.stderr.count("TOWPATH_MODEL") == 1


def test_a_new_project_runs_on_langgraph_dev(towpath, home):
    towpath("init", "new")
    assert "already exists" in towpath("init", "new", code=2).err
    with langgraph_dev_host(home / "new/langgraph.json") as host:
        ran = towpath("run", "Count the words", "-i", "new/samples", "--each", "counter", "--url", host.url)
    assert "new/samples/locks.md: 25 words" in ran.out


def test_dot_env_reaches_the_packaged_project_and_a_missing_key_is_named(towpath, home):
    (home / ".env").write_text("TOWPATH_MODEL=anthropic:claude-sonnet-4-6\r\n", encoding="utf-8-sig")
    refused = towpath("run", "Go.", code=2)
    assert refused.err == "Error: The model anthropic:claude-sonnet-4-6 needs a key: set ANTHROPIC_API_KEY.\n"


def test_the_packaged_config_is_the_repositorys():
    assert PACKAGED_CONFIG.read_text() == (ROOT / "langgraph.json").read_text()


def test_every_limit_is_an_option():
    assert list(vars(LimitOptions())) == list(Limits.model_fields)


def test_help_imports_nothing_heavy():
    imports = output(sys.executable, "-X", "importtime", "-m", "towpath_cli", "run", "--help").stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"langchain", "langchain_core", "langgraph", "httpx", "towpath", "towpath_server"}


def test_the_shell_completes_commands():
    asking = {"_TOWPATH_COMPLETE": "complete_bash", "COMP_WORDS": "towpath re", "COMP_CWORD": "1"}
    assert output(sys.executable, "-m", "towpath_cli", env=os.environ | asking).stdout.split() == ["result", "retry"]
