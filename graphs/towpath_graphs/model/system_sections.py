"""The parts of a system prompt whose source can change: the date, memory, skills and the workers' tools.

The first request of a conversation fixes their text. A later change reaches the model as a notice.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from hashlib import sha256
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage

from towpath_graphs import prompts
from towpath_graphs._compat import append_to_system_message
from towpath_graphs.model.notices import notice, told_in

SECTIONS_KEY = "system_sections"

SectionReader = Callable[[ModelRequest[Any]], Awaitable[dict[str, str]]]
"""Returns the present text of its sections, by name."""


def today() -> date:
    return datetime.now(UTC).date()


class SystemSections:
    """`changing` is read for every request, and `fixed` only for the first."""

    def __init__(self, changing: Sequence[SectionReader] = (), fixed: Sequence[SectionReader] = ()) -> None:
        self._changing = [*changing, _date_section]
        self._fixed = fixed

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """The request with the sections as they first stood, in its system prompt and in its copy of the state."""
        sections = _sections_of(request) or await _read([*self._fixed, *self._changing], request)
        # A list, because a store may not keep the order of a dict's keys.
        state = cast(Any, {**request.state, SECTIONS_KEY: [list(pair) for pair in sections.items()]})
        text = "\n\n".join(filter(None, sections.values()))
        return request.override(system_message=append_to_system_message(request.system_message, text), state=state)

    async def notices(self, request: ModelRequest[Any], view: Sequence[AnyMessage]) -> list[HumanMessage]:
        """One for each section that is no longer as the model last saw it."""
        first, found = _sections_of(request), []
        for name, text in (await _read(self._changing, request)).items():
            *_, last_told = [_digest(first.get(name, "")), *told_in(view, name)]
            if last_told != _digest(text):
                found.append(notice(name, prompts.section_changed(name, text), _digest(text)))
        return found


def _sections_of(request: ModelRequest[Any]) -> dict[str, str]:
    return dict(cast(Mapping[str, Any], request.state).get(SECTIONS_KEY) or ())


async def _read(readers: Sequence[SectionReader], request: ModelRequest[Any]) -> dict[str, str]:
    return {name: text for reader in readers for name, text in (await reader(request)).items()}


async def _date_section(request: ModelRequest[Any]) -> dict[str, str]:
    return {"date": prompts.TODAY.format(day=today())}


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
