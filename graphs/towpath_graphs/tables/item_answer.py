"""Gets one item's answer: in one call if it fits the window, and else from its parts."""

import asyncio
import json
import time
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from towpath.models.job import Usage
from towpath_graphs.model.endings import NoAnswer, Refused, answer_text, ending_of
from towpath_graphs.model.tokens import clip
from towpath_graphs.tables import wording
from towpath_graphs.tables.draft import WHOLE, Draft
from towpath_graphs.tables.items import Shown
from towpath_graphs.tables.model_calls import CallFailed, ModelCalls, TooLong
from towpath_graphs.tables.parts import Part, cautious_tokens, cut, request_tokens
from towpath_graphs.tables.question import QUOTE, VALUE, Question
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Answer, Item, Quote

ASKS = 3
SMALLEST_PART = 100
"""In tokens."""
HALVINGS = 6
ERROR_CHARS = 1_000
NO_ROOM = "The prompt and the fields leave no room for the item in the model's window (TOWPATH_CONTEXT_TOKENS)."
_SYSTEM = SystemMessage(wording.SYSTEM)


def answer_of(index: int, item: Item, draft: Draft) -> Answer:
    """A draft that will not be asked for again, as it is stored."""
    answer = Answer(index=index, digest=item.digest, data=draft.values, evidence=draft.quotes)
    if draft.problems:
        answer.error = f"The answer was refused. {' '.join(wording.listed(draft.problems))}"[:ERROR_CHARS]
        answer.data = {name: value for name, value in draft.values.items() if value is not None} or None
    return answer


@dataclass
class ItemAsker:
    """Asks about one item. What each part gave is stored, so that a crash repeats only the part in flight."""

    calls: ModelCalls
    question: Question
    store: MapStore
    page: int
    index: int
    item: Item
    shown: Shown
    _usage: Usage = field(default_factory=Usage)

    async def answer(self) -> Answer:
        """Raises `RunFailed` if the batch must stop, and `CallFailed` if the provider refuses this item's requests."""
        began, room = time.monotonic(), request_tokens(self.calls.model, self.calls.window)
        needed = cautious_tokens(self._request(self.shown.whole, self.question))
        for _ in range(HALVINGS):
            try:
                draft = await (self._in_one() if needed <= room else self._in_parts(room))
                answer = answer_of(self.index, self.item, draft)
                break
            except TooLong:  # the estimate of its tokens, or of the window, was wrong
                room = min(min(room, needed) * 2 // 3, request_tokens(self.calls.model, self.calls.window))
            except Refused as refusal:
                answer = Answer(index=self.index, digest=self.item.digest, error=refusal.failure.message)
                break
        else:
            raise CallFailed(NO_ROOM)
        answer.usage, answer.seconds = self._usage, round(time.monotonic() - began, 3)
        return answer

    async def _in_one(self) -> Draft:
        return await self._converse(self.shown.whole, Draft(self.question, self.shown.evidence))

    async def _converse(self, about: str, draft: Draft) -> Draft:
        """A refused answer goes back with the reason, and without the reasoning that would fill a small window."""
        messages: list[BaseMessage] = [_SYSTEM, HumanMessage(self._request(about, draft.question))]
        for _ in range(ASKS):
            reply = await self.calls.ask(messages, draft.question.strict_schema)
            if used := reply.usage_metadata:
                self._usage += Usage(input_tokens=used["input_tokens"], output_tokens=used["output_tokens"])
            try:
                await draft.take(said := answer_text(reply))
            except Refused:
                raise
            except NoAnswer as error:
                draft.problems = {WHOLE: wording.CUT_OFF if ending_of(reply) == "cut_off" else str(error)}
                said = clip(reply.text.strip(), 50) or "(No answer.)"
            if not draft.problems:
                break
            messages += [AIMessage(said), HumanMessage(wording.refusal(wording.listed(draft.problems)))]
        return draft

    async def _in_parts(self, room: int) -> Draft:
        question = self.question.for_parts
        left = room - cautious_tokens(self._request(f"{self.shown.beside('')} {wording.PART}", question))
        if left < SMALLEST_PART:
            raise CallFailed(NO_ROOM)
        parts = await asyncio.to_thread(cut, self.shown.text, left)
        drafts = [await self._part(number, parts, left) for number in range(len(parts))]
        merged, disputed = _combined(Draft(self.question, self.shown.evidence), drafts)
        if disputed:
            chosen = await self._merge(self.question.only(disputed), drafts, left)
            merged.values |= chosen.values
            merged.quotes |= chosen.quotes
            merged.problems |= chosen.problems
        await merged.check_schema()
        return merged

    async def _part(self, number: int, parts: list[Part], tokens: int) -> Draft:
        draft = Draft(self.question.for_parts, replace(self.shown.evidence, line=parts[number].line))
        key = f"{self.item.digest}-{tokens}-{number}"
        if stored := await self.store.part(self.page, key):
            draft.values, draft.problems = stored["values"], stored["problems"]
            draft.quotes = {name: [Quote(*each) for each in quotes] for name, quotes in stored["quotes"].items()}
            return draft
        note = wording.PART.format(number=number + 1, count=len(parts))
        await self._converse(f"{self.shown.beside(parts[number].text)}\n{note}", draft)
        quotes = {name: list(map(list, quotes)) for name, quotes in draft.quotes.items()}
        await self.store.put_part(
            self.page, key, {"values": draft.values, "quotes": quotes, "problems": draft.problems}
        )
        return draft

    async def _merge(self, question: Question, drafts: list[Draft], tokens: int) -> Draft:
        """The model decides between the parts' answers, as many at a time as fit."""
        lines = [line for draft in drafts if (line := _finding(draft, question))]
        while True:
            count = 2
            while count < len(lines) and cautious_tokens("\n".join(lines[: count + 1])) <= tokens:
                count += 1
            about = "\n".join([self.shown.beside("\n".join(lines[:count])), wording.MERGE])
            chosen = await self._converse(about, Draft(question, self.shown.evidence))
            if chosen.problems or count >= len(lines):
                return chosen
            lines[:count] = [_finding(chosen, question)]

    @staticmethod
    def _request(about: str, question: Question) -> str:
        return f"{about}\n\n{question.instructions}"


def _combined(merged: Draft, drafts: list[Draft]) -> tuple[Draft, list[str]]:
    """Lists are joined, and a value on which the parts agree stands. The names of the other fields are returned."""
    disputed = []
    for name in merged.question.fields:
        giving = [draft for draft in drafts if draft.values.get(name) is not None]
        values = [draft.values[name] for draft in giving]
        is_list = merged.question.is_list(name)
        for number, draft in enumerate(drafts, 1):
            # A value that one part could not support does not outweigh another part's. A list would have a gap.
            unread = name not in draft.values and WHOLE in draft.problems
            if unread or (name in draft.problems and (is_list or not values)):
                merged.problems[name] = (
                    f"in part {number} of {len(drafts)}, {draft.problems.get(name) or draft.problems[WHOLE]}"
                )
        if name in merged.problems:
            continue
        if is_list and values:
            merged.values[name] = list({_spelling(each): each for value in values for each in value}.values())
        elif len(set(map(_spelling, values))) > 1 or (len(values) > 1 and type(values[0]) in (int, float)):
            disputed.append(name)  # two equal numbers may be two counts
            continue
        else:
            merged.values[name], giving = next(iter(values), None), giving[:1]
        if quotes := [quote for draft in giving for quote in draft.quotes.get(name, ())]:
            merged.quotes[name] = list(dict.fromkeys(quotes))
    return merged, disputed


def _spelling(value: Any) -> str:
    return " ".join(json.dumps(value, sort_keys=True, ensure_ascii=False).casefold().split())


def _finding(draft: Draft, question: Question) -> str:
    """A part's answer to the disputed fields, in the shape that is asked for."""
    found = {name: draft.values[name] for name in question.fields if draft.values.get(name) is not None}
    if question.cite:
        found = {
            name: {QUOTE: " ".join(max((each.text for each in draft.quotes[name]), key=len).split()), VALUE: value}
            for name, value in found.items()
        }
    return json.dumps(found, ensure_ascii=False) if found else ""
