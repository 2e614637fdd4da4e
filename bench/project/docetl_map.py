"""Runs in DocETL's environment, in the folder that `bench.docetl` has filled."""

import json
import time
from pathlib import Path

import docetl
import litellm

litellm.telemetry = False
operation, threads = json.loads(Path("map.json").read_text())
docetl.read_json("warm-up.json").map(**operation).collect(threads)
began = time.process_time()
rows = docetl.read_json("rows.json").map(**operation).collect(threads)
seconds = time.process_time() - began
Path("measured.json").write_text(json.dumps([[row["label"] for row in rows], seconds]))
