import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath_store.citations.quotes import Source

pytestmark = pytest.mark.unit

DECOMPOSED = unicodedata.normalize("NFD", "Việt café 한국")


@pytest.mark.parametrize(
    ("own", "quote"),
    [
        ("the tenant’s “boat”", 'the tenant\'s "boat"'),
        ("the tenant's boat", "the tenant’s boat"),
        ("« le bateau »", '"le bateau"'),
        ("ﬁnal oﬀer", "final offer"),
        ("on termi-\n  nation of", "on termination of"),
        ("on termi-\nnation of", "on termi- nation of"),
        ("on termi\u00ad\nnation of", "on termination of"),
        ("on termi\u00adnation of", "on termination of"),
        ("a well-\nknown boat", "a well-known boat"),
        ("pages 10–20", "pages 10-20"),
        ("ninety\u00a0days\n\n of notice", "\n ninety days of\nnotice\n"),
        ("ninety days\n[Page 2]\nof notice", "ninety days of notice"),
        (DECOMPOSED, "Việt café 한국"),
        ("Việt café 한국", DECOMPOSED),
        ("本合同每年\n自动续约，１２月", "本合同每年自动续约,12月"),
        ("so… on", "so... on"),
        ("a.*(b) [c]\\", "a.*(b)  [c]\\"),
    ],
)
def test_typography_may_differ_and_the_source_keeps_its_own_words(own, quote):
    found = Source("é ﬁrst\n" * 400 + f"Then {own} ends.\n").find(quote)
    assert (found.quote, found.line, found.last_line) == (own, 401, 401 + own.count("\n"))


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("ninety days", "sixty days"),
        ("shall not pay", "shall pay"),
        ("shall not pay", "shall ... pay"),
        ("pay 1000 now", "pay 100"),
        ("pay 100,000 now", "pay 100"),
        ("pay 100.50 now", "pay 100"),
        ("pay 1,500 now", "500 now"),
        ("at -5 degrees", "5 degrees"),
        ("at .5 percent", "5 percent"),
        ("10-\n20 days", "1020 days"),
        ("10² metres", "102 metres"),
        ("it is illegal here", "legal here"),
        ("you can’t moor", "you can"),
        ("they re-sign it", "they resign it"),
        ("the rapist", "therapist"),
        ("in the US", "in the us"),
        ("un cafe\u0301 noir", "un cafe"),
        ("anything", " \u200b\n"),
        ("anything", "any\ud800thing"),
        ("", "word"),
    ],
)
def test_a_changed_word_or_number_is_not_found(text, quote):
    assert Source(text).find(quote) is None


@pytest.mark.parametrize(
    ("text", "quote"),
    [("ann,100,25", "ann,100"), ("pay 100. Then", "pay 100"), ("pay 100, then", "pay 100"), ("每年自动续约", "自动")],
)
def test_a_quote_may_end_at_a_field_a_clause_or_an_unspaced_word(text, quote):
    assert Source(text).find(quote).quote == quote


def test_words_can_be_cut_when_that_is_asked_for():
    assert Source("x" * 900).find("x" * 800, whole_words=False).end == 800


@pytest.mark.parametrize(
    ("asked", "line", "page"), [(2, 2, 1), (3, 2, 1), (6, 7, 2), (7, 7, 2), (99, 7, 2), (-1, 2, 1)]
)
def test_the_nearest_place_is_given_with_its_page(asked, line, page):
    found = Source("[Page 1]\nit's due\n\n\n[Page 2]\n\nit’s due\n", [1, 5]).find("it's due", asked)
    assert (found.line, found.page) == (line, page)


LEASE = "The tenant shall, unless the harbour is closed,\npay the mooring fee by March.\n" + "\n" * 20 + "Signed: Ann\n"


@pytest.mark.parametrize(
    ("quote", "found", "missing"),
    [
        ("The tenant shall ... pay the mooring fee", ["The tenant shall", "pay the mooring fee"], []),
        ("The tenant shall […] by March", ["The tenant shall", "by March"], []),
        ("The tenant shall... pay the docking fee", ["The tenant shall"], ["pay the docking fee"]),
        ("The tenant shall ... Ann", ["The tenant shall"], ["Ann"]),
        ("the ... landlord must repair", [], ["the", "landlord must repair"]),
        ("“Pay the mooring fee.”", ["pay the mooring fee"], []),
        ("...by March...", ["by March"], []),
        ("...", [], []),
    ],
)
def test_a_shortened_quote_keeps_the_parts_that_match(quote, found, missing):
    parts = Source(LEASE).find_parts(quote)
    assert ([each.quote for each in parts.found], parts.missing) == (found, missing)


WORDS = ["boat", "ﬁn", "it’s", "e\u0301te\u0301", "長", "12", "\u200bx", "“a”", "w" * 700]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", "\n", "\u00a0", " \n\n"])), min_size=1), st.data()
)
def test_any_run_of_words_is_found_on_its_line(pairs, data):
    first = data.draw(st.integers(0, len(pairs) - 1))
    words = [word for word, _ in pairs[first : first + 4]]
    line = 1 + "".join(gap for _, gap in pairs[:first]).count("\n")
    text = "".join(word + gap for word, gap in pairs)
    found = Source(text).find(unicodedata.normalize("NFKC", "  ".join(words)).replace("’", "'"), line)
    assert found.line == line
    assert found.quote.replace("\u200b", "").split() == [word.replace("\u200b", "") for word in words]
