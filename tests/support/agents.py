"""Runs an agent in this process, in a stored job, against the scripted model's endpoint."""

import json

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from tests.support.model import say
from tests.support.stored_job import StoredJob
from towpath.models.spec import JobSpec
from towpath_store.graph_info import FIELD, KEYWORD
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import JobItem, Part
from towpath_store.telemetry import RunReport


def chat(model, window=128_000, name="scripted"):
    profile = {"max_input_tokens": window}
    return ChatOpenAI(model=name, base_url=model.url, api_key="none", profile=profile, max_retries=0)


def size(call):
    """A request's tokens, at four characters each of its texts, tool calls and tool definitions."""
    calls = [message.get("tool_calls", "") for message in call.messages]
    return len(call.text + json.dumps(calls) + json.dumps(call.body.get("tools", ""))) // 4


def is_summary(call):
    return call.text.startswith("Summarise this part")


class Run:
    """`await Run(graph).start(prompt)` runs it as a task, or with `task=None` as the job's supervisor."""

    def __init__(self, graph, store=None):
        self.job = StoredJob(store)
        self.graph = graph.copy({"checkpointer": InMemorySaver(), "store": self.job.store})

    async def open(self, inputs=None, task="t1", share=None, prompt="A job.", web=False):
        await self.job.open(inputs or {}, web)
        brief = JobRequest(spec=JobSpec(prompt=prompt))
        await self.job.kv.put(self.job.job_key.part(Part.JOB), JobItem.REQUEST, brief.model_dump(mode="json"))
        self.thread = task or self.job.id
        self.config = await self.job.task(task, share) if task else self.job.config(self.job.id)
        return self

    async def start(self, *messages, inputs=None, task="t1", share=None, web=False):
        await self.open(inputs, task, share, web=web)
        return await self.send({"messages": list(messages)})

    async def send(self, given):
        self.state = await self.graph.ainvoke(given, self.config)
        return self

    async def meter(self):
        return RunReport.model_validate(await self.job.kv.get(self.job.job_key.part(Part.REPORTS), self.thread))

    async def paths(self):
        return [info.path for info in await self.job.files.listing()]


def advertised(graph):
    return graph.get_input_jsonschema()["properties"][FIELD][KEYWORD]["tools"]


async def results(model, graph, calls, **given):
    """Make the calls one after another, and return the run and their results."""
    script = model.script(*calls, say("Done."))
    run = await Run(graph).start(script.marker, **given)
    return run, script.calls[-1].tool_results
