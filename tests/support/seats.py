"""A job in an in-memory store, for graphs that are run without a host."""

import io
from functools import partial
from uuid import uuid4

from langgraph.store.memory import InMemoryStore

from towpath.models.spec import Limits
from towpath_graphs.runtime.store import StoreShelf
from towpath_store.files.job_files import JobFiles, Upload
from towpath_store.job_record import HEAD, JOB, TASKS, Head
from towpath_store.namespaces import Space
from towpath_store.run_credentials import CONFIG_KEY, Pass
from towpath_store.task_record import Entry


def uploads(contents):
    return [
        Upload(path, partial(io.BytesIO, content.encode() if isinstance(content, str) else content))
        for path, content in contents.items()
    ]


class StoredJob:
    def __init__(self, store=None):
        self.id = str(uuid4())
        self.store = store or InMemoryStore()
        self.shelf = StoreShelf(self.store)
        self.space = Space("owner", self.id)
        self.files = JobFiles(self.shelf, self.space)

    async def open(self, inputs):
        supervisor = Entry(id=self.id, worker="supervisor", graph_id="supervisor", description="")
        head = Head(
            id=self.id,
            owner="o",
            ticket="t",
            prompt="",
            limits=Limits(),
            supervisor=supervisor,
            created_at=0,
            updated_at=0,
        )
        await self.shelf.put(self.space.part(JOB), HEAD, head.model_dump(mode="json"))
        await self.files.store_inputs(uploads(inputs))
        return self

    async def task(self, name, inputs=None):
        """Add a task, and return the config of its run."""
        entry = Entry(id=name, parent=self.id, worker="w", graph_id="w", description="", inputs=inputs)
        await self.shelf.put(self.space.part(TASKS), name, entry.model_dump(mode="json"))
        return self.config(name)

    def config(self, thread):
        given = Pass(owner=self.space.owner, job=self.id, ticket="t", order=self.id)
        return {"configurable": {"thread_id": thread, CONFIG_KEY: given.model_dump()}}
