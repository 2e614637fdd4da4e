"""`keys add`, `list` and `revoke`."""

from enum import StrEnum
from typing import Annotated

import typer

from towpath_cli.commands import SERVERS
from towpath_cli.options import AsJson, ServerOptions, grouped

Name = Annotated[str, typer.Argument(metavar="NAME", help="Who holds the key, such as ann or ci-nightly.")]


class Role(StrEnum):
    """`towpath.Role`, as choices that complete."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"


def register(app: typer.Typer) -> None:
    """Add the commands."""
    group = typer.Typer(no_args_is_help=True, help="Make, list and revoke a server's keys. It takes an admin's key.")
    group.command()(grouped(add))
    group.command("list")(grouped(keys))
    group.command()(grouped(revoke))
    app.add_typer(group, name="keys", rich_help_panel=SERVERS)


def add(
    name: Name,
    server_options: ServerOptions,
    owner: Annotated[str | None, typer.Option(help="Whose jobs it reaches. By default, your own owner's.")] = None,
    role: Annotated[Role, typer.Option(help="A viewer changes nothing. An admin also manages keys.")] = Role.MEMBER,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it. It is shown this once."""
    from towpath_cli.display.terminal import emit, emit_json, say
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        made = connection.client.create_key(name, owner=owner, role=role.value)
        emit_json(made) if as_json else emit(made.key)
        say(f"Made the {made.role} key {made.name} for the owner {made.owner}. It is not shown again.", "")


def keys(server_options: ServerOptions, as_json: AsJson = False) -> None:
    """List every owner's keys."""
    from towpath_cli.display.formatting import local_time
    from towpath_cli.display.terminal import emit_json, emit_table, say
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = connection.client.keys()
        made = [
            f"{local_time(key.created_at)} by {key.created_by}" if key.created_at else f"in the {key.source}"
            for key in found
        ]
        if as_json:
            emit_json({"items": found})
        elif found:
            rows = ((key.name, key.owner, key.role, origin) for key, origin in zip(found, made, strict=True))
            emit_table(("NAME", "OWNER", "ROLE", "MADE"), rows)
        else:
            say("This server has no keys.")


def revoke(name: Name, server_options: ServerOptions) -> None:
    """End a key, with its sign-ins and open streams. The jobs and schedules that it made go on."""
    from towpath_cli.display.terminal import say
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        connection.client.revoke_key(name)
        say(f"Revoked the key {name}.", "")
