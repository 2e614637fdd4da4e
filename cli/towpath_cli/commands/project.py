"""`init` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from towpath_cli.commands import SERVERS
from towpath_cli.options import AsJson, ServerOptions, grouped


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (init, doctor):
        app.command(rich_help_panel=SERVERS)(grouped(command))


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path()) -> None:
    """Write a project with a worker of its own. It runs at once, with no key."""
    import shlex

    from towpath_cli.display.terminal import emit, say
    from towpath_cli.scaffold import scaffold

    for path, written in scaffold(folder).items():
        say(f"Wrote {path}" if written else f"Kept your {path}")
    steps = [] if folder.resolve() == Path.cwd() else [shlex.join(["cd", str(folder)])]
    steps.append('towpath run "Count the words" -i samples --each counter')
    emit("Try it:\n" + "\n".join(f"  {step}" for step in steps))


def doctor(
    server_options: ServerOptions,
    offline: Annotated[bool, typer.Option("--offline", help="Call neither the model nor remote workers.")] = False,
    job: Annotated[bool, typer.Option("--job", help="Also run one short job, and print what it cost.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the config, the model, the storage and remote workers. It makes one tiny call to each model."""
    from towpath_cli.display.terminal import emit_json
    from towpath_cli.doctor.run import run_checks
    from towpath_cli.errors import UsageError

    if offline and job:
        raise UsageError("--job calls the model, so it cannot go with --offline.")
    findings = []
    for finding in run_checks(server_options, offline=offline, job=job):
        findings.append(finding)
        if not as_json:
            finding.show()
    if as_json:
        emit_json({"items": findings})
    if any(finding.level == "problem" for finding in findings):
        raise typer.Exit(1)
