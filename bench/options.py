"""What the command line chose."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    scale: float = 1
    aegra: Path = Path(".venv-aegra")
    docetl: Path = Path(".venv-docetl")

    def size(self, full):
        return max(1, round(full * self.scale))
