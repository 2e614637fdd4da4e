"""An app that is three replicas of the API. They share nothing but the host, and the first serves the routes."""

from contextlib import AsyncExitStack, asynccontextmanager

from towpath_api.app import create_app

app, *others = (create_app() for _ in range(3))
lifespans = [(each, each.router.lifespan_context) for each in (app, *others)]


@asynccontextmanager
async def all_lifespans(_):
    async with AsyncExitStack() as stack:
        for each, lifespan in lifespans:
            await stack.enter_async_context(lifespan(each))
        yield


app.router.lifespan_context = all_lifespans
