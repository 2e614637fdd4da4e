"""An OpenAPI document as one HTML page. The page runs no script and loads nothing."""

import json
from typing import Any

from jinja2 import Environment

HEADERS = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{{ info.title }} API</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  main { max-width: 60rem; margin: auto; padding: 1rem; overflow-wrap: anywhere }
  details, section { border-top: 1px solid #8885; padding: .4rem 0 }
  summary { cursor: pointer }
  summary b { display: inline-block; width: 4.5rem }
  table { border-collapse: collapse; width: 100%; table-layout: fixed }
  td, th { text-align: left; vertical-align: top; padding: .2rem .5rem .2rem 0 }
</style>
{%- macro type_of(schema) -%}
  {%- if schema is not mapping %}any
  {%- elif "$ref" in schema %}{% set name = schema["$ref"].split("/")[-1] %}<a href="#{{ name }}">{{ name }}</a>
  {%- elif schema.anyOf or schema.oneOf -%}
    {%- for choice in schema.anyOf or schema.oneOf %}{{ type_of(choice) }}{{ "" if loop.last else " or " }}{% endfor -%}
  {%- elif schema.enum %}{{ schema.enum | map("json") | join(" or ") }}
  {%- elif "const" in schema %}{{ schema.const | json }}
  {%- elif "items" in schema %}list of {{ type_of(schema["items"]) }}
  {%- else %}{{ schema.format or schema.type or "any" }}{% endif -%}
{%- endmacro %}
{%- macro row(name, schema, required, description) %}
  <tr><th scope="row"><code>{{ name }}</code></th><td>{{ type_of(schema) }}</td>
  <td>{{ "Required. " if required }}{{ description or schema.description }}
  {%- if schema.default is defined and schema.default is not none %} Default: {{ schema.default | json }}{% endif %}
{%- endmacro %}
{%- macro fields(schema) %}
  {%- if schema.properties %}<table>
    {%- for name, field in schema.properties.items() %}{{ row(name, field, name in schema.required, "") }}{% endfor -%}
  </table>{% else %}{{ type_of(schema) }}{% endif %}
{%- endmacro %}
{%- macro bodies(content) %}
  {%- for media, body in (content or {}).items() %}<div><code>{{ media }}</code>: {{ fields(body.schema or {}) }}</div>
  {%- endfor %}
{%- endmacro %}
<main>
<h1>{{ info.title }} API {{ info.version }}</h1>
<p>{{ info.description }}</p>
<p>Tools can read this page's source, <a href="openapi.json">openapi.json</a>.</p>
{% for tag, operations in groups.items() %}<h2>{{ tag }}</h2>
{% for method, path, operation in operations %}<details>
  <summary><b>{{ method | upper }}</b> <code>{{ path }}</code> {{ operation.summary }}</summary>
  <p>{{ operation.description }}</p>
  {% if operation.parameters %}<h3>Parameters</h3><table>{% for each in operation.parameters %}
    {{- row("%s (%s)" % (each.name, each["in"]), each.schema or {}, each.required, each.description) }}
  {%- endfor %}</table>{% endif %}
  {% if operation.requestBody %}<h3>Body</h3>{{ bodies(operation.requestBody.content) }}{% endif %}
  <h3>Responses</h3>
  {% for status, response in (operation.responses or {}).items() -%}
  <div><b>{{ status }}</b> {{ response.description }}{{ bodies(response.content) }}</div>{% endfor %}
</details>{% endfor %}{% endfor %}
<h2>Schemas</h2>
{% for name, schema in schemas.items() -%}
<section id="{{ name }}"><h3>{{ name }}</h3><p>{{ schema.description }}</p>{{ fields(schema) }}</section>
{% endfor %}</main>
</html>
"""


def render_docs(document: dict[str, Any]) -> bytes:
    """The page, with the operations grouped by their first tag."""
    groups: dict[str, list[tuple[str, str, dict[str, Any]]]] = {}
    for path, item in document.get("paths", {}).items():
        for method, operation in item.items():
            if isinstance(operation, dict):
                groups.setdefault((operation.get("tags") or ["other"])[0], []).append((method, path, operation))
    environment = Environment(autoescape=True)
    environment.filters["json"] = json.dumps
    schemas = document.get("components", {}).get("schemas", {})
    return environment.from_string(_PAGE).render(info=document["info"], groups=groups, schemas=schemas).encode()
