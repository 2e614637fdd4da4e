"""Names a job's database writes, alike in every process and every run of the job.

A name says whose row changes, how, and for which time: `task2.insert-checkpoints.3`, `job.insert-job-head.5`. It is
read from the SQL, so a new kind of write gets a name by itself.

The driver and the servers share a folder. Each job has a `JobFolder` in it, and each of its other thread ids a link
to that. Nothing there is locked, since a server may be paused or killed at any moment.
"""

import contextlib
import json
import os
import re
import threading
from collections import Counter
from pathlib import Path

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHANGE = re.compile(r"\s*(INSERT|UPDATE|DELETE)(?: INTO| FROM)? (\w+)")
_WORD = re.compile(r"[a-z_]+")
_SIDE_TABLES = {"checkpoint_values", "item_vectors", "thread_labels", "thread_values"}
"""They change only together with another table, which names the write."""


class JobFolder:
    """One job's case, the log of its writes, and the flags by which the driver and a server keep step."""

    def __init__(self, path):
        self.path, self.job_id = Path(path), Path(path).name
        self.write, self.fault, lock_id = json.loads((self.path / "case").read_text())
        self.struck, self.released = self.path / "struck", self.path / "released"
        self._subjects = {self.job_id: "job", lock_id: "lock"}
        self._counts, self._read = Counter(), 0
        self._lock = threading.Lock()
        self._logged = []

    @classmethod
    def create(cls, root, job_id, lock_id, write, fault):
        (path := Path(root, job_id)).mkdir()
        (path / "case").write_text(json.dumps([write, fault, lock_id]))
        (path / "writes").touch()
        Path(root, lock_id).symlink_to(path)
        return cls(path)

    def log(self, changes):
        """Add a transaction's (thread id, action) changes, and return their names."""
        with self._lock, (self.path / "writes").open("ab", buffering=0) as log:
            log.write(json.dumps([os.getpid(), changes]).encode() + b"\n")
            self._read_up_to(log.tell())
            return self._logged[-1][1]

    def logged(self):
        """Each transaction so far, as the pid of its process and the names of its changes."""
        with self._lock:
            self._read_up_to((self.path / "writes").read_bytes().rfind(b"\n") + 1)
            return list(self._logged)

    def _read_up_to(self, end):
        with (self.path / "writes").open("rb") as log:
            log.seek(self._read)
            lines, self._read = log.read(end - self._read).splitlines(), end
        for pid, changes in map(json.loads, lines):
            self._logged.append((pid, [self._name(*change) for change in changes]))

    def _name(self, thread_id, action):
        subject = self._subjects.setdefault(thread_id, f"task{len(self._subjects) - 1}")
        self._counts[subject, action] += 1
        return f"{subject}.{action}.{self._counts[subject, action]}"


class Namer:
    """Finds the job of a transaction, in a server's process."""

    def __init__(self, root):
        self._root = Path(root)
        self._by_id = {}

    def name(self, statements):
        """The folder and the names of the changes, from (SQL, values, whether it changed a row) for each statement.

        A transaction that changes nothing, or is about no job or several, has no folder.
        """
        ids = list(dict.fromkeys(each for _, values, _ in statements for each in _ids_in(values)))
        known = {each: folder for each in ids if (folder := self._folder_of(each))}
        found = [
            (match[1].lower(), match[2], values)
            for sql, values, changed in statements
            if changed and (match := _CHANGE.match(sql)) and match[2] not in _SIDE_TABLES
        ]
        if not found or len(set(known.values())) != 1:
            return None, []
        folder = next(iter(known.values()))
        subject = next((each for each in known if each != folder.job_id), folder.job_id)
        changes = [
            self._item(folder, verb, *values[:2]) if table == "items" else (subject, f"{verb}-{table}")
            for verb, table, values in [each for each in found if each[1] == "runs"][:1] or found
        ]
        return folder, folder.log(changes)

    def _item(self, folder, verb, namespace, key):
        """A task's id is first seen as the key of its record."""
        words = [word for word in (*namespace.rpartition(folder.job_id)[2].split("."), key) if _WORD.fullmatch(word)]
        if words == ["tasks"]:
            with contextlib.suppress(FileExistsError):
                (self._root / key).symlink_to(folder.path)
        subject = key if _ID.fullmatch(key) and self._folder_of(key) else folder.job_id
        return subject, "-".join([verb, *words])

    def _folder_of(self, thread_id):
        if thread_id not in self._by_id and (link := self._root / thread_id).exists():
            path = link.resolve()
            self._by_id[thread_id] = self._by_id.setdefault(path.name, JobFolder(path))
        return self._by_id.get(thread_id)


def _ids_in(values):
    return [found for value in values if isinstance(value, str) for found in _ID.findall(value)]
