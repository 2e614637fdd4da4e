"""An owner's memory and skills in the store. The API and the agents write them under the same rules."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import yaml

from towpath.models.documents import Document
from towpath.paths import clean_path
from towpath_store.kv import KeyValueStore
from towpath_store.namespaces import owner_namespace

FORMAT = 1
SKILL_FILE = "SKILL.md"
SKILL_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,8192}?)\n---[ \t]*\n", re.DOTALL)
DESCRIPTION_CHARS = 1024


class OverLimit(ValueError):
    """A file is too large, or there are too many."""


class Collection(NamedTuple):
    """One part of an owner's library. `check` raises `ValueError` for a path and text that it cannot hold."""

    name: str
    most_bytes: int
    most_files: int
    check: Callable[[str, str], None]


def _check_memory(path: str, text: str) -> None:
    if not path.lower().endswith(".md"):
        raise ValueError("a memory file's name must end in .md, as AGENTS.md does")


def _check_skill(path: str, text: str) -> None:
    name, _, rest = path.partition("/")
    if not rest or not SKILL_NAME.fullmatch(name):
        raise ValueError(f"a skill's files go in NAME/, as NAME/{SKILL_FILE}; NAME is up to 64 of a-z, 0-9 and hyphens")
    if rest != SKILL_FILE:
        return
    try:
        found = FRONT_MATTER.match(text + "\n")
        fields = yaml.load(found[1], yaml.BaseLoader) if found else None  # every scalar stays a string
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"the front matter is not valid YAML: {str(error).splitlines()[0]}") from error
    if not isinstance(fields, dict) or not all(isinstance(value, str) for value in map(fields.get, _REQUIRED)):
        raise ValueError(f"{SKILL_FILE} must start with YAML between two lines of ---, with a name and a description")
    if fields["name"] != name:
        raise ValueError(f"the skill's name must be that of its folder, {name!r}")
    if not 0 < len(fields["description"].strip()) <= DESCRIPTION_CHARS:
        raise ValueError(f"the skill's description must have 1 to {DESCRIPTION_CHARS} characters")


_REQUIRED = ("name", "description")
MEMORY = Collection("memory", 64 * 1024, 100, _check_memory)
SKILLS = Collection("skills", 256 * 1024, 500, _check_skill)


class DocumentStore:
    """The files of one kind that one owner keeps. `label` is an `owner_label`."""

    def __init__(self, store: KeyValueStore, label: str, kind: Collection) -> None:
        self._kv = store
        self._namespace = owner_namespace(label, kind.name)
        self._kind = kind

    async def documents(self, name: str | None = None) -> list[Document]:
        """Every file, or those with this name in any folder."""
        found = await self._kv.search(self._namespace, {"name": name} if name else None)
        return [Document.model_validate(found[path]) for path in sorted(found)]

    async def get(self, path: str) -> Document | None:
        stored = await self._kv.get(self._namespace, clean_path(path))
        return Document.model_validate(stored) if stored else None

    async def put(self, path: str, text: str) -> Document:
        """Store a file with plain line feeds and no byte order mark, or raise `ValueError` with the reason."""
        path, kind = clean_path(path), self._kind
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        if (size := len(text.encode(errors="replace"))) > kind.most_bytes:
            raise OverLimit(f"it has {size:,} bytes, and the limit for a file of {kind.name} is {kind.most_bytes:,}")
        if re.search("[\0\ud800-\udfff]", text):
            raise ValueError("it is not text")
        kind.check(path, text)
        if not await self.get(path) and len(await self._kv.search(self._namespace)) >= kind.most_files:
            raise OverLimit(f"an owner can keep {kind.most_files} files of {kind.name}")
        document = Document(path=path, text=text, size=size, updated_at=datetime.now(UTC))
        value = {"format": FORMAT, "name": path.rpartition("/")[2], **document.model_dump(mode="json")}
        await self._kv.put(self._namespace, path, value)
        return document

    async def delete(self, path: str) -> bool:
        """Remove a file or a folder, and say whether there was one."""
        folder = f"{clean_path(path)}/"
        paths = [each.path for each in await self.documents() if f"{each.path}/".startswith(folder)]
        await self._kv.delete(self._namespace, paths)
        return bool(paths)
