"""A worker with a small window, and ways to fill it."""

from langchain_core.messages import AIMessage, HumanMessage

from tests.support.agents import chat, is_summary
from tests.support.model import say, use
from towpath_graphs import create_worker

WINDOW = 8192


def fetch(number: int, words: int = 300) -> str:
    """Fetch a page."""
    return f"page-{number}-begins " + "word " * words + f"page-{number}-ends"


def worker(model, window=WINDOW, **options):
    return create_worker(chat(model, window), [fetch], **options)


def scripted(model, *replies, summary=lambda call: say("THE-SUMMARY"), strict=True):
    """The replies go to the agent's own calls, which are kept in `turns`; the rest are in `summaries`."""

    def answer(call):
        if is_summary(call):
            script.summaries.append(call)
            return summary(call)
        script.turns.append(call)
        reply = replies[min(len(script.turns), len(replies)) - 1]
        return reply(call) if callable(reply) else reply

    script = model.script(answer, strict=strict)
    script.turns, script.summaries = [], []
    return script


def fetches(count, **arguments):
    return [use("fetch", number=number, **arguments) for number in range(count)]


def chatter(count, text="filler " * 150):
    return [kind(f"said-{n} {text}") for n in range(count) for kind in (AIMessage, HumanMessage)]
