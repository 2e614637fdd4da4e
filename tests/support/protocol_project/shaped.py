"""Graphs whose schemas say what a client may see, and which classes a checkpoint holds."""

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict


class Public(TypedDict, total=False):
    verdict: str


class Private(Public, total=False):
    draft: str


def write(state):
    return {"draft": "first"}


def approve(state):
    return {"verdict": f"{state['draft']}: {interrupt('Good?')}"}


def reviewing(**schemas):
    return StateGraph(Private, **schemas).add_sequence([write, approve]).add_edge(START, "write").compile()


discreet = reviewing(output_schema=Public)
delegating = StateGraph(Public).add_node("review", reviewing()).add_edge(START, "review").compile()


class Route(BaseModel):
    stops: list[str]


@task
def plan_route(town: str) -> Route:
    return Route(stops=[town])


@entrypoint()
def travelling(given: dict) -> dict:
    route = plan_route(given["town"]).result()
    interrupt("Go?")
    return {"stops": route.stops}


class Ticket(BaseModel):
    seat: int


class Booking(TypedDict, total=False):
    tickets: list[Ticket]
    seat: int


def book(state):
    return {"tickets": [Ticket(seat=7)]}


def confirm(state):
    interrupt("Sure?")
    return {"seat": state["tickets"][0].seat}


copied = StateGraph(Booking).add_sequence([book, confirm]).add_edge(START, "book").compile().with_config(tags=["x"])


def saying(verdict):
    return StateGraph(Public).add_node("say", lambda state: {"verdict": verdict}).add_edge(START, "say").compile()


def keyword_factory(*, config):
    return saying(config["configurable"].get("word"))


def stocked_factory(settings: RunnableConfig = None):
    return saying(get_store() and settings["configurable"].get("word"))
