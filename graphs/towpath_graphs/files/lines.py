"""Windows on a text and searches in it, with lines counted as an editor counts them."""

from collections.abc import Iterator, Mapping

from deepagents.backends.protocol import FileData, GrepMatch, ReadResult

MATCH_CHARS = 400


def window(text: str, offset: int, limit: int) -> ReadResult:
    """Up to `limit` lines after the first `offset`. The stock function also breaks lines at form feeds."""
    offset = max(offset, 0)
    if not text.strip():
        return ReadResult(file_data=FileData(content=text, encoding="utf-8"))
    if limit <= 0:
        return ReadResult(file_data=FileData(content="", encoding="utf-8"), no_lines_requested=True)
    lines = text.removesuffix("\n").split("\n")
    if offset >= len(lines):
        return ReadResult(error=f"Line offset {offset} exceeds file length ({len(lines)} lines)")
    end = min(offset + limit, len(lines))
    more = end < len(lines)
    content = "\n".join(lines[offset:end]) + ("\n" if more or text.endswith("\n") else "")
    return ReadResult(
        file_data=FileData(content=content, encoding="utf-8"),
        total_lines=len(lines),
        start_line=offset + 1,
        end_line=end,
        next_offset=end if more else None,
    )


def matching_lines(texts: Mapping[str, str], pattern: str) -> Iterator[GrepMatch]:
    """Each line that holds the pattern literally. Of a long line, only the part around the match is given."""
    if "\n" in pattern:
        return
    for path, text in texts.items():
        line, counted, end = 1, 0, -1
        while end + 1 < len(text) and (at := text.find(pattern, end + 1)) >= 0:
            line += text.count("\n", counted, at)
            counted = at
            start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at)
            end = len(text) if end < 0 else end
            left = max(start, min(at - MATCH_CHARS // 4, end - MATCH_CHARS))
            right = min(end, left + MATCH_CHARS)
            shown = ("…" if left > start else "") + text[left:right] + ("…" if right < end else "")
            yield GrepMatch(path=path, line=line, text=shown)
