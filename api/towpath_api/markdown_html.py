"""Markdown as safe HTML. It runs in another process for the pages, so it imports nothing of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

from towpath_store.citations.places import Place, input_names
from towpath_store.files.job_path import JobPath

MOST_LINK_CHARS = 2_000_000
"""A reference can repeat one long address many times."""
TAGS = {"a", "blockquote", "br", "code", "em", "h3", "h4", "h5", "h6", "hr", "li", "ol", "p", "pre", "s", "strong"}
TAGS |= {"table", "tbody", "td", "th", "thead", "tr", "ul"}

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_cleaner = nh3.Cleaner(
    tags=TAGS,
    attributes={"a": {"href", "title"}, "ol": {"start"}, "pre": {"tabindex"}, "table": {"tabindex"}},
    allowed_classes={"td": {"center", "right"}, "th": {"center", "right"}, "a": {"cite"}},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)


@dataclass(frozen=True)
class Links:
    """Where a job's files are. `inputs` holds their paths as they were submitted."""

    base: str = ""
    inputs: frozenset[str] = field(default_factory=frozenset)

    def file(self, path: str) -> str:
        return f"{self.base}/files/{quote(path.lstrip('/'))}"

    def preview(self, path: str) -> str:
        return f"{self.base}/preview/{quote(path)}"

    def preview_image(self, path: str) -> str:
        return f"{self.base}/preview-image/{quote(path)}"

    def source(self, path: str, line: int = 0, last: int = 0) -> str:
        place = f"?line={line}&last={max(line, last)}#L{line}" if line > 0 else ""
        return f"{self.base}/source/{quote(path)}{place}"

    def places(self, text: str) -> Iterator[tuple[Place, str]]:
        """Each `path:line` that names one of the inputs, with its address."""
        for place in input_names(self.inputs).places(text):
            if place.name:
                yield place, self.source(place.name, place.line, place.last_line)

    def cited(self, text: str) -> str | None:
        """The address of a text that is a `path:line` and nothing else."""
        return next((url for place, url in self.places(text) if (place.start, place.end) == (0, len(text))), None)


def render(text: str, links: Links) -> str:
    """Each `path:line` of an input opens those lines. An image becomes a link, so that nothing is fetched."""
    tokens = _parser.parse(text.encode(errors="replace").decode())
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(max(int(token.tag[1]) + 1, 3), 6)}"  # beneath the page's own headings
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")
        if token.children:
            token.children = list(_inline(token.children, links))
    inline = (child for token in tokens for child in token.children or [])
    if sum(len(str(value)) for child in inline for value in child.attrs.values()) > MOST_LINK_CHARS:
        raise ValueError("its links are too long")
    html = _parser.renderer.render(tokens, _parser.options, {})
    # What may scroll sideways must be reachable by keyboard.
    return _cleaner.clean(html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">'))


def _inline(tokens: list[Token], links: Links) -> Iterator[Token]:
    in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
            if in_link:
                token.attrs = _target(str(token.attrs["href"]), links)
            yield token
        elif token.type == "image":
            label = Token("text", "", 0, content=f"Image: {token.content}" if token.content else "Image")
            yield from [label] if in_link else _link(label, _target(str(token.attrs["src"]), links))
        elif token.type == "code_inline" and not in_link and (url := links.cited(token.content)):
            yield from _link(token, {"href": url, "class": "cite"})
        elif token.type == "text" and not in_link:
            yield from _citations(token.content, links)
        else:
            yield token


def _citations(text: str, links: Links) -> Iterator[Token]:
    at = 0
    for place, url in links.places(text):
        yield Token("text", "", 0, content=text[at : place.start])
        label = Token("code_inline", "code", 0, content=text[place.start : place.end])
        yield from _link(label, {"href": url, "class": "cite"})
        at = place.end
    yield Token("text", "", 0, content=text[at:])


def _link(label: Token, attributes: dict[str, str | int | float]) -> list[Token]:
    return [Token("link_open", "a", 1, attrs=attributes), label, Token("link_close", "a", -1)]


def _target(url: str, links: Links) -> dict[str, str | int | float]:
    """A link leads to another site or to one of the job's files, and never to another route of ours."""
    if url.lower().startswith(("http://", "https://", "mailto:")):
        return {"href": url}
    path = unquote(url).lstrip("/")
    if cited := links.cited(path):
        return {"href": cited}
    if JobPath.is_in_folder(path) and ".." not in path.split("/"):
        return {"href": links.file(path)}
    return {"href": links.source(path)} if path in links.inputs else {}
