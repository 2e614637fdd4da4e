"""Checks a result's citations and each `path:line` in its text, and corrects the line of a true quote."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from towpath.models.result import Check, Citation, Result
from towpath_store.citations.inline_citations import Claim, claims_in
from towpath_store.citations.places import Place, input_names
from towpath_store.citations.quotes import Match, Source
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath

CITATIONS, IN_TEXT = "citations", "citations in the text"
UNVERIFIED = " [unverified]"
NO_INPUT = "there is no readable input file of that name."
NO_SOURCE = "there is no readable input file or fetched page of that name. Cite a page by its path in /web/."


async def check_citations(
    result: Result, files: JobFiles, prompt: str, *, can_mend: bool, web: bool = False
) -> list[Check]:
    """Changes `result`. With no model that `can_mend` the text, a false place in it is marked and not refused."""
    citable = await files.citable()
    names, urls = frozenset(citable), {name: info.url for name, info in citable.items() if info.url}
    is_json = result.data is not None and result.text.lstrip().startswith(("{", "[", "```"))
    claims = [] if is_json else await asyncio.to_thread(lambda: list(claims_in(result.text, input_names(names))))
    cited = {citation.path for citation in result.citations} | {claim.place.name for claim in claims}
    readings = await files.readings(sorted(citable[name].path for name in names & cited))
    sources = {
        JobPath.input_name(path): Source(reading.text, reading.page_starts)
        for path, reading in readings.items()
        if reading.text is not None
    }
    invented = await _invented([claim.place for claim in claims if not claim.place.name], names, files, prompt, web)
    checker = _Checker(sources, urls, can_mend, NO_SOURCE if web else NO_INPUT)
    return await asyncio.to_thread(checker.run, result, [c for c in claims if c.place.name or c.place in invented])


async def _invented(places: list[Place], names: frozenset[str], files: JobFiles, prompt: str, web: bool) -> set[Place]:
    """Places that look like an input's, but are in no file of the job. A log or a prompt may name files of its own."""
    suffixes = {PurePosixPath(name).suffix.lower() for name in names} - {""}
    suspects = {
        place
        for place in places
        if place.written.lstrip("/").startswith(f"{JobPath.INPUTS}/")
        or (web and JobPath.is_web(place.written.lstrip("/")))
        or PurePosixPath(place.written).suffix.lower() in suffixes
        if "//" not in place.written and f"{place.written}:{place.line}" not in prompt
    }
    if not suspects:
        return suspects
    paths = [info.path for info in await files.listing()]
    endings = {"/".join(parts[n:]) for path in paths for parts in [path.split("/")] for n in range(len(parts))}
    suspects = {place for place in suspects if place.written.lstrip("/") not in endings}
    sources = [path for path in paths if JobPath.is_input(path) or JobPath.is_web(path)]
    async for texts in files.text_batches(sources if suspects else []):
        suspects = await asyncio.to_thread(_unmentioned, suspects, texts)
    return suspects


def _unmentioned(places: set[Place], texts: Mapping[str, str]) -> set[Place]:
    return {place for place in places if not any(place.written in text for text in texts.values())}


@dataclass
class _Checker:
    sources: Mapping[str, Source]
    urls: Mapping[str, str]
    can_mend: bool
    no_source: str
    moved: dict[tuple[str | None, int], int] = field(default_factory=dict)
    """The true line for each line that a citation gave."""
    verified: int = 0

    def run(self, result: Result, claims: list[Claim]) -> list[Check]:
        checks = []
        if result.citations:
            problems = [problem for citation in result.citations if (problem := self._correct(citation))]
            checks.append(Check(name=CITATIONS, passed=not problems, problems=problems))
        parts: list[str] = []
        problems, at = [], 0
        for claim in claims:
            place, outcome = claim.place, self._true_line(claim)
            if isinstance(outcome, str):
                problems.append(f"{place.written}:{place.line}: {outcome}")
                if not self.can_mend:
                    end = place.end + result.text.startswith("`", place.end)
                    parts += result.text[at:end], UNVERIFIED
                    at = end
            elif outcome != place.line:
                parts += result.text[at : place.start], f"{place.written}:{outcome}"
                at = place.end
            result.citations += [each for each in self._of_web_page(claim) if each not in result.citations]
        result.text = "".join([*parts, result.text[at:]])
        # That a line exists proves too little to call a result checked.
        if self.can_mend if problems else self.verified:
            checks.append(Check(name=IN_TEXT, passed=not problems, problems=list(dict.fromkeys(problems))))
        return checks

    def _correct(self, citation: Citation) -> str | None:
        """Give a true citation its source's words, line and page. Of a false one, say what is wrong."""
        place = f"{citation.path}:{citation.line}"
        if (source := self.sources.get(citation.path)) is None:
            return f"{place}: {self.no_source}"
        if not citation.quote.strip():
            return f"{place}: the quote is empty."
        # The finder's passages keep their indentation, and may cut a very long word.
        if (match := source.find(citation.quote, citation.line, whole_words=self.can_mend)) is None:
            return f"{place}: {_not_there(citation.quote, source)}"
        if match.line == citation.line or (citation.path, citation.line) not in self.moved:
            self.moved[citation.path, citation.line] = match.line
        if self.can_mend or citation.quote.strip(" \t") != match.quote:
            citation.quote = match.quote
        citation.line, citation.page, citation.url = match.line, match.page, self.urls.get(citation.path)
        return None

    def _of_web_page(self, claim: Claim) -> list[Citation]:
        """A true quote of a page in the text is listed too, since only a citation can carry the URL."""
        name = claim.place.name or ""
        if claim.quote is None or name not in self.urls or name not in self.sources:
            return []
        return [
            Citation(path=name, line=match.line, quote=match.quote, page=match.page, url=self.urls[name])
            for match in _matches_of(claim.quote, self.sources[name], claim.place.line)
        ]

    def _true_line(self, claim: Claim) -> int | str:
        """The line that a place should name, or what is wrong with it."""
        place = claim.place
        if (source := self.sources.get(place.name or "")) is None:
            return self.no_source
        if claim.quote is not None:
            if lines := _lines_of(claim.quote, source, place.line):
                self.verified += 1
                return place.line if lines[0] <= place.last_line and place.line <= lines[-1] else lines[0]
            if not any(_lines_of(claim.quote, self.sources[name], 1) for name in claim.beside & self.sources.keys()):
                return f"{_not_there(claim.quote, source)} Words that are not the file's take no quotation marks."
        line = self.moved.get((place.name, place.line), place.line)
        return line if 1 <= line <= source.line_count else f"the file has {source.line_count:,} line(s)."


def _lines_of(quote: str, source: Source, line: int) -> range | None:
    found = _matches_of(quote, source, line)
    return range(min(match.line for match in found), max(match.last_line for match in found) + 1) if found else None


def _matches_of(quote: str, source: Source, line: int) -> list[Match]:
    """A quote in prose may be shortened, or have words in bold."""
    for spelling in dict.fromkeys([quote, quote.replace("**", "")]):
        found, missing = source.find_parts(spelling, line)
        if found and not missing:
            return found
    return []


def _not_there(quote: str, source: Source) -> str:
    found = source.find_parts(quote).found
    hint = f"line {found[0].line} has {found[0].quote[:120]!r}" if found else "copy it exactly from the file"
    return f"the quote {quote[:120]!r} is not there; {hint}."
