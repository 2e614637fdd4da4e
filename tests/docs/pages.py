"""Reads the manual's pages."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support.hosts import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


@dataclass
class Block:
    """A fenced block. `marks` are the words after its language, which are not rendered."""

    language: str
    marks: list
    text: str

    @property
    def file(self):
        return next((mark.removeprefix("file=") for mark in self.marks if mark.startswith("file=")), None)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    fences = [(token.info.split() or [""], token.content) for token in tokens(page) if token.type == "fence"]
    return [Block(words[0], words[1:], text) for words, text in fences]


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    return [each.attrs.get("href") or each.attrs["src"] for each in inline if each.type in ("link_open", "image")]


def anchors(page):
    """As GitHub names headings."""
    parsed = tokens(page)
    titles = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
