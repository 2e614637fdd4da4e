"""Markdown from a model, as it reaches a page."""

from html.parser import HTMLParser

import pytest

from towpath_api.pages.markdown import LONGEST, Links, highlight, markdown

pytestmark = pytest.mark.unit

LINKS = Links("/jobs/j", frozenset({"a.md", "two words/b.md"}))


def tags_in(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def targets_in(text):
    return [attributes.get("href") for tag, attributes in tags_in(markdown(text, LINKS)) if tag == "a"]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src=x onerror="alert(1)"> <p style="position:fixed" id="status">',
        "![chart](https://example.invalid/pixel.png)",
        "[![chart](https://example.invalid/pixel.png)](https://example.invalid)",
        '```js" onload="alert(1)\nx\n```',
        "| a |\n|--:|\n| 1 |",
        "half a pair: \ud83d",
        pytest.param("<iframe src=x>" * (LONGEST // 10), id="too long to parse"),
    ],
)
def test_nothing_runs_loads_or_takes_a_style(text):
    found = tags_in(markdown(text, LINKS))
    assert found
    assert not {tag for tag, _ in found} & {"script", "img", "iframe"}
    assert {name for _, attributes in found for name in attributes} <= {"href", "rel", "class", "tabindex"}


def test_html_stays_text():
    assert markdown("Use <b> & `<i>`", LINKS) == "<p>Use &lt;b&gt; &amp; <code>&lt;i&gt;</code></p>\n"


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", "data:text/html,x", "/v1/jobs", "//example.invalid", "outputs/../../../sign-out"]
)
def test_a_link_leads_to_no_script_and_no_other_route(url):
    assert not any(targets_in(f"[here]({url})"))


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("See a.md:3.", "/jobs/j/source/a.md?line=3&last=3#L3"),
        ("(/inputs/a.md:3-5)", "/jobs/j/source/a.md?line=3&last=5#L3"),
        ("`two words/b.md:7`", "/jobs/j/source/two%20words/b.md?line=7&last=7#L7"),
        ("As two words/b.md:7 says", "/jobs/j/source/two%20words/b.md?line=7&last=7#L7"),
        ("[the report](/outputs/r.html)", "/jobs/j/files/outputs/r.html"),
        ("![chart](https://example.invalid/c.png)", "https://example.invalid/c.png"),
    ],
)
def test_citations_and_files_become_links(text, target):
    assert targets_in(text) == [target]


def test_what_only_looks_like_a_citation_stays_text():
    assert targets_in("At 10:30, c.md:3 and data.md:3") == []


def test_the_words_of_a_question_are_marked_in_any_form_and_script():
    assert highlight("The <term> Renews", "does the term renew?") == "The &lt;<mark>term</mark>&gt; <mark>Renews</mark>"
    assert highlight("本合同自动续约", "续约") == "本合同自动<mark>续约</mark>"
