"""`usage` and `budget`."""

from typing import Annotated

import typer

from towpath_cli.commands import SERVERS
from towpath_cli.options import AsJson, ServerOptions, grouped


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (usage, budget):
        app.command(rich_help_panel=SERVERS)(grouped(command))


def usage(
    server_options: ServerOptions,
    since: Annotated[str | None, typer.Option(metavar="DAY", help="The first day, such as 2026-05-01.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DAY", help="The last day. By default today.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="For an admin: only this owner's.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show tokens and cost by day, owner, key and model. By default, of the last 31 days."""
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.display.usage import print_csv, print_usage
    from towpath_cli.local_server.connection import Connection

    if as_csv and as_json:
        raise typer.BadParameter("Give either --csv or --json.")
    with Connection(server_options) as connection:
        rows = connection.client.usage(since=since, until=until, owner=owner)
    if as_json:
        emit_json({"items": rows})
    elif as_csv:
        print_csv(rows)
    elif rows:
        print_usage(rows)
    else:
        say("No model was used on these days.")


def budget(
    server_options: ServerOptions,
    owner: Annotated[str | None, typer.Argument(help="With no keys, the one owner is named local.")] = None,
    dollars: Annotated[float | None, typer.Argument(min=0, help="What the owner may spend each month.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the owner's budget away.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show monthly budgets and this month's spending. An admin can set or remove an owner's."""
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.display.usage import print_budgets
    from towpath_cli.local_server.connection import Connection

    if remove and (owner is None or dollars is not None):
        raise typer.BadParameter("--remove takes an owner, and no amount.")
    with Connection(server_options) as connection:
        client = connection.client
        if owner is None:
            found = client.budgets()
        elif dollars is not None:
            found = [client.set_budget(owner, dollars)]
        else:
            if remove:
                client.remove_budget(owner)
            found = [client.budget(owner)]
    if as_json:
        emit_json({"items": found} if owner is None else found[0])
    elif found:
        print_budgets(found)
    else:
        say("No owner has a budget. Try: towpath budget OWNER 100")
