"""Plans, and the decorator that makes one a plain method on one class and a coroutine method on another."""

import functools
from collections.abc import Callable, Coroutine, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """One HTTP request. `options` are httpx's. `body` is streamed up, and a successful answer to `save_to`."""

    method: str
    path: str
    options: dict[str, Any]
    body: Iterable[bytes] | None = None
    save_to: Path | None = None


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class RunInThread:
    """Work on the disk, which an event loop must hand to a thread."""

    do: Callable[[], object]


StepResult = httpx.Response | httpx.RequestError | None
"""What a plan is sent back: a call's response or failure, and otherwise nothing."""
Steps = Generator[Request | Sleep | RunInThread, StepResult, T]


class SyncMode:
    """Marks a class whose operations block."""


class AsyncMode:
    """Marks a class whose operations are awaited."""


class Operation(Generic[P, T]):
    """Turns a method that returns a plan into one that has its object's `_run` carry the plan out."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.plan = plan
        self.__doc__ = plan.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: SyncMode, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: AsyncMode, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        plan = self.plan.__get__(instance)
        return functools.wraps(plan)(lambda *args, **kwargs: instance._run(plan(*args, **kwargs)))
