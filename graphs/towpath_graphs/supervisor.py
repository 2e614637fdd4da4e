"""The deep agent that runs a job."""

from collections.abc import Sequence
from typing import Any, Unpack

from deepagents import AsyncSubAgent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from towpath.settings import SandboxSettings
from towpath_graphs import prompts
from towpath_graphs.build.agent import Graph, build_agent
from towpath_graphs.build.maps import with_maps
from towpath_graphs.build.stack import AgentStack
from towpath_graphs.delivery.candidates import format_schema
from towpath_graphs.delivery.checks.candidate import Verifier
from towpath_graphs.delivery.checks.review import Review
from towpath_graphs.delivery.checks.rubric import Grader
from towpath_graphs.delivery.gate import Gate
from towpath_graphs.delivery.maps import Maps
from towpath_graphs.delivery.receipt import Delivery
from towpath_graphs.model.resolve import name_of, problem_of, resolve_model, window_of
from towpath_graphs.model.retry_replies import RetryBadReplies
from towpath_graphs.options import AgentOptions, Options
from towpath_graphs.sandbox.choice import Sandboxes, SandboxOption
from towpath_graphs.tables.tool import start_map_tool
from towpath_graphs.tasks.middleware import TaskTracking
from towpath_store.graph_info import GraphInfo, WorkerSpec
from towpath_store.remote_credentials import REMOTE_CREDENTIALS, RemoteCredentials, public_url


def create_supervisor(
    model: str | BaseChatModel | None = None,
    workers: Sequence[AsyncSubAgent] = (),
    *,
    verifiers: Sequence[Verifier] = (),
    rubric: Sequence[str] = (),
    grader_model: str | BaseChatModel | None = None,
    map_model: str | BaseChatModel | None = None,
    max_refusals: int = 3,
    sandbox: SandboxOption | None = None,
    context_tokens: int | None = None,
    any_model: bool = False,
    system_prompt: str | SystemMessage | None = None,
    tools: Sequence[Any] | None = None,
    subagents: Sequence[Any] | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any]] = (),
    **options: Unpack[AgentOptions],
) -> Graph:
    """Build a supervisor. It starts tasks, parks while they run, and delivers a checked result.

    Args:
        model: A chat model, or `provider:model`. With None it runs planned jobs only.
        workers: deepagents `AsyncSubAgent` specs. One with a `url` runs on that host.
        verifiers: Each takes a `Candidate` and returns its problems. They may be async.
        rubric: Criteria for every job, graded beside each job's own.
        grader_model: Grades rubrics in place of `model`.
        map_model: Answers the items of maps in place of `model`.
        max_refusals: How many times a refused result goes back to the model before the job fails.
        sandbox: Where a job's `check` runs, given as for `create_worker`. By default, `TOWPATH_SANDBOX`.
        context_tokens: The model's window, in place of what its profile says.
        any_model: Accept jobs that name their own model. Set it in a graph factory that uses `job_model`.
        system_prompt: Put before Towpath's own instructions.
        tools: Added to the file and task tools.
        subagents: Inline subagents for the `task` tool.
        middleware: As for `create_deep_agent`.
        **options: See `AgentOptions`.
    """
    chat = resolve_model(model, context_tokens)
    window = window_of(chat)
    inline = [spec for spec in subagents or () if "graph_id" not in spec]
    workers = [*workers, *(spec for spec in subagents or () if "graph_id" in spec)]
    graph_info = GraphInfo(workers=[_worker_spec(worker) for worker in workers], any_model=any_model)
    sandboxes = Sandboxes(chosen) if (chosen := sandbox or SandboxSettings().sandbox) else None
    graph_info.sandbox = sandboxes.kind if sandboxes else None
    review = Review(verifiers, rubric, Grader(resolve_model(grader_model) if grader_model else chat))
    shape = format_schema(options.get("response_format"))
    own, rest = Options.split(options)
    if own.read_only:
        raise ValueError("read_only is for workers. Limit a supervisor with permissions.")
    agent_stack = AgentStack(chat, own, tools, middleware, supervises=True, delegates=bool(inline))
    tracking, delivery = TaskTracking(workers, window), Delivery()
    tracking.tools = [*tracking.tools, start_map_tool([worker.name for worker in graph_info.workers])]
    gate = Gate(review, shape, max_refusals, window, agent_stack.compaction, sandboxes)
    # `after_agent` hooks run in reverse: the gate, then the user's, then the receipt.
    stack = [tracking, delivery, RetryBadReplies(), *agent_stack.user_middleware, gate]
    prompt = _with_instructions(system_prompt, prompts.LEAN_SUPERVISOR if agent_stack.lean else prompts.SUPERVISOR)
    graph = build_agent(
        agent_stack, graph_info, stack, [*inline, *workers], [tracking, delivery, gate], system_prompt=prompt, **rest
    )
    for_items = resolve_model(map_model) if map_model else chat
    graph_info.map_model, graph_info.map_model_problem = name_of(for_items), problem_of(for_items)
    return with_maps(graph, Maps(for_items, graph_info.workers, review))


def _worker_spec(worker: AsyncSubAgent) -> WorkerSpec:
    if missing := [key for key in ("name", "description", "graph_id") if not worker.get(key)]:
        raise ValueError(f"The worker {worker.get('name', '')!r} has no {' and no '.join(missing)}.")
    if "webhook" in worker:
        raise ValueError(f"The worker {worker['name']!r} has a webhook, which is not sent. Give the job one instead.")
    if worker.get("notify_parent") is False:
        raise ValueError(f"The worker {worker['name']!r} turns notify_parent off, but a job hears of every outcome.")
    worker_spec = WorkerSpec(name=worker["name"], description=worker["description"], graph_id=worker["graph_id"])
    worker_spec.update_strategy = worker.get("update_strategy", "interrupt")
    if url := worker.get("url"):
        worker_spec.url = public_url(url)
        REMOTE_CREDENTIALS[worker_spec.name, worker_spec.url] = RemoteCredentials(
            url=url, headers=worker.get("headers") or {}
        )
    return worker_spec


def _with_instructions(prompt: str | SystemMessage | None, own: str) -> str | SystemMessage:
    if isinstance(prompt, SystemMessage):
        return SystemMessage(content_blocks=[*prompt.content_blocks, {"type": "text", "text": f"\n\n{own}"}])
    return f"{prompt}\n\n{own}" if prompt else own
