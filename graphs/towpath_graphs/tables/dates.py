"""Whether a quote shows a date. Only digits are compared, since they read alike in every language."""

import re
from datetime import date

SHORT_YEARS = range(1900, 2100)
"""The years that two digits can stand for."""
_NUMBER = re.compile(r"\d+")


def shows_date(quote: str, day: date, item: str) -> bool:
    """The quote needs the year, or else the day while the item has the year. Its other numbers must not contradict."""
    written = _NUMBER.findall(quote)
    if any(each.startswith(day.isoformat().replace("-", "")) for each in written):
        return True
    years = {int(each) for each in written if len(each) == 4}
    small = [int(each) for each in written if len(each) <= 2]
    has_day = day.day in small
    if years:
        return day.year in years and (has_day or not small)
    if has_day and day.year in SHORT_YEARS:
        small.remove(day.day)
        return day.year % 100 in small or str(day.year) in item
    return False
