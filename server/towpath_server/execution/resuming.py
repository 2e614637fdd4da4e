"""The input for a graph: a run's input the first time, and after a restart only what it has not yet consumed."""

from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.types import Command, Send
from orjson import loads

from towpath_server._compat import INTERRUPT, NULL_TASK, RESUME, is_interrupt_id
from towpath_server.db import Tx
from towpath_server.encoding import Json
from towpath_server.project.graphs import Graph
from towpath_server.storage import checkpoint_history
from towpath_server.storage.serde import Serde


class PriorProgress(NamedTuple):
    """What earlier attempts at a run left behind."""

    checkpointed: bool = False
    """The top graph has a checkpoint of this run, so the whole input is in the state."""
    answered: frozenset[str] | None = None
    """The interrupts of the tasks that took an answer from this run, if any task did."""


def load_prior_progress(tx: Tx, thread_id: str, run_id: str, serde: Serde) -> PriorProgress:
    """Read what earlier attempts stored. A command that no checkpoint holds yet is taken back, to be applied afresh."""
    sql = "SELECT metadata FROM checkpoints WHERE thread_id = ? AND ns = '' AND run_id = ? LIMIT 2"
    # An update is the checkpoint of `keep_finished_tasks`, which comes before the input.
    if any(loads(row["metadata"]).get("source") != "update" for row in tx.all(sql, thread_id, run_id)):
        return PriorProgress(checkpointed=True)
    checkpoint_history.undo_writes(tx, thread_id, run_id, NULL_TASK)
    rows = tx.all(
        "SELECT asked.* FROM checkpoint_writes took JOIN checkpoint_writes asked "
        "USING (thread_id, ns, checkpoint_id, task_id) "
        "WHERE took.thread_id = ? AND took.run_id = ? AND took.channel = ? AND asked.channel = ?",
        *(thread_id, run_id, RESUME, INTERRUPT),
    )
    if not rows:
        return PriorProgress()
    before = [(r["prior_kind"], r["prior_body"]) if r["run_id"] == run_id else (r["kind"], r["body"]) for r in rows]
    return PriorProgress(
        answered=frozenset(asked.id for typed in before if typed[0] for asked in serde.loads_typed(typed))
    )


def graph_input(kwargs: Json, progress: PriorProgress) -> Any:
    """The input or the command, less what `progress` shows to be consumed. None goes on from the last checkpoint."""
    if progress.checkpointed:
        return None
    if not (command := kwargs.get("command")):
        return kwargs.get("input")
    resume, update, goto = command.get("resume"), command.get("update"), command.get("goto") or []
    if progress.answered is not None:
        by_id = isinstance(resume, dict) and all(map(is_interrupt_id, resume))
        resume = ({k: v for k, v in resume.items() if k not in progress.answered} or None) if by_id else None
        if resume is None and not update and not goto:
            return None
    targets = goto if isinstance(goto, list) else [goto]
    return Command(
        resume=resume,
        update=[tuple(pair) for pair in update] if isinstance(update, list) else update,
        goto=[Send(each["node"], each.get("input")) if isinstance(each, dict) else each for each in targets],
    )


async def keep_finished_tasks(graph: Graph, config: RunnableConfig) -> None:
    """Put the results of a step that was cut short into a checkpoint. New input would drop them with the step."""
    tasks = (await graph.aget_state(config)).tasks
    if any(task.result and task.name != START for task in tasks):
        # LangGraph ignores a run's input if the last checkpoint's metadata names that run.
        unnamed = {"configurable": config["configurable"].copy(), "metadata": config.get("metadata", {}).copy()}
        for part in unnamed.values():
            part.pop("run_id", None)
        await graph.aupdate_state(cast(RunnableConfig, unnamed), None, as_node=END)


async def at_breakpoint(graph: Graph, config: RunnableConfig, kwargs: Json) -> bool:
    """Whether an earlier attempt had already stopped at a breakpoint, which going on would step over."""
    before = kwargs.get("interrupt_before") or graph.interrupt_before_nodes
    after = kwargs.get("interrupt_after") or graph.interrupt_after_nodes
    if not (before or after):
        return False
    state = await graph.aget_state(config)
    if (state.metadata or {}).get("source") != "loop":
        return False
    if _named(state.next, before):
        return True
    if not (after and state.parent_config):
        return False
    parent: RunnableConfig = {"configurable": config["configurable"] | state.parent_config["configurable"]}
    return _named(tuple(task.name for task in (await graph.aget_state(parent)).tasks), after)


def _named(nodes: tuple[str, ...], breakpoints: Any) -> bool:
    return any(node != "__start__" if breakpoints == "*" else node in breakpoints for node in nodes)
