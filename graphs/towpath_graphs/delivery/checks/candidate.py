"""A result that has not been checked yet."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from towpath.models.result import Citation, Result
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath


class Inputs(Mapping[str, str]):
    """The text of the job's input files, by the path that each was submitted under."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def __getitem__(self, path: str) -> str:
        return self._texts[path if path in self._texts else JobPath.input_name(path)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


@dataclass(frozen=True)
class Candidate:
    """What a verifier is given. `outputs` has the text of each file in `files` that can be read as text."""

    text: str
    data: Any
    files: list[str]
    citations: list[Citation]
    inputs: Inputs
    outputs: Mapping[str, str]
    web: Mapping[str, str] = field(default_factory=dict)
    """The text of each web page that the job fetched, by its path."""


Verifier = Callable[[Candidate], list[str] | Awaitable[list[str]]]
"""Returns the candidate's problems, and an empty list to pass it."""


async def texts_of(files: JobFiles, paths: list[str]) -> dict[str, str]:
    """The text of those of `paths` that exist and can be read."""
    return {path: text for path, text in (await files.texts(paths)).items() if text is not None}


async def candidate_of(result: Result, files: JobFiles) -> Candidate:
    """Load what verifiers may read, so that a plain function can use it."""
    inputs = await texts_of(files, [info.path for info in await files.listing(JobPath.INPUTS)])
    by_name = Inputs({JobPath.input_name(path): text for path, text in inputs.items()})
    outputs = await texts_of(files, result.files)
    web = await texts_of(files, [info.path for info in await files.listing(JobPath.WEB)])
    return Candidate(result.text, result.data, result.files, result.citations, by_name, outputs, web)
