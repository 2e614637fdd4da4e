"""Servers that many test modules share, since each start costs seconds. Each starts when it is first asked for.

ours, official, jobs                    the test project with no keys: on our server, on `langgraph dev`, on each
our_owners, official_owners, owners     the same with keys for several owners, webhooks, metrics and traces
keyless                                 our server with no keys, with webhooks and a remote host that is down
"""

import json
import os
import socket

import pytest

from tests.support import postgres_store, services
from tests.support.jobs import FINAL, PROJECT, platform
from tests.support.mail import receiving_mail
from tests.support.model import scripted_model
from tests.support.owners import host_with_keys
from tests.support.protocol import Control
from tests.support.receiver import SECRET, receiving


@pytest.fixture(scope="session")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture(scope="session")
def collector(receiver):
    """Where the hosts with keys send their traces."""
    return receiver.inbox()


@pytest.fixture(scope="session")
def mailbox():
    with receiving_mail() as server:
        yield server


@pytest.fixture(scope="session")
def channels(mailbox, deaf):
    """TOWPATH_NOTIFY: `mail` works, `down` refuses connections, and `typo` is no URL that Apprise knows."""
    return f"mail={mailbox.url} down={deaf.replace('http', 'mmost')}/hidden-token typo=slak://hidden-token"


@pytest.fixture(scope="session")
def deaf():
    """The address of a port that is ours, and that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def keyless_server(model, channels, deaf):
    env = {"REMOTES": f"far={deaf}", "TOWPATH_WEBHOOK_SECRET": SECRET, "TOWPATH_WEBHOOK_ALLOW_HOSTS": "127.0.0.1"}
    with platform(model, env=env | {"TOWPATH_NOTIFY": channels}) as jobs:
        yield jobs


@pytest.fixture(scope="session")
def owners_settings(receiver, collector, channels):
    return {
        "TOWPATH_NOTIFY": channels,
        "TOWPATH_WEBHOOK_SECRET": SECRET,
        "TOWPATH_WEBHOOK_ALLOW_HOSTS": f"127.0.0.1:{receiver.server_port}",
        "TOWPATH_WEBHOOK_RETRY_SECONDS": "0.1,0.2",
        "TOWPATH_MAX_SCHEDULES": "6",
        "TOWPATH_METRICS_OWNERS": "ops",
        "TOWPATH_OTLP_ENDPOINT": collector.url,
        "TOWPATH_LOG_FORMAT": "json",
    }


@pytest.fixture(scope="session")
def official_server(model, owners_settings, tmp_path_factory):
    config, project = tmp_path_factory.mktemp("replicas") / "langgraph.json", json.loads(PROJECT.read_text())
    project["http"]["app"] = "tests.support.replicas:app"
    config.write_text(json.dumps(project))
    with host_with_keys(model, "langgraph-dev", owners_settings, config=config) as owners:
        yield owners


@pytest.fixture(scope="session")
def our_server(model, owners_settings, official_server):
    with host_with_keys(model, env=owners_settings | {"REMOTES": f"far={official_server.host.url}"}) as owners:
        yield owners


def cancel_live_jobs(*clients):
    """They would be looked after for the rest of the session."""
    for jobs in clients:
        for job in jobs.http.get("/v1/jobs?limit=200").json()["items"]:
            if job["status"] not in FINAL:
                jobs.post(job, "/cancel")


@pytest.fixture(scope="module")
def keyless(keyless_server):
    """Our server as one person runs it. Its `far_` workers are on a host that is down."""
    yield keyless_server
    cancel_live_jobs(keyless_server)


@pytest.fixture(scope="module")
def official_owners(official_server):
    """`langgraph dev` with keys, and with three replicas of the API."""
    yield official_server
    cancel_live_jobs(*official_server.members.values())


@pytest.fixture(scope="module")
def our_owners(our_server):
    """Our server with keys. Its `far_` workers run on the official host."""
    yield our_server
    cancel_live_jobs(*our_server.members.values())


@pytest.fixture(scope="module", params=["ours", "official"])
def owners(request):
    """Each host in turn."""
    return request.getfixturevalue("our_owners" if request.param == "ours" else "official_owners")


@pytest.fixture(scope="session")
def ours(model, receiver):
    """The test project on our server."""
    with platform(model, runner_apart=True, env={"TOWPATH_WEB_ALLOW": receiver.site}) as jobs:
        yield jobs


@pytest.fixture(scope="session")
def official(model, receiver, tmp_path_factory):
    """The test project on `langgraph dev`, with LangGraph's Postgres store."""
    if services.MISSING and not os.environ.get("CI"):
        pytest.skip(f"this host needs {' and '.join(services.MISSING)}")
    config = tmp_path_factory.mktemp("official") / "langgraph.json"
    config.write_text(
        json.dumps(json.loads(PROJECT.read_text()) | {"store": {"path": f"{postgres_store.__file__}:store"}})
    )
    env = {"STORE_URL": services.shared_services().postgres.new_database(), "TOWPATH_WEB_ALLOW": receiver.site}
    with platform(model, "langgraph-dev", config=config, env=env) as jobs:
        yield jobs


@pytest.fixture(params=["ours", "official"])
def jobs(request):
    """Each host in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def control(tmp_path):
    return Control(tmp_path)
