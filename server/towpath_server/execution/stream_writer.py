"""Turns a graph's output into stream events. Nothing is serialised unless someone asked for it."""

from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessageChunk, message_chunk_to_message

from towpath_server._compat import INTERRUPT
from towpath_server.encoding import Json, dumps
from towpath_server.events.streams import Streams
from towpath_server.execution.output import OutputFilter

_GRAPH_MODES = {"messages-tuple": "messages", "lifecycle": "tasks", "events": "values"}
_TOOL_EVENTS = {
    "tool-started": ("on_tool_start", "input", "input"),
    "tool-output-delta": ("on_tool_event", "data", "delta"),
    "tool-finished": ("on_tool_end", "output", "output"),
    "tool-error": ("on_tool_error", "error", "message"),
}


class StreamWriter:
    """Turns one attempt's chunks into events, and notes the last state that passed."""

    def __init__(self, streams: Streams, thread_id: str, run_id: str, token: str, kwargs: Json) -> None:
        self._streams = streams
        self._thread_id, self._run_id, self._token = thread_id, run_id, token
        self._always = kwargs["resumable"]
        self._nested = kwargs["subgraphs"]
        self._partial: dict[str | None, BaseMessageChunk | None] = {}
        self._subgraphs: dict[str, tuple[str, ...]] = {}
        self._tool_calls: dict[str, str] = {}
        self._tool_names: dict[str, str | None] = {}
        self.modes = frozenset(kwargs["stream_mode"])
        self.output = OutputFilter()
        self.values: Any = None
        self.paused = False

    @property
    def graph_options(self) -> Json:
        """How to stream the graph. Values and updates are always read, to learn where the run ends."""
        modes = {"values", "updates"} | {_GRAPH_MODES.get(mode, mode) for mode in self.modes}
        return {"stream_mode": sorted(modes), "subgraphs": self._nested or "lifecycle" in self.modes}

    def send(self, name: str, data: Any) -> None:
        """Publish one event, if the run is recorded or its thread is followed."""
        if self._always or self._streams.wanted(self._thread_id):
            self._streams.publish(self._thread_id, self._run_id, name, dumps(data), self._token)

    def take(self, chunk: tuple[Any, ...]) -> None:
        """Handle one chunk of `astream`."""
        path, mode, data = chunk[0] if len(chunk) == 3 else (), chunk[-2], chunk[-1]
        if not path and mode == "values":
            self.values = data
        elif not path and mode == "updates" and isinstance(data, dict) and INTERRUPT in data:
            self.paused = True
        if mode == "tasks" and "lifecycle" in self.modes:
            self._lifecycle(path, data)
        if path and not self._nested:
            return
        if not path and self.output.hidden and mode in ("values", "updates"):
            data = self.output.values(data) if mode == "values" else self.output.updates(data)
            if data is None:
                return
        send = (lambda name, data: self.send("|".join((name, *path)), data)) if path else self.send
        if mode == "messages":
            self._message(send, *data)
        elif mode == "tools":
            send(mode, self._tool(data))
        elif mode in self.modes:
            send(mode, _without_config(mode, data))

    def _message(self, send: Callable[[str, Any], None], message: Any, metadata: Json) -> None:
        if "messages-tuple" in self.modes:
            send("messages", (message, metadata))
        if "messages" not in self.modes:
            return
        if message.id not in self._partial:
            self.send("messages/metadata", {message.id: {"metadata": metadata}})
        if not isinstance(message, BaseMessageChunk):
            self._partial[message.id] = None
            self.send("messages/complete", [message])
            return
        so_far = self._partial.get(message.id)
        self._partial[message.id] = whole = message if so_far is None else so_far + message
        self.send("messages/partial", [message_chunk_to_message(whole)])

    def _tool(self, given: Json) -> Json:
        """LangGraph's tool events, in the words that the SDKs use."""
        call, (event, field, theirs) = given["tool_call_id"], _TOOL_EVENTS[given["event"]]
        name = self._tool_names.setdefault(call, given.get("tool_name"))
        return {"event": event, "toolCallId": call, "name": name, field: given.get(theirs)}

    def _lifecycle(self, path: tuple[str, ...], task: Json) -> None:
        """A subgraph starts with its first task, and ends with the task that holds it."""
        if path and (parent_task := path[-1].partition(":")[2]) and parent_task not in self._subgraphs:
            self._subgraphs[parent_task] = path
            self._announce(parent_task, {"event": "started"})
        if "input" in task:
            if call := _tool_call_id(task["input"]):
                self._tool_calls[task["id"]] = call
            return
        if task["id"] in self._subgraphs:
            ending = {"event": "interrupted" if task.get("interrupts") else "completed"}
            self._announce(task["id"], {"event": "failed", "error": task["error"]} if task.get("error") else ending)
        self._subgraphs.pop(task["id"], None)
        self._tool_calls.pop(task["id"], None)

    def _announce(self, parent_task: str, event: Json) -> None:
        path, tool_call = self._subgraphs[parent_task], self._tool_calls.get(parent_task)
        self.send(
            "|".join(("lifecycle", *path)),
            event | {"namespace": path} | ({"tool_call_id": tool_call} if tool_call else {}),
        )


def _tool_call_id(task_input: Any) -> str | None:
    match task_input:
        case {"tool_call": {"id": str(call)}} | [{"type": "tool_call", "id": str(call)}]:
            return call
    return None


def _without_config(mode: str, data: Any) -> Any:
    """A checkpoint event carries the run's whole config. Clients get only what names the checkpoint."""
    if mode == "debug" and data["type"] == "checkpoint":
        return data | {"payload": _without_config("checkpoints", data["payload"])}
    if mode != "checkpoints":
        return data
    shown = dict(data)
    for config, name in (("config", "checkpoint"), ("parent_config", "parent_checkpoint")):
        given = (data.get(config) or {}).get("configurable", {})
        shown[name] = {
            key: given[key] for key in ("thread_id", "checkpoint_ns", "checkpoint_id") if key in given
        } or None
        shown[config] = shown[name] and {"configurable": shown[name]}
    return shown
