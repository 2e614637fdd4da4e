"""One case tried once: a user who submits a job, answers it, follows it to its end and audits it."""

import threading
import time
import uuid
from typing import NamedTuple

from bench.audit import Finding, audit, audit_map, gather
from bench.injection.kinds import KINDS
from bench.injection.writes import JobFolder
from towpath_api.host.locks import lease_id
from towpath_api.jobs.submission import Submission

SLOW_COMMIT_SECONDS = 2
"""How long a write waits for the cancel and the retry. They cannot come sooner than it, if it holds the job's lock."""
STOP_SECONDS = 0.7
"""And how long it then waits for the cancel to reach the runs."""


class Case(NamedTuple):
    kind: str
    fault: str
    write: str

    def __str__(self):
        return ":".join(self)


class Trial:
    """`patience` is how long the job may go unchanged before it counts as hung."""

    def __init__(self, servers, case, patience):
        self.case, self._kind, self._call, self._patience = case, KINDS[case.kind], servers.call, patience
        self._name = f"job-{uuid.uuid4().hex[:12]}"
        # The idempotency key decides the job's id, so the job's very first write can be recognised.
        self.job_id = Submission("local", None, idempotency_key=self._name).job_key.job
        self.folder = JobFolder.create(servers.folder, self.job_id, lease_id(self.job_id), case.write, case.fault)
        self._path = f"/v1/jobs/{self.job_id}"
        self._interfering = threading.Lock()
        self._changed_at = time.monotonic()
        self.ended = threading.Event()
        self.findings, self.evidence = [], None
        self.reached = False
        """Whether the fault struck. How often some writes are made depends on timing."""

    @property
    def struck_in(self):
        """The pid of the process that made the write, once it has."""
        return int(str(self.folder.struck.readlink())) if self.folder.struck.is_symlink() else None

    def wait_for_write(self):
        """Return whether the job came to the write before its end."""
        while not (self.struck_in or self.ended.wait(0.1)):
            pass
        self.reached = bool(self.struck_in)
        if not self.reached:
            self.release()
        return self.reached

    def release(self):
        """Let the write go on, if it is held, and inject nothing from now on."""
        self._changed_at = time.monotonic()
        self.folder.released.touch()

    def cancel_and_retry(self):
        """Do both while the write is held, as if its commit were slow."""
        latest = threading.Timer(SLOW_COMMIT_SECONDS, self.release)
        latest.start()
        with self._interfering:
            deadline = time.monotonic() + self._patience
            while (cancel := self._call("POST", f"{self._path}/cancel")).status_code == 404:
                assert time.monotonic() < deadline, "The job was never stored."
                time.sleep(0.2)
            if cancel.status_code != 409:  # or it has ended
                cancel.raise_for_status()
                self._call("POST", f"{self._path}/retry")  # if this is refused, the audit finds a cancelled job
        time.sleep(STOP_SECONDS)
        latest.cancel()
        self.release()

    def follow(self):
        try:
            spec = self._kind.spec(self._name)
            accepted = self._call.json("POST", "/v1/jobs", json=spec, headers={"Idempotency-Key": self._name})
            assert accepted["id"] == self.job_id, "The job's id is no longer derived as this test derives it."
            job = self._wait_for_end()
            if job["finished_at"] and not self._wait_until_tidy():
                self.findings.append(Finding("hung", "The job has ended, and the reconciler never let go of it."))
            self.evidence = gather(self._call, job)
            if self._kind.rows:
                table = self._call("GET", f"{self._path}/files/outputs/table.csv").text
                self.findings += audit_map(self.evidence, self._kind.row_texts(self._name), table)
            else:
                self.findings += audit(self.evidence, self._kind.results(self._name), planned=self._kind.planned)
            self.findings += self._misread(job) if self._kind.documents else []
        except Exception as error:
            self.findings.append(Finding("lost", repr(error)))
        finally:
            self.ended.set()

    def _misread(self, job):
        """The job has each input once, with its text and no warning."""
        _, wanted = self._kind.documents(self._name)
        paths = [each["path"] for each in self._call.json("GET", f"{self._path}/files")["items"]]
        texts = {
            path: self._call.json("GET", f"{self._path}/text/{path}")["text"] for path in paths if "inputs/" in path
        }
        right = texts.keys() == wanted.keys() and all(wanted[path] in (text or "") for path, text in texts.items())
        return [] if right and not job["warnings"] else [Finding("lost", f"It read {texts}: {job['warnings']}")]

    def _wait_for_end(self):
        revision = None
        while True:
            job = self._call.json("GET", f"{self._path}?wait=5")
            if job["status"] == "cancelled":
                with self._interfering:
                    job = self._call.json("GET", self._path)
            if job["revision"] != revision:
                revision, self._changed_at = job["revision"], time.monotonic()
            if job["finished_at"] or self._out_of_patience():
                return job
            for request in job["requests"]:
                answer = {"value": self._kind.answer(request)}
                if not self._call("POST", f"{self._path}/requests/{request['id']}", json=answer).is_success:
                    time.sleep(0.5)

    def _wait_until_tidy(self):
        """The reconciler's last writes come after the job's end."""
        query = {"namespace": "towpath.live", "key": self.job_id}
        while "value" in (self._call("GET", "/store/items", params=query).json() or {}) or self._held():
            if self._out_of_patience():
                return False
            time.sleep(0.3)
        return True

    def _held(self):
        return self.struck_in and not self.folder.released.exists()

    def _out_of_patience(self):
        return not self._held() and time.monotonic() - self._changed_at > self._patience
