"""The steps of an operation, and the decorator that makes it a sync method on one class and async on another."""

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
"""What a step gives back: a request's response or failure, and otherwise nothing."""
Steps = Generator[Request | Sleep | RunInThread, StepResult, T]


class SyncMode:
    """Marks a class whose operations block."""


class AsyncMode:
    """Marks a class whose operations are awaited."""


class Operation(Generic[P, T]):
    """Turns a method that returns steps into one that runs them with its object's `_run`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: SyncMode, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: AsyncMode, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        steps = self.steps.__get__(instance)
        return functools.wraps(steps)(lambda *args, **kwargs: instance._run(steps(*args, **kwargs)))
