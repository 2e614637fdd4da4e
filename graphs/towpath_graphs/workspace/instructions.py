"""What a model is told about its workspace."""

from towpath_graphs.sandbox import limits
from towpath_graphs.sandbox.choice import Sandboxes

WORKSPACE_FOLDERS = """\
/workspace/ is a writable copy of /inputs/, and commands start there. What you change in it reaches the user as a \
patch, so keep scratch files in /tmp/. It is no git repository: `diff -ru /inputs /workspace` shows your changes. Save \
files for the user in /outputs/. Others know that folder as /{folder}/, so use that name in your reply. /inputs/ and \
/tasks/ are read-only."""


def execute_description(sandboxes: Sandboxes) -> str:
    """Only bubblewrap's limits on memory and processes are Towpath's to state."""
    settings = sandboxes.settings
    stated = [limits.time_limit(settings.sandbox_seconds), limits.disk_limit(settings)]
    more = ""
    if sandboxes.option == "bubblewrap":
        stated += [limits.memory_limit(settings), limits.process_limit(settings)]
        folders = ", ".join(map(str, settings.sandbox_folders))
        more = " There is no network, and no process outlasts its command."
        more += f" You can also read {folders}." if folders else ""
    return (
        f"Run a shell command in /workspace. Files last between commands; variables and cd do not.{more} "
        f"Limits: {', '.join(stated)}. Output over {settings.sandbox_output_bytes:,} bytes loses its middle."
    )
