"""A job rides out a provider's outage with default limits: `python -m bench.outage [--seconds 600]`.

The provider answers 500 for the first half and refuses connections for the second. Between them the server is killed.
"""

import argparse
import time

from tests.support.jobs import platform
from tests.support.model import say
from tests.support.unreliable import unreliable_provider


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--tasks", type=int, default=20)
    options = parser.parse_args()
    with unreliable_provider() as provider, platform(provider.model) as jobs:
        provider.fail_with(500)
        marker = provider.model.script(say("Done.")).marker
        planned = jobs.plan(*[marker] * options.tasks, worker="researcher")
        supervised = jobs.submit(marker)
        time.sleep(options.seconds / 2)
        print(f"After the 500s, of which it sent {provider.refusals}: {jobs.get(planned)['activity']}", flush=True)
        provider.stop()
        jobs.host.restart()
        time.sleep(options.seconds / 2)
        print(f"After the refused connections: {jobs.get(planned)['activity']}", flush=True)
        provider.fail_with(None)
        provider.start()
        mended = time.monotonic()
        done, _ = jobs.until(planned, succeeded, 180), jobs.until(supervised, succeeded, 180)
        retries = sum(task["attempts"] - 1 for task in done["tasks"])
        print(f"Both jobs had succeeded {time.monotonic() - mended:.0f} s after it ended. Retries used: {retries}.")
        print(done["activity"])


def succeeded(job):
    return job["status"] == "succeeded"


if __name__ == "__main__":
    main()
