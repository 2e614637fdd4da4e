"""The OpenAPI document stands alone, and its examples are true."""

import pytest
from jsonschema import Draft202012Validator

import towpath
from towpath_api.app import create_app
from towpath_api.rest.openapi import EXAMPLES


@pytest.fixture(scope="module")
def document():
    return create_app().openapi()


def nodes(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nodes(item)


def test_every_reference_of_the_served_document_resolves(jobs):
    served = jobs.http.get("/openapi.json").json()
    ours = [item for path, item in served["paths"].items() if path.startswith("/v1/")]
    names, seen = [node["$ref"] for node in nodes(ours) if "$ref" in node], set()
    while names:
        if (name := names.pop().removeprefix("#/components/schemas/")) not in seen:
            seen.add(name)
            names += [node["$ref"] for node in nodes(served["components"]["schemas"][name]) if "$ref" in node]

    assert {"JobSpec", "Limits", "Job", "Schedule"} <= {name.partition("-")[0] for name in seen}


def test_every_example_fits_its_schema_and_its_model(document):
    assert set(EXAMPLES) <= {name.partition("-")[0] for name in document["components"]["schemas"]}
    for schema in nodes(document):
        for example in schema["examples"] if isinstance(schema.get("examples"), list) else []:
            Draft202012Validator(schema | {"components": document["components"]}).validate(example)
    for name in set(EXAMPLES) & set(towpath.__all__):
        for example in EXAMPLES[name]:
            getattr(towpath, name).model_validate(example)


def test_every_json_body_of_jobs_and_schedules_has_an_example(document):
    paths = [item for path, item in document["paths"].items() if path.startswith(("/v1/jobs", "/v1/schedules"))]
    names = {node["$ref"].rpartition("/")[2] for node in nodes(paths) if "$ref" in node}

    assert [name for name in names if "examples" not in document["components"]["schemas"][name]] == []


def test_the_example_requests_are_accepted(ours):
    for spec in EXAMPLES["JobSpec"]:
        assert ours.http.post("/v1/jobs", json=spec).status_code == 202
    for spec in EXAMPLES["ScheduleSpec"]:
        schedule = ours.http.post("/v1/schedules", json=spec).json()
        assert schedule["description"] == EXAMPLES["Schedule"][0]["description"]
        ours.http.delete(f"/v1/schedules/{schedule['id']}")
