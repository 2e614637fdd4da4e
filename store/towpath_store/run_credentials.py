"""What a run is given as proof of the job that it belongs to."""

from pydantic import BaseModel

CONFIG_KEY = "towpath"
"""The key of `configurable` that holds a `Pass`."""


class Pass(BaseModel):
    """Tells a run which job it belongs to."""

    owner: str
    job: str
    ticket: str
    order: str
    model: str | None = None
