"""A project's `langgraph.json`, parsed without importing anything that it names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from towpath_common.env_file import read_env_file
from towpath_server.errors import StartupError, explain

BUILD_KEYS = {
    *("$schema", "api_version", "base_image", "dockerfile_lines", "image_distro", "keep_pkg_tools", "node_version"),
    *("pip_config_file", "pip_installer", "python_version", "source"),
    *("disable_a2a", "disable_mcp", "disable_studio_auth", "disable_ui"),
}
"""Keys that describe an image, or that turn off something this server does not have."""


class Section(BaseModel):
    """A part of the file. Unknown keys are kept so that they can be named."""

    model_config = ConfigDict(extra="allow")

    def unsupported(self, prefix: str = "") -> Iterator[str]:
        """The dotted names of the keys that have no effect here."""
        yield from (prefix + key for key in self.model_extra or () if key not in BUILD_KEYS)
        for name in type(self).model_fields:
            if isinstance(part := getattr(self, name), Section):
                yield from part.unsupported(f"{prefix}{name}.")


class GraphEntry(Section):
    path: str
    description: str | None = None


class AuthSection(Section):
    path: str


class Cors(Section):
    allow_origins: list[str] = []
    allow_methods: list[str] = ["*"]
    allow_headers: list[str] = ["*"]
    allow_credentials: bool = False
    allow_origin_regex: str | None = None
    expose_headers: list[str] = ["content-location", "location", "x-pagination-next"]
    max_age: int = 600


class HeaderPatterns(Section):
    includes: list[str] = []
    excludes: list[str] = []


class HttpSection(Section):
    app: str | None = None
    cors: Cors | None = None
    configurable_headers: HeaderPatterns | None = None
    enable_custom_route_auth: bool = False
    disable_assistants: bool = False
    disable_threads: bool = False
    disable_runs: bool = False
    disable_store: bool = False
    disable_meta: bool = False
    disable_webhooks: bool = False


class StoreIndex(Section):
    embed: str
    dims: int | None = None
    fields: list[str] | None = None


class StoreTtl(Section):
    refresh_on_read: bool = True
    default_ttl: float | None = None


class StoreSection(Section):
    index: StoreIndex | None = None
    ttl: StoreTtl = StoreTtl()


class ThreadTtl(Section):
    strategy: Literal["delete", "keep_latest"] = "delete"
    default_ttl: float | None = None


class SerdeSection(Section):
    allowed_msgpack_modules: list[tuple[str, ...]] | None = None


class CheckpointerSection(Section):
    ttl: ThreadTtl = ThreadTtl()
    serde: SerdeSection = SerdeSection()


def _as_entry(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Project(Section):
    """The parsed file. `path` is where it was read from, and its folder anchors every relative path."""

    path: Path
    graphs: dict[str, Annotated[GraphEntry, BeforeValidator(_as_entry)]] = Field(min_length=1)
    dependencies: list[str] = []
    env: str | dict[str, str] = {}
    auth: AuthSection | None = None
    http: HttpSection = HttpSection()
    store: StoreSection = StoreSection()
    checkpointer: CheckpointerSection = CheckpointerSection()

    def anchored(self, reference: str) -> str:
        """`./file.py:name` with an absolute path. `module:name` is left as it is."""
        location, colon, name = reference.rpartition(":")
        if not location.endswith(".py"):
            return reference
        return f"{(self.path.parent / location.replace(chr(92), '/')).resolve()}{colon}{name}"

    @property
    def env_file(self) -> Path | None:
        """The file that `env` names, if it names one."""
        return None if isinstance(self.env, dict) else (self.path.parent / self.env.replace("\\", "/")).resolve()

    def environment(self) -> dict[str, str]:
        """The variables that `env` gives. A file that is absent gives none."""
        if isinstance(self.env, dict):
            return self.env
        if (source := self.env_file) is None:
            return {}
        with _reading(source):
            return read_env_file(source)


def load_project(path: str | Path) -> Project:
    """Read a `langgraph.json`, or raise `StartupError`."""
    path = Path(path).resolve()
    try:
        with _reading(path):
            document = json.loads(
                path.read_bytes(), object_hook=lambda part: {k: v for k, v in part.items() if v is not None}
            )
        if not isinstance(document, dict):
            raise StartupError(f"{path} must hold a JSON object.")
        return Project.model_validate({**document, "path": path})
    except json.JSONDecodeError as error:
        raise StartupError(f"{path} is not valid JSON: {error}.") from error
    except ValidationError as error:
        raise StartupError(f"{path} is not a valid config: {explain(error)}.") from error


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StartupError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise StartupError(f"Cannot read {path}: save it as UTF-8.") from error
