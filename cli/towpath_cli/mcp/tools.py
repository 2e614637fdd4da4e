"""The tools that work on this machine's files. Every other tool is the server's own."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcp.types import CallToolResult, Tool, ToolAnnotations
from pydantic import Field

from towpath import TowpathError
from towpath._client.upload import checked
from towpath.local_files import CollectedInputs, collect_inputs
from towpath.models.spec import MapSpec, Strict, Text
from towpath_api.mcp import tools as server_tools
from towpath_api.mcp.tools import Json, result_of
from towpath_cli.errors import UsageError
from towpath_cli.jobs.follow import delivered_files
from towpath_cli.jobs.spec import add_input
from towpath_cli.mcp.link import Link
from towpath_cli.mcp.saving import plan_saving

INSTRUCTIONS = (
    f"{server_tools.INSTRUCTIONS} Give local files and folders as submit_job's paths, and do not paste their text. "
    "save_outputs writes a job's files to a folder. "
    "An answer's `shortened` names the keys that were cut to fit: read_job_part has them whole. "
    "Never put an approval to the user from shortened requests."
)


class LocalMap(MapSpec):
    """Asks the prompt of each file, or of each row of one, and delivers a table."""

    rows: Text | None = Field(default=None, description="A local file or an input: CSV, TSV, XLSX or JSON Lines.")


class SubmitJob(server_tools.SubmitJob):
    """Start a background job on local files. It is stored before this returns. Only `prompt` is needed."""

    map: LocalMap | None = Field(default=None, description="Makes it a map.")
    paths: list[Text] = Field(
        default_factory=list, description="Local files and folders. A folder's hidden and git-ignored files stay out."
    )

    async def run_here(self, link: Link, roots: Sequence[Path]) -> CallToolResult:
        options = self.model_dump(exclude_unset=True, exclude={"paths", "inputs"})
        found, rows = await asyncio.to_thread(self._collect, roots)
        if rows:
            options["map"]["rows"] = rows
        if both := self.inputs.keys() & found.files.keys():
            raise UsageError(f"The input {min(both)!r} is in both `inputs` and `paths`.")
        async with link.client() as client:
            job = await client.submit(inputs={**self.inputs, **found.files}, **options)
            answer: Json = {"id": job.id, "url": job.url, "status": job.status}
            with suppress(TowpathError):  # the job is stored, and an error would have the assistant submit it again
                answer = (await client.call_tool("get_job", {"job_id": job.id})).structuredContent or answer
        taken: Json = {"files_sent": len(found.files), "files_left_out": found.notes}
        return result_of(answer | taken)

    def _collect(self, roots: Sequence[Path]) -> tuple[CollectedInputs, str | None]:
        """The files, and the name in the job of a local file of rows. It blocks."""
        try:
            found = collect_inputs([_allowed(path, roots) for path in self.paths])
            rows = self.map.rows if self.map else None
            if rows and rows not in found.files and rows not in self.inputs:
                if _resolved(rows).is_file():
                    return found, add_input(_allowed(rows, roots), found.files)
                if not (found.files or self.inputs or self.folders or self.after):
                    raise UsageError(f"map.rows: {rows!r} is no file in {Path.cwd()}.")
        except ValueError as error:
            raise UsageError(str(error)) from error
        return found, None


class SaveOutputs(Strict):
    """Write the files that a job delivers, such as its report, table or patch, into a local folder."""

    job_id: str
    folder: Text = Field(description="It is made if it does not exist.")
    overwrite: bool = Field(False, description="Replace files of the same names that have other contents.")

    async def run_here(self, link: Link, roots: Sequence[Path]) -> CallToolResult:
        folder = await asyncio.to_thread(lambda: _resolved(_allowed(self.folder, roots)))
        async with link.client() as client:
            job = await client.get(self.job_id, tasks="none")
            files = delivered_files(job, await job.files())
            plan = await asyncio.to_thread(plan_saving, files, folder, overwrite=self.overwrite)
            saved = list(plan.unchanged)
            for path, name in plan.to_write.items():
                try:
                    await job.download(path, folder / name)
                    saved.append(name)
                except OSError as error:
                    plan.left_out[path] = f"{error.strerror}."
        left_out = [{"path": path, "reason": reason} for path, reason in plan.left_out.items()]
        counts = {"files": len(files), "saved_count": len(saved), "left_out_count": len(left_out)}
        answer = {"folder": str(folder), "job_status": job.status, **counts, "saved": sorted(saved)}
        return result_of(answer | {"left_out": left_out})


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (Path.expanduser raises for "~draft")


def _allowed(path: str, roots: Sequence[Path]) -> str:
    if "\0" in path:
        raise UsageError("A path must not hold a NUL character.")
    if roots and not any(_resolved(path).is_relative_to(root) for root in roots):
        raise UsageError(f"{path[:200]!r} is outside the folders that --root allows: {', '.join(map(str, roots))}.")
    return path


LOCAL: dict[str, tuple[type[SubmitJob | SaveOutputs], ToolAnnotations]] = {
    "submit_job": (SubmitJob, server_tools.ADDS),
    "save_outputs": (SaveOutputs, ToolAnnotations(destructiveHint=True, idempotentHint=True)),
}
LISTED = [
    *(
        Tool(name=name, description=model.__doc__, inputSchema=model.model_json_schema(), annotations=hints)
        for name, (model, hints) in LOCAL.items()
    ),
    *(tool for tool in server_tools.LISTED if tool.name not in LOCAL),
]


async def call_tool(link: Link, roots: Sequence[Path], name: str, arguments: Json) -> CallToolResult:
    if name in LOCAL:
        return await checked(LOCAL[name][0], arguments).run_here(link, roots)
    async with link.client() as client:
        return await client.call_tool(name, arguments)
