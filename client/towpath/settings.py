"""Settings from the environment or `.env`. Each part reads only its own, so another's bad value cannot stop it."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from towpath_common.env_file import read_env_file
from towpath_common.public_url import PublicUrl
from towpath_common.validation_text import validation_text

_PREFIX = "TOWPATH_"
_COMMAS = BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)
_JSON = BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)
OUTAGE_SECONDS = 21_600
Pauses = Annotated[tuple[NonNegativeFloat, ...], NoDecode, _COMMAS]


class ModelPrice(BaseModel):
    """Dollars for a million tokens. The cache's reads and writes cost as much as other input, unless given."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelLimits(BaseModel):
    """What one model may be sent, over all jobs: requests and tokens a minute, and calls at once."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    concurrency: PositiveInt | None = None


def _names(given: Any) -> Any:
    return {name.strip() for name in given.split(",")} - {""} if isinstance(given, str) else given


def _model_limits(given: Any) -> dict[str, ModelLimits]:
    example = '{"openai:gpt-5.5": {"rpm": 500, "tpm": 200000, "concurrency": 32}}'
    adapter = TypeAdapter(dict[str, ModelLimits])
    try:
        return adapter.validate_json(given) if isinstance(given, str) else adapter.validate_python(given)
    except ValidationError as error:
        raise ValueError(f"{validation_text(error.errors())}. Write it like {example}") from None


def _folders(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    folders: dict[str, str] = {}
    for entry in filter(str.strip, given.split(",")):
        name, _, path = map(str.strip, entry.partition("="))
        if not (path and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name)) or name in folders:
            raise ValueError(
                f"{entry.strip()!r} is not NAME=PATH with a name of its own, made of letters, digits, - and _. "
                "Write it like contracts=/srv/contracts,mail=/srv/mail"
            )
        folders[name] = path
    return folders


def _sites(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    entries = [entry.strip().lower() for entry in given.split(",") if entry.strip()]
    for entry in entries:
        if not re.fullmatch(r"\*(\.[\w-]+)*|([\w-]+(\.[\w-]+)*|\[[\da-f:.]+\])(:\d{1,5})?", entry):
            raise ValueError(
                f"{entry[:100]!r} is not a host, a host:port, *.DOMAIN or *. Write it like example.com,*.gov"
            )
    return entries


def _channels(given: Any) -> Any:
    """An error gives the entry's place and not its text, which may be a secret."""
    if not isinstance(given, str):
        return given
    channels: dict[str, str] = {}
    for place, entry in enumerate(given.split(), 1):
        name, _, url = entry.partition("=")
        if not ("://" in url and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name)) or name in channels:
            raise ValueError(
                f"entry {place} is not NAME=URL with a name of its own, made of letters, digits, - and _. "
                "Separate entries by spaces, as in ops=slack://TOKEN legal=mailtos://USER:PASSWORD@example.com"
            )
        channels[name] = url
    return channels


def read_dotenv() -> dict[str, str]:
    """The variables that `./.env` sets to something, if there is one."""
    return {name: value for name, value in read_env_file(Path(".env")).items() if value}


class _EnvironmentSettings(BaseSettings):
    """Each field is read from the variable of its name in capitals, after `TOWPATH_`."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, extra="ignore", hide_input_in_errors=True
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        *others: Any,
        **unused: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        saved = {
            name.removeprefix(_PREFIX).lower(): value
            for name, value in read_dotenv().items()
            if name.startswith(_PREFIX)
        }
        return init_settings, env_settings, InitSettingsSource(settings_cls, saved)


class ClientSettings(_EnvironmentSettings):
    """Where the client connects, and as whom."""

    url: str | None = None
    api_key: SecretStr | None = None


class ModelSettings(_EnvironmentSettings):
    """The models that the graphs call, with their prices and limits."""

    model: str | None = None
    worker_model: str | None = None
    model_base_url: str | None = None
    model_prices: Annotated[dict[str, ModelPrice], NoDecode, _JSON] = {}
    context_tokens: int | None = Field(None, gt=0)
    model_timeout: float = Field(600, gt=0, allow_inf_nan=False)
    model_limits: Annotated[dict[str, ModelLimits], NoDecode, BeforeValidator(_model_limits)] = {}
    redis_url: SecretStr | None = None


class OcrSettings(_EnvironmentSettings):
    """The languages that Tesseract reads, such as `eng+deu`."""

    ocr_languages: str = "eng"


class SandboxSettings(_EnvironmentSettings):
    """The sandbox that agents run commands in, and the limits on each command."""

    sandbox: Literal["bubblewrap"] | None = None
    sandbox_python: Path | None = None
    sandbox_folders: Annotated[tuple[Path, ...], NoDecode, _COMMAS] = ()
    sandbox_dir: Path | None = None
    sandbox_commands: PositiveInt = 4
    sandbox_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    sandbox_memory_bytes: PositiveInt = 2 * 2**30
    sandbox_processes: PositiveInt = 256
    sandbox_disk_bytes: PositiveInt = 2 * 2**30
    sandbox_output_bytes: PositiveInt = 30_000


class WebSettings(_EnvironmentSettings):
    """The sites that agents may fetch pages from, and the limits on fetching."""

    web_allow: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_sites)] = ()
    web_seconds: float = Field(60, gt=0, allow_inf_nan=False)
    web_page_bytes: int = Field(20 * 2**20, gt=0, le=64 * 2**20)
    web_job_pages: PositiveInt = 1_000


class ApiSettings(_EnvironmentSettings):
    """The job API, its reconciler and its pages."""

    # Access
    api_keys: SecretStr | None = None
    admins: Annotated[frozenset[str], NoDecode, BeforeValidator(_names)] = frozenset()
    session_days: float = Field(30, gt=0, le=400)
    max_share_days: float = Field(90, gt=0, le=36_500)
    public_url: PublicUrl = None

    # Inputs
    folders: Annotated[dict[str, Path], NoDecode, BeforeValidator(_folders)] = {}

    # Limits
    max_request_bytes: int = Field(32 * 2**20, gt=0)
    max_upload_bytes: int = Field(2**30, gt=0)
    max_file_bytes: int = Field(256 * 2**20, gt=0)
    max_files: int = Field(20_000, gt=0)
    max_job_json_depth: int = Field(64, gt=0, le=80)
    max_schema_bytes: int = Field(256 * 2**10, gt=0)
    max_metadata_bytes: int = Field(64 * 2**10, gt=0)
    max_live_jobs: int = Field(100_000, gt=0)
    max_requests_per_second: float = Field(5_000, gt=0)
    max_owner_streams: int = Field(5_000, gt=0)

    # Webhooks and notifications
    notify: Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(_channels)] = {}
    webhook_secret: SecretStr | None = None
    webhook_allow_hosts: str = ""
    webhook_timeout_seconds: float = Field(15, gt=0)
    webhook_retry_seconds: Pauses = (1, 5, 30, 120, 600, 1_800, 7_200, 18_000, 36_000, 86_400)

    # Metrics and traces
    metrics_owners: str = ""
    otlp_endpoint: str | None = None

    # Schedules
    max_schedules: int = Field(1_000, gt=0)

    # Time
    request_seconds: float = Field(7 * 86_400, gt=0)
    retention_days: float | None = Field(None, gt=0)
    outage_seconds: float = Field(OUTAGE_SECONDS, ge=0, allow_inf_nan=False)


class Settings(ApiSettings, ClientSettings, ModelSettings, SandboxSettings, WebSettings):
    """All the settings together. It can be passed wherever one part is asked for, as to `create_app`."""
