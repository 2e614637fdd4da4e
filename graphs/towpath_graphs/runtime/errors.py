"""The exception that ends a run, and the record of its cause."""

from towpath_graphs.runtime.context import current_run
from towpath_store.failure_text import tagged_text
from towpath_store.telemetry import RunFailure


class RunFailed(RuntimeError):
    """Ends a run with a cause that the reconciler can act on."""

    def __init__(self, failure: RunFailure, text: str | None = None) -> None:
        super().__init__(text or failure.message)
        self.failure = failure


async def record_failure(failure: RunFailure) -> RunFailed:
    """Store the failure in the run report, and return the exception to raise.

    A run on a remote host has no run report, so there the exception's text carries the failure's code.
    """
    if run := await current_run():
        run.report.failure, run.report.failure_request = failure, run.request_key
        await run.save_report()
        return RunFailed(failure)
    return RunFailed(failure, tagged_text(failure))
