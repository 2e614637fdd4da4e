"""`/docs` is on the origin of the session cookie, so it runs no script and loads nothing from elsewhere."""

import re

import httpx

from towpath_server.http.docs_page import render_docs


def test_the_page_is_ours(keyless):
    page = httpx.get(f"{keyless.host.url}/docs", trust_env=False, timeout=60)
    assert "<code>/v1/jobs/{job_id}/receipt</code>" in page.text
    assert "<script" not in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    links = set(re.findall(r'(?:href|src)="([^"]*)"', page.text))
    assert links - {f"#{name}" for name in re.findall(r'id="([^"]*)"', page.text)} == {"openapi.json", "data:,"}


def test_text_of_a_projects_own_routes_stays_text():
    hostile = '"><script>alert(1)</script>'
    operation = {"summary": hostile, "tags": [hostile], "parameters": [{"name": hostile, "in": "query"}]}
    schemas = {hostile: {"properties": {"a": {"$ref": hostile}, "b": {"enum": [hostile]}, "c": True}}}
    document = {"info": {"title": hostile}, "paths": {hostile: {"get": operation}}, "components": {"schemas": schemas}}
    page = render_docs(document).decode()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
