"""Windows on a text, with lines counted as an editor counts them."""

from deepagents.backends.protocol import FileData, ReadResult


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
