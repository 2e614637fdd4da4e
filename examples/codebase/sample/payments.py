import time

from .settings import FIRST_PAUSE_SECONDS, MAX_ATTEMPTS


def charge(gateway, order):
    for attempt in range(MAX_ATTEMPTS):
        try:
            return gateway.charge(order.total, idempotency_key=order.id)
        except TimeoutError:
            time.sleep(FIRST_PAUSE_SECONDS * 2**attempt)
    raise RuntimeError(f"Order {order.id} could not be charged.")
