"""The base class and the field types of request bodies and queries."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from towpath_server.encoding import Json

_RESERVED = frozenset(
    ("thread_id", "run_id", "graph_id", "assistant_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map")
)


def canonical_id(text: str) -> str:
    """A UUID in its usual spelling."""
    try:
        return str(UUID(text))
    except ValueError:
        raise ValueError("must be a UUID") from None


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain NUL")
    return text


def unreserved(settings: Json) -> Json:
    """Without the keys that the server sets, such as the user: those never come from a request."""
    return {k: v for k, v in settings.items() if k not in _RESERVED and not k.startswith(("__", "langgraph_auth_"))}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Id = Annotated[str, AfterValidator(canonical_id), WithJsonSchema({"type": "string", "format": "uuid"})]
Text = Annotated[str, Field(max_length=2000), AfterValidator(_no_nul)]
Settings = Annotated[Json, AfterValidator(unreserved)]
Limit = Annotated[int, Field(ge=1, le=100_000)]
Offset = Annotated[int, Field(ge=0, le=2**31)]
Minutes = Annotated[float, Field(ge=0, le=50_000_000)]
OneOrMany = BeforeValidator(_listed)
IfExists = Literal["raise", "do_nothing"]
SortOrder = Literal["asc", "desc"]


class RequestModel(BaseModel):
    """A key that is not known is refused by name, never ignored. Null is the same as absent."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Page(RequestModel):
    limit: Limit = 10
    offset: Offset = 0


class Checkpoint(RequestModel):
    """Names a checkpoint. The thread is always the one in the path."""

    thread_id: Text | None = None
    checkpoint_ns: Text | None = None
    checkpoint_id: Text | None = None
    checkpoint_map: dict[Text, Text] | None = None

    def coordinates(self) -> Json:
        return {name: value for name, value in self if value and name != "thread_id"}


class Config(RequestModel):
    """The part of LangChain's `RunnableConfig` that JSON can carry."""

    configurable: Json | None = None
    tags: list[str] | None = None
    metadata: Json | None = None
    recursion_limit: Annotated[int, Field(ge=1, le=2**31)] | None = None
    max_concurrency: Annotated[int, Field(ge=1, le=2**31)] | None = None
    run_name: str | None = None

    def stored(self) -> Json:
        given = {name: value for name, value in self if value is not None}
        return given | ({"configurable": unreserved(self.configurable)} if self.configurable else {})
