"""The process's log: plain lines, or one JSON object a line that says which run wrote it."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from towpath_server.db import Row
from towpath_server.settings import ServerSettings

MAX_FIELDS = 8
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_run: ContextVar[Row] = ContextVar("towpath_logged_run")


def configure_logging(settings: ServerSettings) -> None:
    """Does nothing to the handlers of a program that has set up its own."""
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else plain)
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
    logging.captureWarnings(settings.log_format == "json")
    for name in ("httpx", "httpx2", "watchfiles"):  # Their lines hold whole URLs, which may hold secrets.
        logging.getLogger(name).setLevel(logging.WARNING)


def log_as(run: Row) -> None:
    """Name a run, by its stored row, in all that the current task and its children log."""
    _run.set(run)


class JsonFormatter(logging.Formatter):
    """A record's `extra` becomes fields, and so does the `log_fields` in the metadata of the run that wrote it."""

    def format(self, record: logging.LogRecord) -> str:
        line = _run_fields() | {key: value for key, value in vars(record).items() if key not in _BUILT_IN}
        line |= {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _run_fields() -> dict[str, Any]:
    if (run := _run.get(None)) is None:
        return {}
    given = json.loads(run["metadata"]).get("log_fields")
    items = list(given.items())[:MAX_FIELDS] if isinstance(given, dict) else []
    fields = {key[:100]: str(value)[:200] for key, value in items}
    return fields | {"run_id": run["run_id"], "thread_id": run["thread_id"]}
