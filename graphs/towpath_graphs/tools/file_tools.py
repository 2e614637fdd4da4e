"""deepagents' file tools, with Towpath's `grep`, pages as images in `read_file`, and `search`."""

from typing import Any

from langchain_core.tools import BaseTool

from towpath_graphs._compat import FileTools
from towpath_graphs.tools.grep import grep_tool
from towpath_graphs.tools.read_file import read_file_tool
from towpath_graphs.tools.search import search_tool


class JobFileTools(FileTools):
    """`own_backend` says that the user's backend has the paths outside the job's folders."""

    def __init__(self, *, images: bool, search: bool, own_backend: bool, result_tokens: int, **options: Any) -> None:
        self._images, self._search, self._own_backend, self._tokens = images, search, own_backend, result_tokens
        super().__init__(tool_token_limit_before_evict=result_tokens, **options)

    def adapt(self, stock: list[BaseTool]) -> list[BaseTool]:
        tools = {tool.name: tool for tool in stock}
        tools["grep"] = grep_tool(tools["grep"], self, self._tokens, own_backend=self._own_backend)
        tools["read_file"] = read_file_tool(tools["read_file"], self, images=self._images)
        return [*tools.values(), *([search_tool(self, self._tokens)] if self._search else [])]
