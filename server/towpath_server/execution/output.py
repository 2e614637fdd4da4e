"""Keeps what is outside a graph's output schema from a run's clients. The thread's state still has it."""

from collections.abc import Collection
from typing import Any

from towpath_server.encoding import Json
from towpath_server.project.graphs import Graph


def hidden_keys(graph: Graph) -> frozenset[str]:
    """The keys of the state that are not part of the output."""
    state, output = graph.stream_channels_asis, graph.output_channels
    return frozenset() if isinstance(state, str) or isinstance(output, str) else frozenset(state).difference(output)


class OutputFilter:
    """Filters the top graph's chunks. LangGraph can too, but then the state would have to be read back at the end."""

    def __init__(self, hidden: Collection[str] = ()) -> None:
        self.hidden = hidden
        self._last: Json = {}
        self._updated = False

    def values(self, state: Json) -> Json | None:
        """The output, or None if the step has not touched it."""
        last, shown = self._last, self._shown(state)
        changed = self._updated or any(key not in last or last[key] is not value for key, value in shown.items())
        self._last, self._updated = shown, False
        return shown if changed else None

    def updates(self, by_node: Json) -> Json:
        """Each node's update, or None for a node that wrote no output."""
        return {node: update if node.startswith("__") else self._update(update) for node, update in by_node.items()}

    def _update(self, update: Any) -> Any:
        if isinstance(update, list):
            parts = [shown for part in update if (shown := self._update(part))]
            return parts if len(parts) > 1 else next(iter(parts), None)
        shown = (self._shown(update) or None) if isinstance(update, dict) else update
        self._updated |= shown is not None
        return shown

    def _shown(self, values: Json) -> Json:
        return {key: value for key, value in values.items() if key not in self.hidden}
