"""The `towpath` command.

Modules that define commands import only Typer at the top, and the rest inside each command, so that `--help` and
shell completion stay quick.
"""

__all__ = ["main"]


def main() -> None:
    """Run the command line."""
    from towpath_cli.app import run

    run()
