import pytest

from towpath_store.citations.places import InputNames

NAMES = InputNames(frozenset({"lease.txt", "old lease.txt", "a/deed (2).pdf", "a/x.md", "b/x.md", "合同.txt"}))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("the old lease.txt:2 and lease.txt:3-4.", [("old lease.txt", 2, 2), ("lease.txt", 3, 4)]),
        ("a bold lease.txt:2", [("lease.txt", 2, 2)]),
        ("(/inputs/a/deed (2).pdf:7) or deed (2).pdf.txt", [("a/deed (2).pdf", 7, 7)]),
        ("**deed (2).pdf:7**", [("a/deed (2).pdf", 7, 7)]),
        ("x.md:1, b/x.md:2", [(None, 1, 1), ("b/x.md", 2, 2)]),
        ("release.txt:1 c/lease.txt:2", [(None, 1, 1), (None, 2, 2)]),
        ("见合同.txt:5。", [("合同.txt", 5, 5)]),
    ],
)
def test_a_place_names_the_longest_input_that_fits(text, found):
    assert [(place.name, place.line, place.last_line) for place in NAMES.places(text)] == found
