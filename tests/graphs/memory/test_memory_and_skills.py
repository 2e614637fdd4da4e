"""Memory and skills, as the model is shown them."""

import pytest
from deepagents.backends import FilesystemBackend

from tests.support.agents import Run, chat, size
from tests.support.model import say, use
from towpath_graphs import create_supervisor, create_worker
from towpath_store.owner_documents import MEMORY, SKILLS, DocumentStore


def skill(name, description, body="Steps."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def write_skill(folder, name, *parts, encoding="utf-8"):
    (folder / name).mkdir(parents=True)
    (folder / name / "SKILL.md").write_text(skill(name, *parts), encoding=encoding)


def library(run, kind, owner="owner"):
    return DocumentStore(run.job.kv, owner, kind)


async def calls_of(model, run, *replies, **given):
    script = model.script(*replies, say("Done."))
    await run.start(script.marker, **given)
    return script.calls


async def test_the_later_source_of_a_skill_wins_and_its_body_is_read_on_demand(model, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for name in ("knots", "locks", "tolls"):
        write_skill(first, name, f"First on {name}.", "FIRST-BODY", encoding="utf-8-sig")
    for name in ("locks", "tolls"):
        write_skill(second, name, f"Second on {name}.")
    run = Run(create_worker(chat(model), skills=[first, second]))
    await library(run, SKILLS).put("tolls/SKILL.md", skill("tolls", "Owner on tolls.", "OWNER-BODY"))
    await library(run, SKILLS, "another").put("theirs/SKILL.md", skill("theirs", "Another owner's."))
    paths = ["/skills/project/knots/SKILL.md", "/skills/owner/tolls/SKILL.md"]
    reads = [use("read_file", file_path=path) for path in paths]
    writes = [use("write_file", file_path=path, content=skill("tolls", "Mine.")) for path in paths]
    opening, *_, last = await calls_of(model, run, *reads, *writes)

    assert all(text in opening.text for text in ("First on knots.", "Second on locks.", "Owner on tolls.", *paths))
    assert not any(text in opening.text for text in ("First on locks", "Second on tolls", "BODY", "Another owner"))
    assert "FIRST-BODY" in last.tool_results[0]
    assert "OWNER-BODY" in last.tool_results[1]
    assert all("read-only" in result for result in last.tool_results[2:])


async def test_the_skills_folder_is_found_by_itself_and_read_anew_for_each_job(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_skill(tmp_path / "skills", "knots", "The old words.")
    graph = create_worker(chat(model))
    assert "The old words." in (await calls_of(model, Run(graph)))[0].text
    (tmp_path / "skills/knots/SKILL.md").write_text(skill("knots", "The new words."))
    assert "The new words." in (await calls_of(model, Run(graph)))[0].text


async def test_a_memory_file_of_the_project_comes_before_the_owners(model, tmp_path):
    (tmp_path / "AGENTS.md").write_text("House rules.")
    backend = FilesystemBackend(tmp_path, virtual_mode=True)
    run = Run(create_worker(chat(model), backend=backend, memory=["/AGENTS.md"]))
    await library(run, MEMORY).put("AGENTS.md", "My rules.")
    await library(run, MEMORY, "another").put("AGENTS.md", "Their rules.")
    [call] = await calls_of(model, run)
    assert call.text.index("House rules.") < call.text.index("My rules.")
    assert "Their rules." not in call.text


async def test_an_agent_keeps_memory_under_the_rules_of_the_api_and_its_prompt_holds_still(model):
    run = Run(create_supervisor(chat(model)))
    first, *_, last = await calls_of(
        model,
        run,
        use("write_file", file_path="/memory/AGENTS.md", content="Use miles."),
        use("edit_file", file_path="/memory/AGENTS.md", old_string="miles", new_string="furlongs"),
        use("write_file", file_path="/memory/big.md", content="x" * (MEMORY.most_bytes + 1)),
        use("write_file", file_path="/memory/run.sh", content="x"),
        use("grep", pattern="furlongs", path="/memory/"),
        task=None,
    )
    assert [(each.path, each.text) for each in await library(run, MEMORY).documents()] == [
        ("AGENTS.md", "Use furlongs.")
    ]
    assert "the limit" in last.tool_results[2]
    assert "must end in .md" in last.tool_results[3]
    assert "/memory/AGENTS.md" in last.tool_results[4]
    assert last.messages[0] == first.messages[0]


async def test_a_large_memory_takes_a_tenth_of_the_window(model):
    run = Run(create_worker(chat(model, 8192), lean=True))
    await library(run, MEMORY).put("AGENTS.md", "A note. " * 8000)
    [call] = await calls_of(model, run)
    assert "The rest is in /memory/" in call.text
    assert size(call) < 300 + 820


async def test_both_can_be_turned_off(model):
    run = Run(create_worker(chat(model), memory=False, skills=False))
    await library(run, MEMORY).put("AGENTS.md", "PRIVATE")
    await library(run, SKILLS).put("knots/SKILL.md", skill("knots", "PRIVATE"))
    reads = use("read_file", file_path="/memory/AGENTS.md") + use("read_file", file_path="/skills/owner/knots/SKILL.md")
    assert "PRIVATE" not in (await calls_of(model, run, reads))[-1].text


def test_a_mistaken_source_is_named():
    with pytest.raises(ValueError, match="no skills folder 'absent'"):
        create_worker(skills=["absent"])
    with pytest.raises(TypeError, match=r"Write memory=\['AGENTS.md'\]"):
        create_worker(memory="AGENTS.md")
