"""Recognises a tool call that a model wrote into its text, where nothing runs it."""

import re
from collections.abc import Collection

_CALL = re.compile(
    r"""\{\s*["'](?:name|tool|tool_name|function|action)["']\s*:\s*["'](?:functions\.)?([\w-]+)["']\s*,"""
    r"""\s*["'](?:arguments|parameters|args|input|action_input)["']\s*:"""
    r'|\{\s*"(?:arguments|parameters)"\s*:[^\n]{0,2000}?,\s*"name"\s*:\s*"([\w-]+)"\s*\}'
    r'|<function=([\w-]+)>|<invoke name="([\w-]+)">|<tool_call>\s*([\w-]+)|\[TOOL_CALLS\]\s*([\w-]+)'
    r"|\bto=functions\.([\w-]+)|tool.sep.>(?:function\W+)?([\w-]+)"
    r"|^(?:\[|print\()?(?:default_api\.|functions\.)?([\w-]+)\((?:\w+ ?=|\{|\))",
    re.MULTILINE,
)
_CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_MARKUP = re.compile(r'(?:<[^<>]*>|\[TOOL_CALLS\]|\[|\{[^{]*"function":|\s)*')
LONGEST_PREAMBLE = 200


def is_written_call(text: str, tools: Collection[str]) -> bool:
    """Whether the text is an attempt to call one of `tools`. An answer that shows a call as an example is not."""
    prose = _CODE_BLOCK.sub("", text)
    text = _INLINE_CODE.sub("", prose if len(prose.strip()) > LONGEST_PREAMBLE else text).strip()
    for call in _CALL.finditer(text):
        line = text[text.rfind("\n", 0, call.start()) + 1 : call.start()]
        ends_the_text = text.endswith(("}", ">", "]")) and call.start() <= LONGEST_PREAMBLE
        if call[call.lastindex or 0] in tools and (ends_the_text or _MARKUP.fullmatch(line[:LONGEST_PREAMBLE])):
            return True
    return False
