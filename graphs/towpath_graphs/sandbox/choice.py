"""Turns the option `sandbox` into a way to open one."""

import inspect
from dataclasses import dataclass, field
from typing import Literal

from towpath.settings import SandboxSettings
from towpath_graphs.sandbox.base import Sandbox
from towpath_graphs.sandbox.bubblewrap import Bubblewrap
from towpath_graphs.sandbox.other_backend import BackendFactory, OtherBackend

SandboxOption = Literal["bubblewrap"] | BackendFactory


@dataclass(frozen=True)
class Sandboxes:
    """One agent's kind of sandbox, and the limits that it is run with."""

    option: SandboxOption
    settings: SandboxSettings = field(default_factory=SandboxSettings)

    def __post_init__(self) -> None:
        if self.option == "bubblewrap":
            return
        try:
            inspect.signature(self.option).bind("task id")
        except TypeError:
            raise ValueError(
                'sandbox is "bubblewrap", or a function that takes a task\'s id and gives a deepagents sandbox '
                f"backend. It was given {self.option!r}."
            ) from None

    @property
    def kind(self) -> str:
        return "bubblewrap" if self.option == "bubblewrap" else "custom"

    async def open(self, task_id: str) -> Sandbox:
        if self.option == "bubblewrap":
            return await Bubblewrap.open(self.settings)
        return await OtherBackend.open(self.option, task_id, self.settings)
