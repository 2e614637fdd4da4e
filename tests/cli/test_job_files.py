"""A job file, as people save it, gives the request that it describes."""

import json
from pathlib import Path

import pytest

from towpath import Invalid
from towpath_cli.errors import UsageError
from towpath_cli.jobs.spec import prepare_job
from towpath_cli.options import JobFlags, LimitOptions

pytestmark = pytest.mark.unit
JOB = """\
# Wöchentlich
prompt: Prüfe die Verträge.
inputs: contracts/
output_schema: shape.json
rubric:
limits: {max_parallel: 2, max_tokens: 1e6}
metadata: {country: no, due: 2026-03-01}
tasks:
  - {id: 1, worker: a, description: First., inputs: [contracts/a.md]}
  - {worker: b, description: Second., needs: 1}
"""
REQUEST = {
    "prompt": "Prüfe die Verträge.",
    "tasks": [
        {"id": "1", "worker": "a", "description": "First.", "inputs": ["contracts/a.md"]},
        {"worker": "b", "description": "Second.", "needs": ["1"]},
    ],
    "output_schema": {"type": "object"},
    "limits": {"max_parallel": 2, "max_tokens": 1_000_000},
    "metadata": {"country": "no", "due": "2026-03-01"},
}


@pytest.fixture
def prepared(home):
    (home / "jobs/contracts").mkdir(parents=True)
    (home / "jobs/contracts/a.md").write_text("A.")
    (home / "jobs/shape.json").write_text('{"type": "object"}')

    def prepare(content, name="job.yaml", prompt=None, limits=None, **flags):
        (path := Path("jobs", name)).write_bytes(content if isinstance(content, bytes) else content.encode())
        return prepare_job(prompt, JobFlags(file=path, **flags), limits or LimitOptions())

    return prepare


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("job.yaml", JOB),
        ("job.yml", f"---\n{JOB}".replace("\n", "\r\n").encode("utf-8-sig")),
        ("job.yaml", JOB.encode("utf-16")),
        ("job.yaml", JOB.encode("cp1252")),
        ("JOB.JSON", json.dumps(REQUEST | {"inputs": ["./contracts"]}, indent="\t").encode("utf-8-sig")),
    ],
    ids=["plain", "notepad", "utf-16", "cp1252", "json"],
)
def test_a_file_gives_its_request_with_paths_from_its_own_folder(prepared, name, content):
    job = prepared(content, name)
    assert job.spec.model_dump(exclude_unset=True) == REQUEST
    assert job.files == {"contracts/a.md": Path("jobs/contracts/a.md").resolve()}


def test_the_command_line_overrides_the_file(prepared, home):
    (home / "b.md").write_text("B.")
    flags = {"inputs": [Path("b.md")], "meta": ["country=se"], "ask": False}
    job = prepared(JOB + "ask: yes\nsynthesize: false", prompt="Other.", limits=LimitOptions(max_parallel=5), **flags)
    assert (job.spec.prompt, list(job.files), job.spec.ask, job.spec.synthesize) == ("Other.", ["b.md"], False, False)
    assert (job.spec.limits.max_parallel, job.spec.limits.max_tokens) == (5, 1_000_000)
    assert job.spec.metadata == {"country": "se", "due": "2026-03-01"}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("job.yaml", "", "does not hold a job"),
        ("job.yaml", "each: a", "has no `prompt`"),
        ("job.yaml", "prompt: a\ntasks:\n\t- x", "on line 3"),
        ("job.yaml", "prompt: a\nprompt: b", 'duplicate key "prompt"'),
        ("job.json", '{"prompt": "a", "prompt": "b"}', "'prompt' is given twice"),
        ("job.yaml", "prompt: a\nrubrik: b", "rubrik"),
        ("job.yaml", "prompt: a\ninputs: gone.md", "'gone.md' does not exist in jobs"),
        ("job.yaml", "prompt: a\ntasks: [{id: a, worker: w, description: d, needs: a}]", "a needs a"),
        pytest.param("job.yaml", ALIASES, "more than 1,000,000 values", id="aliases"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(prepared, name, content, cause):
    with pytest.raises((UsageError, Invalid), match=cause):
        prepared(content, name)
