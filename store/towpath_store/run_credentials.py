"""What a run is given as proof of the job that it belongs to."""

from pydantic import Field

from towpath_store.stored_model import StoredModel

CONFIG_KEY = "towpath"
"""The key of `configurable` that holds a `RunCredentials`."""


class RunCredentials(StoredModel):
    """Tells a run which job it belongs to."""

    owner: str
    job: str
    run_secret: str = Field(alias="ticket")
    order: str
    model: str | None = None
