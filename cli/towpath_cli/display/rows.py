"""A map's progress bar, rows and estimate."""

from datetime import datetime

from rich.table import Table
from rich.text import Text

from towpath import Estimate, Job, Row, RowCounts, RowList, Usage
from towpath_cli.display.formatting import duration, spend
from towpath_cli.display.terminal import PIPE_WIDTH, console, one_line
from towpath_store.tables.display import pace_of, shown_cell

BAR_CELLS = 24
MOST_COLUMNS = 3
"""Of the input's own."""
COLUMN_CELLS = 12
"""Fields are left out rather than made narrower than this."""


def progress_line(job: Job, counts: RowCounts, now: datetime) -> Text:
    """The bar and, while a map runs, its rate, the time left and the projected cost."""
    done, ended = (BAR_CELLS * rows // counts.total for rows in (counts.done, counts.done + counts.failed))
    if counts.failed and done == ended:
        done, ended = (done - 1, ended) if done else (0, 1)
    facts = [f"{100 * (counts.done + counts.failed) // counts.total}%", *pace_facts(job, now)]
    facts += [f"{counts.reused:,} reused"] if counts.reused else []
    bar = (("━" * done, "green"), ("╳" * (ended - done), "red"), ("┄" * (BAR_CELLS - ended), "dim"))  # noqa: RUF001
    return Text.assemble(*bar, " ", " · ".join(facts))


def pace_facts(job: Job, now: datetime) -> list[str]:
    """None but for a running map. The time and the cost of any other job are not those of its rows alone."""
    if not (job.is_map and job.rows) or job.finished or not (pace := pace_of(job.rows, job.usage, job.timeline, now)):
        return []
    used = spend(Usage(input_tokens=pace.tokens, cost_usd=pace.cost_usd))
    return [" rows/".join(pace.rate), f"{duration(pace.seconds_left)} left", *([f"about {used} in all"] * bool(used))]


def row_table(page: RowList, width: int) -> Table:
    """One line a row. The widest columns are cut until the table fits."""
    columns = page.columns[:MOST_COLUMNS]
    fields = page.fields[: max(width // COLUMN_CELLS - len(columns) - 1, 1)]
    notes = any(row.status != "succeeded" for row in page.items)
    table = Table(box=None, pad_edge=False)
    table.add_column("#", justify="right", no_wrap=True, style="dim")
    for name in columns:
        table.add_column(_cell(name), max_width=width // 3)
    for name in fields:
        table.add_column(_cell(name, "cyan"))
    if more := len(page.fields) - len(fields):
        table.add_column(f"+{more}", no_wrap=True)
    if notes:
        table.add_column(_cell("error"))
    for row in page.items:
        cells = [_cell(shown_cell(row.cells[name])) for name in columns] + [_value(row, name) for name in fields]
        note = _cell(row.error, "red") if row.error else _cell("pending" * (row.status == "pending"), "dim")
        number = row.key if isinstance(row.key, int) else row.index + 1
        table.add_row(str(number), *cells, *[Text("…")] * bool(more), *[note] * notes)
    return table


def print_rows(page: RowList) -> None:
    out = console(stderr=False)
    width = out.width if out.is_terminal else PIPE_WIDTH
    for segments in out.render_lines(row_table(page, width), out.options.update(width=width), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        out.print(line)


def estimate_text(estimate: Estimate) -> str:
    used = spend(Usage(input_tokens=estimate.tokens, cost_usd=estimate.cost_usd))
    unpriced = " The model has no known price; TOWPATH_MODEL_PRICES can give one." * (estimate.cost_usd is None)
    needs = " and ".join(filter(None, [used, duration(max(estimate.seconds, 1))]))
    return f"All {estimate.items:,} would take about {needs}.{unpriced}"


def _value(row: Row, name: str) -> Text:
    if row.data is not None and row.data.get(name, "") is None:
        return _cell("null", "dim")
    return _cell(shown_cell((row.data or {}).get(name)))


def _cell(text: str, style: str = "") -> Text:
    return Text(one_line(text), style, no_wrap=True, overflow="ellipsis")
