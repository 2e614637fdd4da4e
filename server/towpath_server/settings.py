"""The settings of one server process."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from towpath_common.public_url import PublicUrl

MEGABYTE = 1024 * 1024
LogLevel = Literal["debug", "info", "warning", "error", "critical"]


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class ServerSettings(BaseSettings):
    """Each field is also `TOWPATH_<NAME>` in the environment. An argument wins."""

    model_config = SettingsConfigDict(env_prefix="TOWPATH_", env_ignore_empty=True, extra="ignore")

    config: Path = Path("langgraph.json")
    host: str = "127.0.0.1"
    port: int = Field(default=8123, ge=0, le=65535)
    """0 takes any free port."""
    public_url: PublicUrl = None
    """The address that users see, with any path prefix."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("towpath"))
    concurrency: int = Field(default=200, ge=1)
    runner: bool = True
    """Whether this process executes runs."""
    runner_only: bool = False
    """In a cluster: answer no requests from outside but those for health and metrics."""
    graphs: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)] = ()
    """In a cluster: execute runs of these graphs only. The variable takes commas between them."""
    reload: bool = False
    log_level: Annotated[LogLevel, BeforeValidator(str.lower)] = "info"
    log_format: Literal["text", "json"] = "text"
    database_url: str | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    database_connections: int = Field(default=10, ge=1)
    """For requests and runs. A process opens up to five more, for the queue and for heartbeats."""
    lease_seconds: float = Field(default=6, ge=1)
    """How long a runner may be silent before its runs go on elsewhere. The same for every process."""
    local_only: bool = False
    """Refuse a foreign `Host` or `Origin` header on every route."""
    fsync: bool = False
    """Flush each commit to the disk, so that it survives a power cut as well as a killed process."""

    max_body_bytes: int = Field(default=32 * MEGABYTE, ge=1)
    max_json_depth: int = Field(default=100, ge=1, le=200)
    max_streams: int = Field(default=10_000, ge=1)
    max_crashes: int = Field(default=5, ge=1)
    """A run fails once it has ended its process this many times."""
    run_timeout_seconds: float | None = Field(default=None, gt=0)
    heartbeat_seconds: float = Field(default=5, gt=0)
    stream_retention_seconds: float = Field(default=120, gt=0)
    stream_buffer_bytes: int = Field(default=32 * MEGABYTE, ge=1)
    """Events kept for one thread. All threads together keep eight times as much."""
    webhook_allow_hosts: str = ""
    """Comma-separated hosts that may get webhooks though private or plain HTTP."""
