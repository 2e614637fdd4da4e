"""What a compaction keeps word for word, what it shortens, and how it feeds the rest to the summariser."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, get_buffer_string

from towpath_graphs._compat import FORK_PREAMBLES
from towpath_graphs.model.notices import SOURCE
from towpath_graphs.model.tokens import clip, message_tokens, text_tokens

PROMPT_SHARE = 0.55
INSTRUCTIONS_SHARE = 0.15
SUMMARY_SHARE = 0.15
NOTE_TOKENS = 50
"""What a shortened message takes beside its preview."""


def transcript(messages: Sequence[AnyMessage]) -> str:
    """Every message in full, as text to read and search."""
    blocks = []
    for number, message in enumerate(messages, 1):
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        lines = [message.text, *(f"Called {call['name']} with {call['args']}" for call in calls)]
        blocks.append(f"## {number}. {message.type} {message.name or ''}".rstrip() + "\n\n" + "\n".join(lines).strip())
    return "\n\n".join(blocks) + "\n"


def summary_message(covered: Sequence[AnyMessage], summary: str, path: str, window: int) -> HumanMessage:
    """The message that replaces `covered`: the prompt and the user's later messages unchanged, then the summary."""
    # A fork's prompt is its own task, which gets its room before the parent's prompt does.
    forks = [at for at, m in enumerate(covered) if isinstance(m, HumanMessage) and m.text.startswith(FORK_PREAMBLES)]
    start, room = forks[-1] if forks else 0, int(window * PROMPT_SHARE)
    parts = [_within(covered[start].text, room, path)]
    if start and (room := room - text_tokens(parts[0])) > NOTE_TOKENS:
        parts.insert(0, _within(covered[0].text, room, path))
    said = [m.text for m in covered[start + 1 :] if isinstance(m, HumanMessage) and SOURCE not in m.additional_kwargs]
    kept: list[str] = []
    room = int(window * INSTRUCTIONS_SHARE)
    while said and room > NOTE_TOKENS:
        kept.insert(0, _within(said.pop(), room, path))
        room -= text_tokens(kept[0]) + 5
    parts += [f"[Said later]\n{text}" for text in kept]
    parts.append(
        f"[The conversation since then has been summarised. All of it is in {path}.]\n"
        f"<summary>\n{clip(summary, int(window * SUMMARY_SHARE))}\n</summary>"
    )
    return HumanMessage("\n\n".join(parts), additional_kwargs={SOURCE: "summarization"})


def is_summary(message: AnyMessage) -> bool:
    return message.additional_kwargs.get(SOURCE) == "summarization"


def batches(messages: Sequence[AnyMessage], tokens: int) -> Iterator[list[AnyMessage]]:
    """The messages in groups that each take at most `tokens` in a summary request. A longer one comes in pieces."""
    batch: list[AnyMessage] = []
    room = tokens
    for piece in (piece for message in messages for piece in _pieces(message, tokens)):
        if (size := _size(piece)) > room and batch:
            yield batch
            batch, room = [], tokens
        batch.append(piece)
        room -= size
    yield batch


def preview_tokens(tail: Sequence[AnyMessage], room: int) -> int | None:
    """The most that each result may keep for `tail` to fit in `room`, or None if no previews are small enough."""
    sizes = sorted(message_tokens([message]) for message in tail if not isinstance(message, AIMessage))
    room -= message_tokens(message for message in tail if isinstance(message, AIMessage))
    for done, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - done)):
            return share - NOTE_TOKENS if share >= 2 * NOTE_TOKENS else None
        room -= size
    return None


def is_over(message: AnyMessage, preview: int) -> bool:
    """Whether a kept message is shown as a preview."""
    return not isinstance(message, AIMessage) and message_tokens([message]) > preview + NOTE_TOKENS


def previewed(message: AnyMessage, preview: int, path: str) -> AnyMessage:
    """The message's beginning, and where the rest is."""
    return message.model_copy(update={"content": _within(message.text, preview, path)})


def last_turn(view: Sequence[AnyMessage]) -> int:
    """Where the turn that is under way begins: at the model's newest message, unless nothing follows that."""
    at = max((at for at, message in enumerate(view) if isinstance(message, AIMessage)), default=0)
    return len(view) if at == len(view) - 1 else at


def _within(text: str, tokens: int, path: str) -> str:
    kept = clip(text, tokens)
    return text if len(kept) == len(text) else f"{kept}\n[Cut short. The whole is in {path}]"


def _size(message: AnyMessage) -> int:
    return text_tokens(get_buffer_string([message], format="xml")) + 1


def _pieces(message: AnyMessage, tokens: int) -> Iterator[AnyMessage]:
    if _size(message) <= tokens:
        yield message
        return
    text = transcript([message]).removeprefix("## 1. ")
    while text:
        piece = clip(text, tokens - 20) or text[:1]
        while len(piece) > 1 and _size(HumanMessage(piece)) > tokens:  # escaping makes markup longer
            piece = piece[: len(piece) * 3 // 4]
        yield HumanMessage(piece)
        text = text[len(piece) :]
