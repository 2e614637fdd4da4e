import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.providers.anthropic_api import Anthropic
from tests.providers.compatible_api import Compatible
from tests.providers.gemini_api import Gemini
from tests.providers.openai_api import OpenAI
from tests.providers.scenario import PATIENCE, Scenario
from tests.providers.standin import Reply
from tests.support.hosts import towpath_host
from towpath import Client
from towpath.errors import Conflict

KINDS = {"anthropic": Anthropic, "openai": OpenAI, "google_genai": Gemini, "compatible": Compatible}


@pytest.fixture(scope="module")
def providers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(closing(kind(lambda _: Reply()))) for name, kind in KINDS.items()}


@pytest.fixture(scope="module")
def client(providers):
    """One server for all the cases, on which every provider's address is that of its stand-in."""
    env = {
        "ANTHROPIC_BASE_URL": providers["anthropic"].url,
        "OPENAI_BASE_URL": providers["openai"].url + "/v1",
        "GOOGLE_GEMINI_BASE_URL": providers["google_genai"].url,
        "COMPATIBLE_URL": providers["compatible"].url + "/v1",
        **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"), "made-up-key"),
        "STANDIN_PYTHON": sys.executable,
    }
    config = Path(__file__).with_name("project") / "langgraph.json"
    with towpath_host(config, env=env) as host, Client(host.url, retries=0, timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def scenario(request, client, providers):
    """A job that got by after a broken rule fails its test too."""
    scenario = Scenario(client, providers[request.param.partition(":")[0]], request.param)
    yield scenario
    scenario.go.set()
    if scenario.job:
        with suppress(Conflict):  # it has ended
            scenario.job.cancel()
    assert not [each.broken_rule for each in scenario.provider.seen if each.broken_rule]
