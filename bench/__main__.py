"""Measures Towpath against its peers and prints a table. Run: python -m bench [ROW]..."""

import argparse
import asyncio
from pathlib import Path

from bench.figures import HEADING
from bench.options import Options
from bench.rows import ROWS


async def measure(names, options):
    print(HEADING, flush=True)
    for name in names:
        async for figure in ROWS[name](options):
            print(figure, flush=True)


def main():
    rows = "\n".join(f"  {name:9}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        "python -m bench", epilog=f"rows:\n{rows}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them by default")
    parser.add_argument(
        "--scale", type=float, default=Options.scale, help="multiplies every count; 0.1 is a quick look"
    )
    parser.add_argument("--aegra", type=Path, default=Options.aegra, help="Aegra's environment; uv makes it if absent")
    parser.add_argument("--docetl", type=Path, default=Options.docetl, help="the same for DocETL")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in ROWS]:
        parser.error(f"no such row: {', '.join(unknown)}. The rows are: {', '.join(ROWS)}")
    asyncio.run(measure(given.rows or ROWS, Options(given.scale, given.aegra, given.docetl)))


if __name__ == "__main__":
    main()
