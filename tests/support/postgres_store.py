"""LangGraph's own Postgres store, for `langgraph dev`. Together they are our closest stand-in for `langgraph up`."""

import os
from contextlib import asynccontextmanager

from langgraph.store.postgres.aio import AsyncPostgresStore


@asynccontextmanager
async def store():
    async with AsyncPostgresStore.from_conn_string(os.environ["STORE_URL"]) as opened:
        await opened.setup()
        yield opened
