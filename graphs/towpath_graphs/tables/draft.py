"""Checks a model's replies for one item, and keeps each field that has passed."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import orjson

from towpath_graphs.model.tool_arguments import mend_arguments
from towpath_graphs.tables import wording
from towpath_graphs.tables.dates import shows_date
from towpath_graphs.tables.evidence import Evidence
from towpath_graphs.tables.question import QUOTE, VALUE, Question
from towpath_store.tables.records import Quote

WHOLE = ""
"""The name of a problem that is no one field's."""
SHORT_TEXT = 5_000
"""Quotes in a longer text are looked for in a thread."""
_TOLD = r"(?:explicitly |clearly )?(?:stated?|specif(?:y|ied)|mention(?:ed)?|provided?|given?|available|found)"
_NOTHING = re.compile(
    rf"\W*(?:n/a|null|none|unknown|unspecified|not applicable|(?:not|none) {_TOLD}(?: in (?:the|this) \w+)?)\W*|\s*",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(rf"\b(?:not|no(?: \w+){{1,4}}) {_TOLD}\b", re.IGNORECASE)
_EXPLAINS_NULL = re.compile(rf"(?:the|this) [\w ]{{1,40}} (?:does|is|was) not {_TOLD}\b|not {_TOLD}\b", re.IGNORECASE)


@dataclass
class Draft:
    """`values` has the fields that have passed, and `problems` the reasons why the others have not."""

    question: Question
    evidence: Evidence
    values: dict[str, Any] = field(default_factory=dict)
    quotes: dict[str, list[Quote]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    doubted: set[str] = field(default_factory=set)
    """The fields that may now be a sentence such as "It is not stated", since the model has been asked about it."""

    async def take(self, text: str) -> None:
        """Check a reply. A field that passed in an earlier one stays as it was."""
        try:
            reply = json_in(text, dict)
        except ValueError:
            self.problems = {WHOLE: wording.NOT_JSON}
            return
        if self.question.cite and len(self.evidence.source.text) > SHORT_TEXT:
            await asyncio.to_thread(self._read, reply)
        else:
            self._read(reply)
        await self.check_schema()

    async def check_schema(self) -> None:
        """Move what does not fit the schema from `values` to `problems`."""
        question, complete = self.question, not self.problems
        given = {name: value for name, value in self.values.items() if value is not None or name in question.required}
        for misfit in await question.checker.misfits(given):
            if misfit.key in self.values:
                self.problems[misfit.key] = misfit.message.replace("None is not", "null is not")
            elif complete:
                self.problems[WHOLE] = misfit.message
        for name in list(self.values) if WHOLE in self.problems else self.problems:
            self.values.pop(name, None)
            self.quotes.pop(name, None)

    def _read(self, reply: dict[str, Any]) -> None:
        self.problems = {}
        fields = self.question.fields
        only_left_out = bool(reply) and reply.keys() <= fields.keys()
        for name in [name for name in fields if name not in self.values]:
            try:
                if name not in reply and (name in self.question.required or not only_left_out):
                    raise ValueError("it is missing")
                self.values[name] = (self._cited if self.question.cite else self._plain)(name, reply.get(name))
            except ValueError as error:
                self.problems[name] = str(error)

    def _plain(self, name: str, given: Any) -> Any:
        schema, text = self.question.fields[name], self.evidence.source.text
        if self._is_nothing(name, given, text):
            return None
        if self._is_free_text(name, given) and _EXPLAINS_NULL.match(given) and name not in self.doubted:
            self.doubted.add(name)  # asked for a reason or a summary, the model may mean it
            raise ValueError("if the item does not state this, give null and not a sentence")
        value = mend_arguments(given, schema)
        return [each for each in value if not self._is_nothing(name, each, text)] if isinstance(value, list) else value

    def _cited(self, name: str, given: Any) -> Any:
        schema, values, quotes = self.question.fields[name], [], []
        in_entries = self.question.is_list(name) and isinstance(given, list)
        for entry in given if in_entries else [given]:
            paired = isinstance(entry, dict) and entry.keys() <= {QUOTE, VALUE}
            quote, value = (entry.get(QUOTE), entry.get(VALUE)) if paired else (None, entry)
            if found := self._supported(name, quote if isinstance(quote, str) else "", value):
                values.append(value)
                quotes += found
        if not values:
            return [] if in_entries and name in self.question.required else None
        self.quotes[name] = list(dict.fromkeys(quotes))
        return mend_arguments(values if in_entries else values[0], schema)

    def _supported(self, name: str, quote: str, value: Any) -> list[Quote]:
        """The quotes for a value, or none if it stands for null."""
        literal = isinstance(value, str) and value.strip() and value in quote and quote in self.evidence.source.text
        if value == [] or (self._is_nothing(name, value, "") and not literal):
            return []
        try:
            if not quote.strip():
                raise ValueError('a value needs a quote, as {"quote": ..., "value": ...}. If there is none, give null.')
            found = self.evidence.quotes(quote, value)
        except ValueError:
            if self._is_free_text(name, value) and _SAYS_NOTHING.search(value):
                return []
            raise
        if self.question.is_date(name):
            self._check_date(value, " ".join(each.text for each in found))
        return found

    def _check_date(self, value: Any, quote: str) -> None:
        try:
            day = date.fromisoformat(value)
        except (TypeError, ValueError):
            return  # the schema's check says what is wrong with it
        if not shows_date(quote, day, self.evidence.source.text):
            raise ValueError(wording.DATE_NOT_SHOWN.format(day=day, quote=quote[:200]))

    def _is_nothing(self, name: str, value: Any, text: str) -> bool:
        """Words such as "N/A" stand for null, unless they are a choice or a whole line of the item."""
        if not (self._is_free_text(name, value) and _NOTHING.fullmatch(value)):
            return value is None
        return not value.strip() or value not in text.split("\n")

    def _is_free_text(self, name: str, value: Any) -> bool:
        return isinstance(value, str) and value.casefold() not in self.question.choices[name]


def json_in(text: str, kind: type = object) -> Any:
    """The JSON of a reply, which may stand in a code block or after a sentence. Raises `ValueError`."""
    decoder = json.JSONDecoder(strict=False, parse_constant=int)
    fenced = re.search(r"```(?:json)?\s*\n(.*?)```", text, re.DOTALL)
    start, end = text.find("{"), text.rfind("}")
    for candidate in (text, fenced[1] if fenced else "", text[start : end + 1] if start >= 0 else ""):
        with suppress(ValueError, TypeError, RecursionError):
            if isinstance(value := decoder.decode(candidate), kind):
                orjson.dumps(value)  # refuses what the store could not hold
                return value
    raise ValueError(wording.NOT_JSON)
