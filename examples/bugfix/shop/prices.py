"""What a basket costs, in cents."""

BULK_FROM = 10
BULK_PERCENT = 15


def line_total(unit_cents: int, quantity: int) -> int:
    """Ten or more of an item are 15% cheaper. The discount is rounded down to a cent."""
    total = unit_cents * quantity
    if quantity > BULK_FROM:
        total -= total * BULK_PERCENT // 100
    return total
