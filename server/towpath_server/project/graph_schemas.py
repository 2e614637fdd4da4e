"""The JSON Schemas of a graph. Users' types may have none, so each has a plainer form to fall back on."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import Field, TypeAdapter, create_model

from towpath_server.encoding import Json


def describe_graph(graph_id: str, graph: Any) -> Json:
    """The schemas of input, output, state and context. One that cannot be made is null."""

    def of_part(name: str) -> Json:
        return _of_channels(graph, graph.builder.schemas[getattr(graph.builder, name)], name.title())

    context = _first(lambda: graph.get_context_jsonschema())
    return {
        "graph_id": graph_id,
        "input_schema": _first(lambda: graph.get_input_jsonschema(), lambda: of_part("input_schema")),
        "output_schema": _first(lambda: graph.get_output_jsonschema(), lambda: of_part("output_schema")),
        "state_schema": _first(
            lambda: TypeAdapter(graph.builder.state_schema).json_schema(),
            lambda: _of_channels(graph, graph.stream_channels_list, "State"),
        ),
        "config_schema": context,
        "context_schema": context,
    }


def _first(*ways: Callable[[], Json | None]) -> Json | None:
    for way in ways:
        with contextlib.suppress(Exception):
            return way()
    return None


def _of_channels(graph: Any, names: Iterable[str], title: str) -> Json:
    fields: Json = {}
    for number, name in enumerate(names):
        with contextlib.suppress(Exception):
            kind = graph.channels[name].UpdateType
            known = _first(lambda: TypeAdapter(kind).json_schema()) is not None  # noqa: B023
            fields[f"field_{number}"] = (kind if known else Any, Field(None, alias=name))
    return dict(create_model(title.replace("_", ""), **fields).model_json_schema())
