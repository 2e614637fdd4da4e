"""`python -m towpath_server`: the server alone, for tests, benchmarks and the reloader."""

import argparse
import sys

from pydantic import ValidationError

from towpath_server import ServerSettings, StartupError, serve
from towpath_server.errors import explain


def main() -> None:
    """Serve until a signal comes. What no flag gives is read from the environment."""
    parser = argparse.ArgumentParser(prog="python -m towpath_server", argument_default=argparse.SUPPRESS)
    for flag in ("--config", "--host", "--port", "--data-dir", "--concurrency", "--graphs", "--log-level"):
        parser.add_argument(flag)
    parser.add_argument("--no-runner", dest="runner", action="store_false")
    parser.add_argument("--runner-only", action="store_true")
    parser.add_argument("--reload", action="store_true")
    try:
        serve(ServerSettings(**vars(parser.parse_args())), on_ready=lambda url: print(f"Serving on {url}", flush=True))
    except ValidationError as error:
        sys.exit(f"Bad setting: {explain(error)}")
    except StartupError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
