"""Gives a job its copy of a URL: the one that it has, or a new one."""

import asyncio
import mimetypes
import re
from datetime import UTC, datetime

from towpath.models.result import FileInfo
from towpath.settings import WebSettings
from towpath_common.url_policy import UrlRefused
from towpath_graphs.web.allowed import page_url
from towpath_graphs.web.download import Download, Downloader, NotFetched
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import without_members
from towpath_store.files.web_pages import new_page_path
from towpath_store.reading import shared_pool
from towpath_store.reading.formats import suffix_of

VAGUE_TYPES = ("application/octet-stream", "binary/octet-stream")
SUFFIXES = {"application/xhtml+xml": ".html", "application/xml": ".xml"}
"""Where `mimetypes` differs from one system to the next."""


async def copy_of(given: str, files: JobFiles, settings: WebSettings, *, refresh: bool) -> FileInfo:
    """Raises `NotFetched`, and then nothing is kept."""
    try:
        url = page_url(given)
    except UrlRefused as refusal:
        raise NotFetched(str(refusal)) from None
    if not refresh and (kept := await files.web.newest(str(url))):
        return kept
    if len(await files.listing(JobPath.WEB)) >= settings.web_job_pages:
        raise NotFetched(
            f"the job has reached its limit of {settings.web_job_pages:,} pages. Work with those in /web/."
        )
    download, at = await Downloader(settings).get(url), datetime.now(UTC).replace(microsecond=0)
    if not download.content:
        raise NotFetched("the site sent an empty page.")
    path = new_page_path(download.url.raw_host.decode(), await asyncio.to_thread(suffix_for, download))
    reading = without_members(await shared_pool().read(path, download.content))
    if reading.text is None and not reading.can_render:
        raise NotFetched(f"it cannot be read. {' '.join(warning.message for warning in reading.warnings)}")
    return await files.web.keep(path, download.content, reading, str(download.url), at, asked=str(url))


def suffix_for(download: Download) -> str:
    """The readers choose by suffix. The site's word outranks the URL, since `page.php` is HTML."""
    kind = download.media_type
    stated = None if kind in VAGUE_TYPES else SUFFIXES.get(kind) or mimetypes.guess_extension(kind)
    suffix = stated or suffix_of(download.url.path)
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,8}", suffix) else ".txt"
