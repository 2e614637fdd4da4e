"""Prints usage and monthly budgets."""

import sys
from collections.abc import Sequence

from towpath import Budget, Usage, UsageRow
from towpath_cli.display.terminal import clean, emit_table
from towpath_store.tables.table_writer import usage_csv


def print_usage(rows: Sequence[UsageRow]) -> None:
    """A line for each row, and their total."""
    lines = [[str(row.day), row.owner, row.key or "-", row.model, *_figures(row.usage)] for row in rows]
    total = ["Total", "", "", "", *_figures(sum((row.usage for row in rows), Usage()))]
    emit_table(["DAY", "OWNER", "KEY", "MODEL", "INPUT", "OUTPUT", "COST"], [*lines, total])


def print_csv(rows: Sequence[UsageRow]) -> None:
    """Names are cleaned first, since what is left of one may start a formula."""
    cleaned = [row.model_copy(update={"owner": clean(row.owner), "model": clean(row.model)}) for row in rows]
    sys.stdout.buffer.write(usage_csv(cleaned))


def print_budgets(budgets: Sequence[Budget]) -> None:
    lines = [[each.owner, each.month, _dollars(each.spent_usd), *_limit_and_rest(each)] for each in budgets]
    emit_table(["OWNER", "MONTH", "SPENT", "BUDGET", "LEFT"], lines)


def _limit_and_rest(budget: Budget) -> list[str]:
    if budget.monthly_usd is None:
        return ["none", "-"]
    return [_dollars(budget.monthly_usd), _dollars(max(budget.monthly_usd - budget.spent_usd, 0))]


def _figures(used: Usage) -> list[str]:
    cost = "no price" if used.cost_usd is None else _dollars(used.cost_usd)
    return [f"{used.input_tokens:,}", f"{used.output_tokens:,}", cost]


def _dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"
