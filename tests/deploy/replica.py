"""The job API as a process of its own, on a host that others share: `python -m tests.deploy.replica PORT HOST_URL`.

`langgraph dev` is one process, so this is how several reconcilers come to work on one official host.
"""

import sys

import uvicorn
from fastapi import FastAPI
from langgraph_sdk import get_client

from towpath.settings import ApiSettings
from towpath_api.auth.authenticator import Authenticator
from towpath_api.host import locks
from towpath_api.jobs.jobs import Jobs
from towpath_api.rest.job_actions import job_action_routes
from towpath_api.rest.job_json import Renderer
from towpath_api.rest.jobs import job_routes


def replica(host_url):
    locks.LEASE_SECONDS = 15  # so that a replica loses its lease when a test stops it, and not when the machine stalls
    jobs = Jobs(ApiSettings())
    jobs.host.client = get_client(url=host_url, api_key=None)
    jobs.host.client.http.client.event_hooks["request"].append(locks.fence)
    renderer = Renderer(jobs)
    app = FastAPI(lifespan=lambda _: jobs.running())
    app.state.towpath_authenticator = Authenticator(jobs.settings, jobs.host)
    app.include_router(job_routes(jobs, renderer))
    app.include_router(job_action_routes(jobs, renderer))
    app.get("/ok")(lambda: {"ok": True})
    return app


if __name__ == "__main__":
    uvicorn.run(replica(sys.argv[2]), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
