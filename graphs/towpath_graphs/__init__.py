"""Towpath's agents: a supervisor that runs a job, and workers that take its tasks."""

from towpath_graphs.delivery.checks.candidate import Candidate
from towpath_graphs.finder.graph import create_finder
from towpath_graphs.options import AgentOptions
from towpath_graphs.runtime.inputs import read_inputs
from towpath_graphs.runtime.progress import report_progress
from towpath_graphs.supervisor import create_supervisor
from towpath_graphs.worker import create_worker
from towpath_graphs.workspace.tool_files import read_bytes, save_file

__all__ = [
    "AgentOptions",
    "Candidate",
    "create_finder",
    "create_supervisor",
    "create_worker",
    "read_bytes",
    "read_inputs",
    "report_progress",
    "save_file",
]
