"""What a row reports, and the table."""

import operator
from dataclasses import dataclass

HEADING = "| Measure | Towpath | Against | Ratio | Target | |\n|---|--:|---|--:|--:|---|"
_RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


class WrongResult(Exception):
    """A host gave a wrong answer, so its figure means nothing."""


def expect(found, wanted, what):
    if found != wanted:
        raise WrongResult(f"{what}: wanted {str(wanted)[:300]}, found {str(found)[:300]}")


@dataclass(frozen=True)
class Figure:
    """`target` is a relation and a ratio, such as `≤ 0.4`. A figure with none is for information."""

    measure: str
    unit: str
    ours: float
    against: str
    theirs: float
    target: str = ""

    @property
    def ratio(self):
        return self.ours / self.theirs

    @property
    def verdict(self):
        if not self.target:
            return ""
        relation, bound = self.target.split()
        return "met" if _RELATIONS[relation](self.ratio, float(bound)) else "**missed**"

    def __str__(self):
        ours, theirs = (f"{_rounded(value)} {self.unit}" for value in (self.ours, self.theirs))
        cells = (self.measure, ours, f"{self.against}: {theirs}", f"{self.ratio:.3g}", self.target, self.verdict)
        return f"| {' | '.join(cells)} |"


def _rounded(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
