"""A sweep that a restart cuts short must not always miss the same jobs."""

import asyncio

import pytest

from towpath_api.reconciler.triggers import Triggers
from towpath_store.namespaces import JobKey

pytestmark = pytest.mark.unit

JOBS = [JobKey("owner", f"job{number}") for number in range(8)]


async def order_of(triggers):
    return [job_key async for job_key in triggers._in_order(JOBS, hurried=False)]


def test_a_process_sweeps_every_job_in_one_order_and_any_job_can_be_first_after_a_restart():
    first = set()
    for _ in range(500):
        triggers = Triggers(None, None, None)
        order = asyncio.run(order_of(triggers))
        assert (len(order), set(order), asyncio.run(order_of(triggers))) == (len(JOBS), set(JOBS), order)
        first.add(order[0])
    assert first == set(JOBS)
