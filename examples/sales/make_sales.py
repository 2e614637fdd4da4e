"""Writes sales.csv with as many made-up rows as the argument says. Two million are about 50 MB."""

import csv
import random
import sys
from pathlib import Path

REGIONS = ("north", "south", "east", "west")

numbers = random.Random(0)
with Path("sales.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["order", "month", "region", "cents"])
    for order in range(int(sys.argv[1])):
        month = f"{numbers.randint(1, 12):02}"
        table.writerow([f"A-{order:07}", month, numbers.choice(REGIONS), numbers.randint(100, 99_999)])
