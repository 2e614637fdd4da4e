"""Puts a graph's `GraphInfo` into its input schema."""

from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentMiddleware
from langchain.agents.middleware.types import OmitFromOutput
from typing_extensions import TypedDict

from towpath_store.graph_info import FIELD, KEYWORD, GraphInfo


class PublishGraphInfo(AgentMiddleware[Any, Any]):
    """Has no hooks. The `GraphInfo` is read when a schema is asked for, so it can be completed after the build."""

    def __init__(self, graph_info: GraphInfo) -> None:
        fields = {FIELD: NotRequired[Annotated[None, OmitFromOutput, _Annotation(graph_info)]]}
        self.state_schema = cast(Any, TypedDict)("GraphInfoState", fields)


class _Annotation:
    def __init__(self, graph_info: GraphInfo) -> None:
        self._graph_info = graph_info

    def __get_pydantic_json_schema__(self, schema: object, handler: object) -> dict[str, Any]:
        return {"type": "null", "description": "Leave this out.", KEYWORD: self._graph_info.model_dump(mode="json")}
