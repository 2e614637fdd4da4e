"""The public surface as sections of facts, and the comparison of today's with a release's."""

import configparser
from itertools import chain

from tests.compatibility import command_surface, python_surface, wire_surface
from tests.compatibility.servers import RELEASE

RECORDED = RELEASE / "surface.txt"
SECTIONS = {
    "names": lambda given: chain(python_surface.names(), python_surface.attributes()),
    "options": lambda given: python_surface.options(),
    "settings": lambda given: python_surface.settings(),
    "packaging": lambda given: python_surface.packaging(given("checkout")),
    "commands": lambda given: command_surface.commands(),
    "outcomes": lambda given: command_surface.outcomes(given("packaged_server")),
    "interruption": lambda given: command_surface.interruption(given("project_server")),
    "routes": lambda given: chain(wire_surface.routes(given("packaged_server")), wire_surface.pages()),
    "mcp": lambda given: wire_surface.mcp_tools(given("packaged_server")),
    "agents": lambda given: chain(
        wire_surface.model_tools(given("packaged_server")), wire_surface.metrics(given("packaged_server"))
    ),
}
"""Each lists its facts. `given` hands it a fixture by name."""


def recorded(section):
    parser = configparser.RawConfigParser(allow_no_value=True, delimiters=("\0",))
    parser.optionxform = str
    parser.read(RECORDED, encoding="utf-8")
    return set(parser[section])


def broken(released, today):
    """What has gone, and what an old call must now give. Anything else may be added, and anything made optional."""
    gone = {fact for fact in released - today if not fact.startswith("required ")}
    known = {fact.split()[1] for fact in released}
    demanded = {fact for fact in today - released if fact.startswith("required ") and fact.split()[1] in known}
    return sorted(gone | demanded)
