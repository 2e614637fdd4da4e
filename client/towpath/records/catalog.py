"""What a graph says about itself. It travels in the graph's input schema, which every host serves."""

from urllib.parse import urlsplit

from pydantic import BaseModel, Field

FIELD = "towpath"
"""The property of the input schema that carries the catalog, under `KEYWORD`."""
KEYWORD = "x-towpath"
WORKER_TOOLS = "worker_tools"
"""The key, beside a job's head, of the names of each worker's tools. Its supervisor is told them."""


class Offer(BaseModel):
    """A worker that a supervisor can give tasks to."""

    name: str
    description: str
    graph_id: str
    url: str | None = None


class Catalog(BaseModel):
    """A graph's model, tools and workers."""

    model: str | None = None
    model_problem: str | None = Field(None, description="Why the model cannot be called, such as a missing key.")
    any_model: bool = Field(False, description="Whether a job may choose its own model.")
    tools: list[str] = Field(default_factory=list)
    workers: list[Offer] = Field(default_factory=list)


class Credentials(BaseModel):
    """How to reach a remote worker. These are never stored or served."""

    url: str
    headers: dict[str, str]


KEYRING: dict[tuple[str, str], Credentials] = {}
"""By worker name and public URL. Every process that serves the API also loads the graphs, which fill it."""


def public_url(url: str) -> str:
    """The URL without a user, a password or a query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
