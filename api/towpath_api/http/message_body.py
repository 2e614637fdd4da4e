"""The body of a message to a job, from the job API or a page's form."""

from pydantic import Field

from towpath.models.spec import Strict, Text


class Steer(Strict):
    text: Text = Field(max_length=20_000, examples=["Leave out contracts from before 2020."])
