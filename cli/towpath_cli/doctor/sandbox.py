"""Checks that a command runs in the sandbox, with the Python that the operator chose."""

import asyncio
import os
import shutil
from collections.abc import Iterator

from towpath.settings import SandboxSettings
from towpath_cli.doctor.finding import Finding
from towpath_cli.doctor.graphs import GraphInfos
from towpath_graphs.sandbox.base import Outcome, SandboxUnavailable
from towpath_graphs.sandbox.bubblewrap import Bubblewrap

COMMAND = "echo written >/outputs/test && python3 --version"
SECONDS = 30
NAMESPACES = "If it is not allowed to make a user namespace, see docs/reference/workspace.md."


def check_sandbox(graph_infos: GraphInfos) -> Iterator[Finding]:
    """A sandbox that the project's code makes is not tried, since starting one may cost money."""
    kinds = {info.sandbox for info in graph_infos.values() if info and info.sandbox}
    if kinds and not shutil.which("git"):
        yield Finding("problem", "sandbox", "Patches are made with the program git, which is missing. Install it.")
    if "custom" in kinds:
        yield Finding("note", "sandbox", "The project's code makes a sandbox of its own, which was not tried.")
    if "bubblewrap" in kinds:
        yield from _check_bubblewrap()


def _check_bubblewrap() -> Iterator[Finding]:
    try:
        outcome = asyncio.run(_run(SandboxSettings()))
    except SandboxUnavailable as error:
        yield Finding("problem", "sandbox", f"{error} {NAMESPACES}" if "bwrap:" in str(error) else str(error))
        return
    if outcome.exit_code == 0:
        yield Finding("ok", "sandbox", f"Commands run under bubblewrap, with {outcome.output.strip()}.")
    elif outcome.exit_code == 127:
        yield Finding("note", "sandbox", "Commands run under bubblewrap, with no Python. Set TOWPATH_SANDBOX_PYTHON.")
    else:
        yield Finding("problem", "sandbox", f"A command failed under bubblewrap: {outcome.text}")
    if os.getuid() == 0:
        yield Finding("note", "sandbox", "This is root, for whom the kernel limits less. Serve as an ordinary user.")


async def _run(settings: SandboxSettings) -> Outcome:
    sandbox = await Bubblewrap.open(settings)
    try:
        return await sandbox.run(COMMAND, SECONDS, settings.sandbox_disk_bytes)
    finally:
        await sandbox.close()
