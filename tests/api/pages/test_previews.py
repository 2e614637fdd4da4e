from towpath_api.pages.previews import MOST_ROWS, patch_excerpt, table_excerpt


def test_a_long_table_says_that_it_is_cut():
    assert table_excerpt("a.tsv", 'a\t"b\nc"\n\n1\t2\n') == ([["a", "b\nc"], ["1", "2"]], True)
    long = table_excerpt("a.csv", "n\n" + "1\n" * (MOST_ROWS + 1))
    assert (len(long.rows), long.is_whole) == (MOST_ROWS + 1, False)
    assert table_excerpt("a.csv", "n\n" + "x" * 200_000) == ([["n"]], False)


def test_only_the_lines_of_a_hunk_count_as_added_or_removed():
    patch = "diff --git a/i b/i\nGIT binary patch\nliteral 1\n"
    patch += "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n--- x\n+y\n"
    kinds = ["file", "header", "file", "header", "header", "header", "removed", "added"]
    assert [kind for kind, _ in patch_excerpt(patch).rows] == kinds
