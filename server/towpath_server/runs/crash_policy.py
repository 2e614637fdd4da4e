"""Which runs a dead process counts against.

A strike is one death that counts against a run. A run with several is a suspect, and starts on probation: no other
suspect starts beside it for a while, so that the next death shows which of them causes it.
"""

from enum import Enum

from towpath_server.db import Row

MAX_OUTSIDE_KILLS = 50
"""A run can have its process killed in a way that looks like a kill from outside. Past this many, each one counts."""


class Blame(Enum):
    """What a crash report says of one attempt. Of an attempt that has none of these, nothing is known."""

    CULPRIT = "Its own code ended the process."
    BYSTANDER = "Another run ended the process."
    OUTSIDE = "The process was killed or paused from outside."


def is_cleared(run: Row, blame: Blame | None) -> bool:
    """Whether the run gets no strike for a death."""
    return blame is Blame.BYSTANDER or (blame is Blame.OUTSIDE and run["attempts"] <= MAX_OUTSIDE_KILLS)


def probation_seconds(strikes: int, max_crashes: int) -> float:
    """How long a run's probation lasts. It is 0 for a run that is not a suspect."""
    beyond = strikes - max(max_crashes - 3, 1)
    return 0 if beyond < 0 else min(0.25 * 4.0 ** min(beyond, 10), 600)
