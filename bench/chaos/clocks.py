"""Restarts a server with its clock five minutes ahead or behind."""

from tests.support.clocks import with_clock_shifted

SKEW_SECONDS = 300


def restart_skewed(host, chance):
    """The skew lasts until the host's next restart."""
    usual = host.command
    host.command = with_clock_shifted(usual, chance.choice((SKEW_SECONDS, -SKEW_SECONDS)))
    try:
        host.restart()
    finally:
        host.command = usual
