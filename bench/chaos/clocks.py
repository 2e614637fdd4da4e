"""Restarts a server with its clock five minutes ahead or behind, by Debian's faketime."""

from tests.support.clocks import shifted

SKEW_SECONDS = 300


def restart_skewed(host, chance):
    """The skew lasts until the host's next restart."""
    usual, seconds = host.command, chance.choice((SKEW_SECONDS, -SKEW_SECONDS))
    host.command = shifted(usual, seconds)
    try:
        host.restart()
    finally:
        host.command = usual
