"""The `read_file` tool: deepagents' own, with what was not read of a document, and with any page as an image."""

from base64 import b64encode
from typing import Any, cast

from deepagents.backends.utils import validate_path
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import create_model

from towpath.models.result import FileInfo
from towpath_graphs._compat import FileTools
from towpath_graphs.files.access import FileAccess
from towpath_graphs.files.job_backend import IMAGES
from towpath_graphs.files.line_numbers import READ_HEADER
from towpath_graphs.runtime.context import current_run
from towpath_graphs.tools.grep import readable_path
from towpath_store.files.job_files import JobFiles
from towpath_store.reading import Unreadable

PAGE_LINES = 200
MOST_WARNINGS = 10


def read_file_tool(stock: BaseTool, owner: FileTools, *, images: bool) -> BaseTool:
    """`images` says whether the model takes them."""
    read: Any = cast(StructuredTool, stock).coroutine
    schema: Any = stock.args_schema

    async def read_file(file_path: str, runtime: ToolRuntime, view_page: int | None = None, **window: int) -> Any:
        if not view_page:
            result = await read(file_path, runtime, **window)
            if (
                window.get("offset", 0) > 0
                or not isinstance(result, ToolMessage)
                or not READ_HEADER.search(result.text)
            ):
                return result
            if not (found := await _job_file(path := validate_path(file_path))):
                return result
            if not (images and path.lower().endswith(IMAGES)):
                return result.model_copy(update={"content": warning_notices(found[1]) + result.text})
            view_page = 1
        if not (found := await _job_file(path := readable_path(owner, file_path))):
            raise ToolException(f"Error: '{path}' is not one of the job's files, so it has no page to view.")
        image, lines = await _page(*found, view_page)
        text = (await read(file_path, runtime, lines.start - 1, len(lines))).text if lines else f"[Page {view_page}]"
        return ToolMessage(
            content_blocks=[
                {"type": "text", "text": warning_notices(found[1]) + text},
                {"type": "image", "base64": image, "mime_type": "image/png"},
            ],
            name=stock.name,
            tool_call_id=runtime.tool_call_id,
            additional_kwargs={"read_file_path": path, "read_file_media_type": "image/png"},
        )

    if images:
        schema = create_model("ReadFileArguments", __base__=schema, __module__=__name__, view_page=(int | None, None))
    return StructuredTool(
        name=stock.name, description=stock.description, args_schema=schema, coroutine=read_file, handle_tool_error=True
    )


async def _page(files: JobFiles, info: FileInfo, page: int) -> tuple[str, range]:
    """A page as a PNG in base64, and the numbers of its lines."""
    try:
        image = b64encode(await files.page_image(info.path, page)).decode()
    except Unreadable as error:
        raise ToolException(f"Error: cannot show page {page}. {error} Leave out view_page for the text.") from None
    reading = await files.reading(info.path, text=False)
    if info.problem or not reading or not (starts := (reading.page_starts or (1,))[page - 1 : page + 1]):
        return image, range(0)
    return image, range(starts[0], starts[1] if starts[1:] else starts[0] + PAGE_LINES)


def warning_notices(info: FileInfo) -> str:
    """They stand above the header of a file's first lines, where deepagents puts its own notices."""
    return "".join(f"[Warning: {warning}]\n" for warning in info.warnings[:MOST_WARNINGS])


async def _job_file(path: str) -> tuple[JobFiles, FileInfo] | None:
    if not (run := await current_run()):
        return None
    view = FileAccess(run)
    try:
        info = await view.info(view.locate(path))
    except ValueError:
        return None
    return (view.files, info) if info else None
