"""Puts all that an MCP tool returned into a form that any model can be sent."""

import base64
import json
from contextlib import suppress
from typing import Any

from mcp.types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

ATTACHABLE = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"})
NOTHING = "The tool returned nothing."


def readable(result: CallToolResult) -> CallToolResult:
    """The result as text, images and PDFs. Its structured content is added unless its text already says the same."""
    blocks = [_readable(block) for block in result.content]
    blocks = [block for block in blocks if not isinstance(block, TextContent) or block.text.strip()]
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    if (data := result.structuredContent) is not None and not _is_repeated(data, texts):
        blocks.append(_text(json.dumps(data, ensure_ascii=False)))
    return result.model_copy(update={"content": blocks or [_text(NOTHING)]})


def failure(message: str, data: Any) -> CallToolResult:
    """A protocol error, such as invalid parameters, as a result that the model can act on."""
    details = f"\n{json.dumps(data, ensure_ascii=False)}" if data else ""
    return CallToolResult(content=[_text(f"Error: {message}{details}")], isError=True)


def _readable(block: ContentBlock) -> ContentBlock:
    if isinstance(block, ResourceLink):
        facts = (block.title or block.name, str(block.uri), block.mimeType, block.description)
        return _text("Link to a resource: " + " | ".join(filter(None, facts)))
    if isinstance(block, ImageContent | AudioContent) and block.mimeType not in ATTACHABLE:
        return _text(_decoded(block.data, block.mimeType))
    if isinstance(block, EmbeddedResource):
        if isinstance(resource := block.resource, TextResourceContents):
            return _text(f"Resource {resource.uri}:\n{resource.text}")
        if resource.mimeType not in ATTACHABLE:
            return _text(f"Resource {resource.uri}:\n{_decoded(resource.blob, resource.mimeType)}")
    return block


def _decoded(encoded: str, kind: str | None) -> str:
    with suppress(ValueError):
        if "\0" not in (text := base64.b64decode(encoded).decode()):
            return text
    return f"[About {len(encoded) * 3 // 4:,} bytes of {kind or 'binary data'}, which cannot be shown to the model.]"


def _is_repeated(data: dict[str, Any], texts: list[str]) -> bool:
    """Servers wrap a value that is no object as `{"result": value}`, and give each item of a list as its own text."""
    value = data["result"] if list(data) == ["result"] else data
    parsed = [_parsed(text) for text in texts]
    return bool(texts) and (data in parsed or value in (*texts, *parsed, texts, parsed))


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=text)
