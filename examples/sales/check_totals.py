"""The job's check: the delivered totals are those of the rows, and the chart is a PNG."""

import csv
import sys
from collections import Counter
from pathlib import Path


def totals(path: str) -> Counter:
    found = Counter()
    with Path(path).open(newline="") as file:
        for row in csv.DictReader(file):
            found[row["region"]] += int(row["cents"])
    return found


wanted, delivered = totals("/inputs/sales.csv"), totals("/outputs/totals.csv")
if wrong := sorted(region for region in {*wanted, *delivered} if wanted[region] != delivered[region]):
    sys.exit(f"The totals are wrong for {', '.join(wrong)}.")
if not Path("/outputs/chart.png").read_bytes().startswith(b"\x89PNG"):
    sys.exit("chart.png is not a PNG.")
