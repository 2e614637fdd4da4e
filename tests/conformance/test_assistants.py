import uuid

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError

from tests.support.protocol import plan


async def own_assistant(client, graph):
    (found,) = await client.assistants.search(graph_id=graph, metadata={"created_by": "system"})
    return found["assistant_id"]


async def test_each_graph_has_an_assistant_with_the_same_id_on_every_host(client):
    assert await own_assistant(client, "plain") == str(
        uuid.uuid5(uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), "plain")
    )


async def test_an_assistant_has_versions_and_its_runs_use_the_current_one(client):
    made = await client.assistants.create(
        "plain", config={"configurable": {"colour": "red"}}, name="Painter", metadata={"a": 1}
    )
    name = made["assistant_id"]
    changed = await client.assistants.update(
        name, config={"configurable": {"colour": "blue"}}, metadata={"b": 2}, description="Paints"
    )
    assert (changed["version"], changed["metadata"], changed["description"]) == (2, {"a": 1, "b": 2}, "Paints")
    assert [each["version"] for each in await client.assistants.get_versions(name)] == [2, 1]

    assert (await client.assistants.set_latest(name, 1))["version"] == 1
    assert (await client.runs.wait(None, name, input=plan("setting:colour")))["log"] == ["red"]

    await client.assistants.delete(name)
    with pytest.raises(NotFoundError):
        await client.assistants.get(name)


async def test_creating_an_assistant_twice_raises_or_does_nothing(client):
    name = str(uuid.uuid4())
    await client.assistants.create("plain", assistant_id=name, name="first")
    with pytest.raises(ConflictError):
        await client.assistants.create("plain", assistant_id=name)
    assert (await client.assistants.create("plain", assistant_id=name, if_exists="do_nothing"))["name"] == "first"
    with pytest.raises(NotFoundError):
        await client.assistants.create("no-such-graph")


async def test_assistants_are_searched_sorted_paged_and_counted(client):
    tag = {"tag": uuid.uuid4().hex}
    for name in ("Beta one", "Alpha", "Beta two"):
        await client.assistants.create("plain", name=name, metadata=tag)
    page = await client.assistants.search(
        metadata=tag, sort_by="name", sort_order="asc", limit=2, select=["name"], response_format="object"
    )
    assert page == {"assistants": [{"name": "Alpha"}, {"name": "Beta one"}], "next": "2"}
    assert await client.assistants.count(metadata=tag, name="beta") == 2


async def test_a_graph_shows_its_schemas_its_drawing_and_its_subgraphs(client):
    schemas = await client.assistants.get_schemas(await own_assistant(client, "plain"))
    for name in ("input_schema", "output_schema", "state_schema"):
        assert set(schemas[name]["properties"]) == {"todo", "control", "log"}
    assert set(schemas["context_schema"]["properties"]) == {"colour"}

    nested = await own_assistant(client, "nested")
    assert "inner" in {node["id"] for node in (await client.assistants.get_graph(nested))["nodes"]}
    assert "inner:step" in {node["id"] for node in (await client.assistants.get_graph(nested, xray=True))["nodes"]}
    assert list(await client.assistants.get_subgraphs(nested)) == ["inner"]
    assert list(await client.assistants.get_subgraphs(nested, "inner", recurse=True)) == ["inner"]
