"""No page leaves the path prefix of TOWPATH_PUBLIC_URL. This reads the source, and so covers every page."""

import re

import pytest

from towpath_api.pages.templating import HERE

pytestmark = pytest.mark.unit
FROM_THE_ROOT = {
    "*.html": r"""="/|(?<!~ )["']/[a-z]""",
    "*.js": r"""["'`]/[a-z$]|(fetch|request|assign|replace)\(["'`]/""",
    "*.css": r"""url\(["']?/""",
    "*.py": r"""(RedirectResponse\(|href=|src=)f?["']/""",
}


@pytest.mark.parametrize("kind", FROM_THE_ROOT)
def test_no_address_starts_at_the_root_of_the_host(kind):
    """Write `{{ root }}/jobs`, `root ~ "/jobs"` or `see(request, "/jobs")`. A script takes addresses from its page."""
    lines = [(path.name, line) for path in HERE.rglob(kind) for line in path.read_text().splitlines()]
    assert lines
    assert [(name, line) for name, line in lines if re.search(FROM_THE_ROOT[kind], line)] == []
