"""Citations and each path:line in a result's text, on a stored job's files."""

from datetime import UTC, datetime

import pytest

from tests.store.reading.samples import drawn, pdf
from tests.support.stored_job import StoredJob
from towpath.models.result import Citation, Result
from towpath_graphs.delivery.checks.citations import check_citations
from towpath_store.citations.quotes import Source
from towpath_store.receipts import canonical_sha256, issue_receipt

INPUTS = {
    "lease.txt": "Terms\n\nThe tenant’s notice is\nninety days.\nRent is 1000 a year.\n",
    "old lease.txt": "Old terms\n" * 8 + "Notice was thirty days.\n",
    "logs/run.txt": "Failed to open config.txt:12\n",
}


async def checked(text="", citations=(), inputs=INPUTS, can_mend=True):
    result = Result(text=text, citations=[Citation(path=p, line=n, quote=q) for p, n, q in citations])
    job = await StoredJob().open(inputs)
    await job.files.write("outputs/notes.txt", "Notes")
    checks = await check_citations(result, job.files, "See asked.txt:4", can_mend=can_mend)
    return result, [check.name for check in checks], [problem for check in checks for problem in check.problems]


async def test_a_true_quote_gets_its_own_words_line_and_page():
    inputs = {
        "a.pdf": pdf(drawn(72, 700, "Cover"), drawn(72, 700, "Give notice of termi-") + drawn(72, 688, "nation."))
    }
    result, _, problems = await checked("See a.pdf:1.", [("a.pdf", 1, "\nnotice of termination\n")], inputs)
    assert problems == []
    assert result.citations == [Citation(path="a.pdf", line=4, quote="notice of termi-\nnation", page=2)]
    assert result.text == "See a.pdf:4."


@pytest.mark.parametrize(
    ("quote", "problem"),
    [("Rent is 100", "is not there"), ("The tenant's notice ... 1000 a year", "line 3 has"), (" ", "is empty")],
)
async def test_a_false_quote_is_refused(quote, problem):
    _, names, [found] = await checked(citations=[("lease.txt", 5, quote)])
    assert (names, problem in found) == (["citations"], True)


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ('lease.txt:4 "notice is ninety days."', None),
        ('lease.txt:1: "The tenant\'s notice"', 'lease.txt:3: "The tenant\'s notice"'),
        ("“Rent is 1000” (`/inputs/lease.txt:1-2`)", "“Rent is 1000” (`/inputs/lease.txt:5`)"),
        ('In old lease.txt:2, "thirty days"', 'In old lease.txt:9, "thirty days"'),
        ('"ninety days" (lease.txt:4) "thirty days" (old lease.txt:9)', None),
        ('lease.txt:3 "The tenant\'s notice ... **ninety** days"', None),
        ('run.txt:1 "open config.txt:12"', None),
    ],
)
async def test_a_quote_in_the_text_is_checked_and_its_line_corrected(text, corrected):
    result, names, problems = await checked(text)
    assert (result.text, names, problems) == (corrected or text, ["citations in the text"], [])


@pytest.mark.parametrize(
    "text",
    [
        "See lease.txt:5 and old lease.txt:9.",
        'It is "evergreen" (lease.txt:3).',
        '"thirty days" (lease.txt:4, old lease.txt:9)',
        "At 10:30 on localhost:8080 and http://example.invalid/a.txt:3",
        "The log names config.txt:12, you asked of asked.txt:4, and I wrote /outputs/notes.txt:1.",
        "```\nlease.txt:99\n```",
    ],
)
async def test_what_is_neither_proved_nor_false_leaves_the_result_unchecked(text):
    result, names, _ = await checked(text)
    assert (result.text, names) == (text, [])


@pytest.mark.parametrize(
    ("place", "rest", "problem"),
    [
        ("lease.txt:6", "", "has 5 line"),
        ("lease.txt:0", "", "has 5 line"),
        ("`deed.txt:2`", "", "no readable input"),
        ("/inputs/deed:2", "", "no readable input"),
        ("lease.txt:4", ' "sixty days"', "is not there"),
    ],
)
async def test_a_false_place_is_refused_or_with_no_model_is_marked(place, rest, problem):
    _, _, [found] = await checked(f"See {place}{rest}.")
    assert problem in found
    result, names, _ = await checked(f"See {place}{rest}.", can_mend=False)
    assert (result.text, names) == (f"See {place} [unverified]{rest}.", [])


def test_a_citation_without_a_page_is_hashed_as_it_was_before_pages():
    cited = {"path": "a.md", "line": 1, "quote": "q"}
    old = {"text": "t", "data": None, "files": [], "citations": [cited], "verdict": "passed"}
    paged = old | {"citations": [cited | {"page": 2}]}
    for stored in (old, paged):
        receipt = issue_receipt("j", Result.model_validate(stored), [], [], datetime.now(UTC))
        assert receipt.result_sha256 == canonical_sha256(stored)


def test_a_quote_may_leave_out_the_marks_of_links_and_none_of_their_words():
    source = Source("[Home](/)\nA boat pays [12 pounds](/Toll_(fee)) a [day](/d), or [less](/l).\nrate = [1, 2]\n")
    assert source.find("pays 12 pounds a day, or").quote == "pays [12 pounds](/Toll_(fee)) a [day](/d), or"
    assert source.find("A boat pays 12").line == 2
    assert [source.find(quote) for quote in ("pays a day", "pays 15 pounds", "pays 1", "rate = 1")] == [None] * 4
