"""A job in an in-memory store, for graphs that are run without a host."""

import io
from functools import partial
from uuid import uuid4

from langgraph.store.memory import InMemoryStore

from towpath.models.spec import Limits
from towpath_graphs.runtime.store import GraphStore
from towpath_store.files.job_files import JobFiles, Upload
from towpath_store.job_record import JobRecord
from towpath_store.namespaces import JobItem, JobKey, Part
from towpath_store.run_credentials import CONFIG_KEY, RunCredentials
from towpath_store.task_record import TaskRecord


def uploads(contents):
    return [
        Upload(path, partial(io.BytesIO, content.encode() if isinstance(content, str) else content))
        for path, content in contents.items()
    ]


class StoredJob:
    def __init__(self, store=None):
        self.id = str(uuid4())
        self.store = store or InMemoryStore()
        self.kv = GraphStore(self.store)
        self.job_key = JobKey("owner", self.id)
        self.files = JobFiles(self.kv, self.job_key)

    async def open(self, inputs, web=False):
        supervisor = TaskRecord(id=self.id, worker="supervisor", graph_id="supervisor", description="")
        job = JobRecord(
            id=self.id,
            owner="o",
            run_secret="t",
            prompt="",
            limits=Limits(),
            web=web,
            supervisor=supervisor,
            created_at=0,
            updated_at=0,
        )
        await self.kv.put(self.job_key.part(Part.JOB), JobItem.RECORD, job.model_dump(mode="json"))
        await self.files.store_inputs(uploads(inputs))
        return self

    async def task(self, name, inputs=None):
        """Add a task, and return the config of its run."""
        record = TaskRecord(id=name, parent=self.id, worker="w", graph_id="w", description="", inputs=inputs)
        await self.kv.put(self.job_key.part(Part.TASKS), name, record.model_dump(mode="json"))
        return self.config(name)

    def config(self, thread):
        given = RunCredentials(owner=self.job_key.owner, job=self.id, run_secret="t", order=self.id)
        return {"configurable": {"thread_id": thread, CONFIG_KEY: given.model_dump()}}
