import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.certificates import with_all_authorities


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("js")
    for name in ("package.json", "client.js"):
        shutil.copy(Path(__file__).parent / "js" / name, folder)
    command = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline", "--fetch-retries=0"]
    env = with_all_authorities(os.environ)
    if not shutil.which("npm") or subprocess.run(command, cwd=folder, env=env, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The JavaScript SDK needs npm and its registry.")
    return folder / "client.js"


@pytest.mark.embedded
def test_the_javascript_sdk_streams_resumes_and_rejoins(script, host, control):
    done = subprocess.run(["node", script, host.url, control.folder], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "seen": ["a", "Why?", "Because", "b"],
        "log": ["a", "Because", "b"],
        "history": 2,
        "runs": 2,
    }
