"""Text from models and users as safe HTML. Nothing in it runs, loads or takes a style."""

import re
from contextlib import suppress
from html import escape

from markupsafe import Markup
from Stemmer import Stemmer  # type: ignore[import-not-found]

from towpath_api.markdown_html import Links, render
from towpath_store import bounded

__all__ = ["Links", "highlight", "markdown"]

SHORT = 2_000
"""Markdown of this length is quick to render whatever it holds. The rest is rendered in another process."""
SECONDS = 2.0
LONGEST = 200_000
"""Longer Markdown is shown as plain text, which costs nothing to parse."""
WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
COMMON = re.compile(
    "a|an|and|any|are|as|at|be|by|can|did|do|does|for|from|has|have|how|i|if|in|is|it|its|of|on|or|that|the|these|this"
    "|to|was|we|what|when|where|which|who|why|with"
)


def markdown(text: str, links: Links) -> Markup:
    """Text that is too long or too costly to render is shown as it is. This may block, so call it in a thread."""
    with suppress(ValueError):
        if len(text) <= SHORT:
            return Markup(render(text, links))
        if len(text) <= LONGEST:
            return Markup(bounded.call(SECONDS, render, text, links))
    return Markup('<pre tabindex="0">{}</pre>').format(text)


def highlight(text: str, question: str) -> Markup:
    """The text with the words of a question marked."""
    stem = Stemmer("english", 0).stemWord  # one for each call, as it is not safe across threads
    wanted = {stem(word) for word in WORD.findall(question[:2000].casefold()) if not COMMON.fullmatch(word)}
    parts, at = [], 0
    for word in WORD.finditer(text):
        if stem(word[0].casefold()) in wanted:
            parts += [escape(text[at : word.start()]), f"<mark>{escape(word[0])}</mark>"]
            at = word.end()
    return Markup("".join([*parts, escape(text[at:])]).replace("</mark><mark>", ""))
