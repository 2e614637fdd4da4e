"""Records a store of today's format: python -m tests.formats.record NUMBER

Run it once when the schema or the job record gets a new version. A recorded store is never recorded again.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.jobs import platform
from tests.support.model import say, scripted_model, start, use
from towpath_server import backup

HERE = Path(__file__).parent
MARKER = "mark-of-the-parked-job"
FOR_EVER = 10**10
ENV = {"TOWPATH_REQUEST_SECONDS": FOR_EVER}
LIMITS = {"max_seconds": FOR_EVER, "task_seconds": FOR_EVER, "task_retries": 0}


def record(target):
    with scripted_model() as model, platform(model, env=ENV) as jobs, tempfile.TemporaryDirectory() as folder:
        cited = {"path": "lease.md", "line": 1, "quote": "renews in March"}
        finisher = model.script(
            use("write_file", file_path="/outputs/report.md", content="The report."),
            use("submit_result", text="In March.", citations=[cited]),
        )
        inputs = {"lease.md": "It renews in March."}
        jobs.finished(jobs.submit(finisher.marker, inputs=inputs, metadata={"role": "finished"}))

        model.script(start("stub", "ask Which year?", "say early"), say("Waiting.")).marker = MARKER
        parked = jobs.submit(MARKER, limits=LIMITS, metadata={"role": "parked"})
        jobs.asking(parked)
        jobs.until(parked, lambda now: "early" in model.scripts[-1].calls[-1].text.partition("<task id=")[2])
        jobs.parked(parked)

        backup(jobs.host.data_dir, Path(folder, "data"))
        with tarfile.open(target, "x:xz") as archive:
            archive.add(Path(folder, "data"), "data")


if __name__ == "__main__":
    record(HERE / f"format-{int(sys.argv[1])}.tar.xz")
