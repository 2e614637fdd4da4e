"""Memory and skills in the system prompt, through deepagents' middleware for each.

That middleware is called here and kept out of the stack. In it, each would add graph steps, load once for a thread
that lives for days, and add its text after compaction has measured the request.
"""

import asyncio
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from cachetools import LRUCache
from deepagents import MemoryMiddleware
from deepagents.backends import FilesystemBackend
from deepagents.backends import protocol as p
from deepagents.middleware.skills import SkillsMiddleware
from langchain.agents.middleware import ModelRequest
from langgraph.config import get_config

from towpath_graphs import prompts
from towpath_graphs.files.mounts import ReadOnly
from towpath_graphs.memory.backend import DocumentBackend, owner_documents
from towpath_graphs.model.resolve import window_of
from towpath_graphs.model.tokens import clip
from towpath_graphs.runtime.context import current_run
from towpath_store.owner_documents import MEMORY, SKILL_FILE, SKILLS

MEMORY_FOLDER, OWNER_SKILLS = "/memory/", "/skills/owner/"
SHARE_OF_WINDOW = 0.1
REMEMBERED = 512


class SkillFolder(ReadOnly):
    """A folder on the server's disk. The stock loader skips a `SKILL.md` that starts with a byte order mark."""

    def __init__(self, root: Path) -> None:
        super().__init__(FilesystemBackend(root, virtual_mode=True))

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        found = await super().adownload_files(paths)
        return [replace(each, content=each.content and each.content.removeprefix(b"\xef\xbb\xbf")) for each in found]


class MemoryPrompt:
    """Reads both once for each run, so a change reaches the next."""

    def __init__(self, memory: bool | Sequence[str], skills: bool | Sequence[str | Path], *, invite: bool) -> None:
        """With `invite`, an empty memory is mentioned too, so that the agent can start one."""
        self._invite = invite
        self._memory = _listed("memory", memory)
        self._skills: list[str] | None = None
        self._sections: LRUCache[tuple[str, str], dict[str, str]] = LRUCache(REMEMBERED)
        self._lock = threading.Lock()  # a host may run one graph on several threads
        self.routes: dict[str, p.BackendProtocol] = {}
        if self._memory is not None:
            self.routes[MEMORY_FOLDER] = DocumentBackend(MEMORY)
        if (
            sources := _listed("skills", ["skills"] if skills is True and Path("skills").is_dir() else skills)
        ) is not None:
            self._skills = [self._source(source) for source in sources]
            self.routes[OWNER_SKILLS] = ReadOnly(DocumentBackend(SKILLS))

    def _source(self, source: str | Path) -> str:
        """As in deepagents, a string from the root is a path in the backend. Anything else is a folder on disk."""
        if isinstance(source, str) and source.startswith("/"):
            return source
        if not Path(source).is_dir():
            raise ValueError(f"There is no skills folder {os.fspath(source)!r} in {Path.cwd()}.")
        number = sum(isinstance(route, SkillFolder) for route in self.routes.values())
        route = f"/skills/project{number + 1 if number else ''}/"
        self.routes[route] = SkillFolder(Path(source))
        return route

    async def sections(self, backend: p.BackendProtocol, request: ModelRequest[Any]) -> dict[str, str]:
        """The skills' names and descriptions, and the memory."""
        run = await current_run()
        key = (run.record.id, run.request_key) if run else None
        with self._lock:
            if key and (known := self._sections.get(key)) is not None:
                return known
        if not (run or self._memory or self._skills):
            return {}
        bare = request.override(system_message=None)
        skills, memory = await asyncio.gather(self._skills_section(backend, bare), self._memory_section(backend, bare))
        sections = {"skills": skills, "memory": memory}
        if key:
            with self._lock:
                self._sections[key] = sections
        return sections

    async def _memory_section(self, backend: p.BackendProtocol, request: ModelRequest[Any]) -> str:
        if self._memory is None:
            return ""
        document_store = await owner_documents(MEMORY)
        owned = {
            MEMORY_FOLDER + each.path: each.text
            for each in (await document_store.documents() if document_store else [])
        }
        loaded = await _load(MemoryMiddleware(backend=backend, sources=self._memory), request) if self._memory else {}
        contents = loaded.get("memory_contents", {}) | owned
        if not contents and not (self._invite and document_store):
            return ""
        stock = MemoryMiddleware[Any, Any](backend=backend, sources=list(contents), system_prompt=prompts.MEMORY)
        return _section(stock, request, {"memory_contents": contents}, MEMORY_FOLDER)

    async def _skills_section(self, backend: p.BackendProtocol, request: ModelRequest[Any]) -> str:
        if self._skills is None:
            return ""
        document_store = await owner_documents(SKILLS)
        sources = [
            *self._skills,
            *([OWNER_SKILLS] if document_store and await document_store.documents(SKILL_FILE) else []),
        ]
        stock = SkillsMiddleware[Any, Any](backend=backend, sources=sources, system_prompt=prompts.SKILLS)
        loaded = await _load(stock, request)
        return _section(stock, request, loaded, " and ".join(sources)) if any(loaded.values()) else ""


def _listed(option: str, value: bool | Sequence[Any] | None) -> list[Any] | None:
    if isinstance(value, str | Path):
        raise TypeError(f"{option} takes True, False or a list. Write {option}=[{value!r}].")
    return None if value in (False, None) else [] if value is True else list(cast(Sequence[Any], value))


async def _load(
    stock: MemoryMiddleware[Any, Any] | SkillsMiddleware[Any, Any], request: ModelRequest[Any]
) -> dict[str, Any]:
    return dict(await stock.abefore_agent(cast(Any, {}), request.runtime, get_config()) or {})


def _section(
    stock: MemoryMiddleware[Any, Any] | SkillsMiddleware[Any, Any], request: ModelRequest[Any], state: Any, where: str
) -> str:
    message = stock.modify_request(request.override(state=state)).system_message
    text = message.text if message else ""
    kept = clip(text, int(window_of(request.model) * SHARE_OF_WINDOW))
    return text if kept == text else f"{kept}\n[Cut short. The rest is in {where}]"
