import unittest

from prices import line_total


class LineTotal(unittest.TestCase):
    def test_nine_items_cost_the_full_price(self):
        assert line_total(100, 9) == 900

    def test_ten_items_get_the_discount(self):
        assert line_total(100, 10) == 850

    def test_more_items_get_it_too(self):
        assert line_total(100, 20) == 1700
