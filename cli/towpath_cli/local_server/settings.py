"""Resolves a server's settings from flags, the environment and `.env`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from towpath.settings import Settings, read_dotenv
from towpath_cli.errors import UsageError
from towpath_server import Project, ServerSettings, StartupError, load_project

PACKAGED_CONFIG = Path(__file__).resolve().parents[1] / "packaged" / "langgraph.json"
TOWPATH_AUTH = "towpath_api.auth:"


def server_settings(**flags: Any) -> ServerSettings:
    """A flag that is None was not given. With no config named, it is `./langgraph.json`, else the packaged one.

    The project's `env` and `./.env` go into the environment, where the providers' libraries look for their keys.
    What is set already wins, then the project's.
    """
    try:
        added = {name: value for name, value in read_dotenv().items() if name not in os.environ}
    except ValueError as error:
        raise UsageError("Cannot read .env: save it as UTF-8.") from error
    os.environ.update(added)
    with suppress(StartupError):  # a command that needs the project says what is wrong with it
        project = load_project(_resolve(flags).config)
        own = {name: value for name, value in project.environment().items() if name in added or name not in os.environ}
        if folder := own.get("TOWPATH_DATA_DIR"):  # the same folder from wherever the command is typed
            own["TOWPATH_DATA_DIR"] = str(project.path.parent / Path(folder).expanduser())
        os.environ.update(own)
    return _resolve(flags)


def _resolve(flags: dict[str, Any]) -> ServerSettings:
    settings = ServerSettings(**{name: value for name, value in flags.items() if value is not None})
    named = "config" in settings.model_fields_set
    config = settings.config if named or settings.config.exists() else PACKAGED_CONFIG
    paths = {"config": config.expanduser().resolve(), "data_dir": settings.data_dir.expanduser().resolve()}
    return settings.model_copy(update=paths)


def requires_authentication(project: Project) -> bool:
    """Whether callers must say who they are: by one of TOWPATH_API_KEYS, or to the project's own auth."""
    if project.auth is None:
        return False
    if not project.auth.path.startswith(TOWPATH_AUTH):
        return True
    return bool(Settings().api_keys or project.environment().get("TOWPATH_API_KEYS"))
