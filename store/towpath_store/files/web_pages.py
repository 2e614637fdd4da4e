"""The copies of web pages that a job keeps under `web/`.

Each copy has a path that no other write uses, so nothing can change one that was cited.
"""

import re
import secrets
from collections.abc import Iterable
from datetime import datetime

from towpath.models.result import FileInfo
from towpath_store.files.chunks import key_of
from towpath_store.files.job_path import JobPath
from towpath_store.files.written_files import WrittenFiles
from towpath_store.reading import Reading


def new_page_path(host: str, suffix: str) -> str:
    """Such as `web/example.com-1f0c93be7a.html`, which is short enough for a model to copy."""
    return f"{JobPath.WEB}/{re.sub(r'[^a-z0-9.]+', '-', host)[-60:].strip('.-')}-{secrets.token_hex(5)}{suffix}"


class WebPages:
    """Adds copies. They are listed, read and erased like the job's other files."""

    def __init__(self, written: WrittenFiles) -> None:
        self._written = written

    async def keep(
        self, path: str, content: bytes, reading: Reading, url: str, at: datetime, *, asked: str | None = None
    ) -> FileInfo:
        """`path` is from `new_page_path`. `asked` is the URL that redirected to `url`."""
        info = await self._written.write_read(path, content, reading, url=url, fetched_at=at.isoformat())
        await self._written.put_derived({_name(each): info.model_dump(mode="json") for each in (url, asked or url)})
        return info

    async def newest(self, url: str) -> FileInfo | None:
        [stored] = await self._written.get_derived([_name(url)])
        return FileInfo.model_validate(stored) if stored else None

    async def copy_from(self, other: "WebPages", paths: Iterable[str]) -> None:
        """Take over another job's copies, with their paths, texts, URLs and times."""
        source = other._written
        for path in paths:
            header = (await source.headers([path])).get(path)
            if header is None or header.info.url is None or header.info.fetched_at is None:
                raise FileNotFoundError(f"the earlier job has no page {path!r}")
            text = (await source.read(header, header.text)).decode() if header.text else None
            content, reading = await source.read(header, header.original), Reading.from_json(text, header.reading)
            await self.keep(path, content, reading, header.info.url, header.info.fetched_at)


def _name(url: str) -> str:
    return f"web-{key_of(url)}"
