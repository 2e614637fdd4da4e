from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, anchors, links
from tests.support.hosts import ROOT


def resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or target.suffix != ".md" or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_leads_to_a_file_and_its_heading(page):
    assert [link for link in links(page) if not resolves(page, link)] == []
