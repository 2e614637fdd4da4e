"""A project's own app, which hands its trusted loopback client to the tests."""

import contextlib
import json
import os

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from langgraph_sdk import get_client

client = get_client()


@contextlib.asynccontextmanager
async def lifespan(app):
    await client.store.put_item(["site"], "started", {"yes": True})
    yield {"greeting": "hello"}
    await client.store.put_item(["site"], "stopped", {"yes": True})


class Stamping:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        async def stamped(message):
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-site", b"yes")]
            await send(message)

        await self.app(scope, receive, stamped)


app = FastAPI(lifespan=lifespan)
app.add_middleware(Stamping)
app.add_exception_handler(ZeroDivisionError, lambda request, error: PlainTextResponse("handled", 418))
app.mount("/site/mounted", PlainTextResponse("mounted"))


@app.get("/")
async def home(request: Request):
    return {
        "greeting": request.state.greeting,
        "user": request.user.identity,
        "auth": json.loads(os.environ["LANGGRAPH_AUTH"]),
    }


@app.get("/site/divide")
async def divide():
    return 1 / 0


@app.get("/agents/site")
async def like_a_protocol_route():
    return "ours"


@app.post("/site/size")
async def size(request: Request):
    return len(await request.body())


@app.post("/site/trusted")
async def trusted(call: dict):
    response = await client.http.client.request(call.pop("method"), call.pop("path"), **call)
    return Response(response.content, response.status_code)


@app.post("/site/relay")
async def relay(given: dict):
    parts = client.runs.stream(None, "plain", input=given, stream_mode="updates")
    return StreamingResponse(f"{json.dumps(part.data)}\n" async for part in parts)
