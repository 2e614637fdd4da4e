"""The Agent Protocol's agents, which are the assistants under another name."""

from towpath_server.encoding import Json
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Page
from towpath_server.routes import assistants

routes = Routes("assistants")


class AgentSearch(assistants.AssistantFilter, Page):
    pass


@routes.add("POST", "/agents/search")
async def search_agents(call: Call, body: AgentSearch) -> list[Json]:
    """Search agents, which are the assistants."""
    found = sorted(await assistants.matching(call, body), key=lambda each: (each["name"], each["assistant_id"]))
    return [_agent(each) for each in found[body.offset : body.offset + body.limit]]


@routes.add("GET", "/agents/{assistant_id}")
async def get_agent(call: Call) -> Json:
    """Get an agent."""
    return _agent(await assistants.get(call))


@routes.add("GET", "/agents/{assistant_id}/schemas")
async def agent_schemas(call: Call) -> Json:
    """The JSON Schemas of an agent's input, output, state and config."""
    schemas = await assistants.schemas(call)
    shown = {name: schemas[name] or {} for name in ("input_schema", "output_schema", "state_schema", "config_schema")}
    return {"agent_id": assistants.identify(call, call.path["assistant_id"]), **shown}


def _agent(assistant: Json) -> Json:
    return {
        "agent_id": assistant["assistant_id"],
        "name": assistant["name"],
        "description": assistant["description"] or "",
        "metadata": assistant["metadata"],
        "capabilities": {"ap.io.messages": True, "ap.io.streaming": True},
    }
