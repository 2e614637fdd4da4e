"""DocETL, in an environment of its own. It is given no address but that of the scripted model."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from bench.contenders import PROJECT
from bench.labels import LABELS, MODEL, PROMPT

OWN = "docetl==0.3.0"


def docetl_map(environment, url, warm_up, rows, threads):
    """The labels of `rows`, and the CPU seconds that they took once DocETL was imported and had done `warm_up`."""
    python = _python_of(environment.resolve())
    [tokenizers] = python.parents[1].glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    operation = {
        "prompt": PROMPT.format(text="{{ input.text }}"),
        "output": {"schema": {"label": f"enum[{', '.join(LABELS)}]"}},
        "model": f"openai/{MODEL}",
    }
    with tempfile.TemporaryDirectory(prefix="docetl-") as folder:
        for name, content in (("warm-up", warm_up), ("rows", rows), ("map", [operation, threads])):
            Path(folder, f"{name}.json").write_text(json.dumps(content))
        env = {
            "HOME": folder,  # its cache of answers starts empty
            "OPENAI_BASE_URL": url,
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": "none",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        subprocess.run([python, PROJECT / "docetl_map.py"], cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True)
        return json.loads(Path(folder, "measured.json").read_text())


def _python_of(environment):
    python = environment / "bin" / "python"
    if not environment.exists():
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, environment], check=True)
    if not any(environment.glob("lib/*/site-packages/docetl")):
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", python, OWN], check=True)
    return python
