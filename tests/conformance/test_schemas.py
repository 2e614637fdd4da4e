"""What a graph's output, context and state schemas mean for its clients."""

import pytest

from tests.support.protocol import collect, new_thread, plan


async def test_a_run_gives_only_its_output_and_the_thread_has_the_whole_state(client):
    thread = await new_thread(client)
    assert "draft" not in await client.runs.wait(thread, "discreet", input={})
    assert await client.runs.wait(thread, "discreet", command={"resume": "yes"}) == {"verdict": "first: yes"}
    assert (await client.threads.get(thread))["values"] == {"verdict": "first: yes", "draft": "first"}


async def test_streams_leave_out_what_is_not_output(client):
    thread, modes = await new_thread(client), ["values", "updates"]
    asked = await collect(client.runs.stream(thread, "discreet", input={}, stream_mode=modes))
    assert (asked[1].event, asked[1].data) == ("updates", {"write": None})
    assert "draft" not in str(asked)
    answered = await collect(client.runs.stream(thread, "discreet", command={"resume": "yes"}, stream_mode=modes))
    filled = [part.data for part in answered[1:] if part.data]
    assert filled == [{"approve": {"verdict": "first: yes"}}, {"verdict": "first: yes"}]


@pytest.mark.parametrize("as_node", [None, "write"])
async def test_a_subgraphs_state_is_read_and_edited_and_its_question_still_stands(client, as_node):
    thread = await new_thread(client)
    await client.runs.wait(thread, "delegating", input={})
    inner = (await client.threads.get_state(thread))["tasks"][0]["checkpoint"]
    state = await client.threads.get_state(thread, checkpoint=inner)
    assert (state["values"], state["next"]) == ({"draft": "first"}, ["approve"])
    history = await client.threads.get_history(thread, checkpoint=inner)
    assert [each["next"] for each in history] == [["approve"], ["write"], ["__start__"]]
    await client.threads.update_state(thread, {"draft": "edited"}, checkpoint=state["checkpoint"], as_node=as_node)
    assert await client.runs.wait(thread, "delegating", command={"resume": "yes"}) == {"verdict": "edited: yes"}


async def test_a_context_has_its_defaults_and_the_newest_setting_wins_in_either_spelling(client):
    async def colour(assistant, **settings):
        return (await client.runs.wait(None, assistant, input=plan("colour:"), **settings))["log"][0]

    assert await colour("plain") == "none"
    assistant = (await client.assistants.create("plain", context={"colour": "red"}))["assistant_id"]
    assert await colour(assistant, config={"configurable": {"colour": "blue"}}) == "blue"
    changed = await client.assistants.update(assistant, config={"configurable": {"colour": "green"}})
    assert changed["context"] == {"colour": "green"}
    assert await colour(assistant, context={"size": 3}) == "green"
    changed = await client.assistants.update(assistant, context={"size": 3})
    assert changed["config"]["configurable"] == {"size": 3}
    assert await colour(assistant) == "none"


@pytest.mark.parametrize(("graph", "key", "value"), [("travelling", "stops", ["Bath"]), ("copied", "seat", 7)])
async def test_a_declared_class_comes_back_after_a_pause(client, graph, key, value):
    thread = await new_thread(client)
    await client.runs.wait(thread, graph, input={"town": "Bath"})
    assert (await client.runs.wait(thread, graph, command={"resume": True}))[key] == value


@pytest.mark.parametrize("graph", ["keyword_factory", "stocked_factory"])
async def test_a_factory_gets_its_config_by_name_or_by_type_and_can_reach_the_store(client, graph):
    assert await client.runs.wait(None, graph, input={}, context={"word": "hello"}) == {"verdict": "hello"}


async def test_the_root_event_has_the_names_of_the_graph_and_the_run(client):
    first, root, *_ = await collect(client.runs.stream(None, "plain", input=plan("a"), stream_mode="events"))
    assert (root.data["name"], root.data["run_id"]) == ("plain", first.data["run_id"])
