"""Lists what the installed Towpath offers to a Python program, one fact a line."""

import dataclasses
import importlib
import inspect
import pkgutil
import tomllib
import typing

from langchain_core.language_models import GenericFakeChatModel
from pydantic import BaseModel
from pydantic_settings import BaseSettings

MODULES = (
    "towpath",
    "towpath_graphs",
    "towpath_graphs.default",
    "towpath_api.app",
    "towpath_api.auth",
    "towpath_server",
    "towpath_cli",
)
OWN_OPTIONS = {
    "summary_model": None,
    "compact_at": 0.8,
    "compact_keep": 0.2,
    "context_editing": True,
    "plan": True,
    "memory": False,
    "skills": False,
    "mcp": None,
    "permissions": [],
    "backend": None,
    "read_only": False,
    "lean": "auto",
}
DEEPAGENTS_OPTIONS = {
    "system_prompt": "Be brief.",
    "interrupt_on": {"ls": True},
    "response_format": None,
    "context_schema": None,
    "checkpointer": None,
    "store": None,
    "cache": None,
    "debug": False,
    "name": "mine",
}


def names():
    """Each exported name, with its members, fields and parameters."""
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if hasattr(module, name):
                yield from _describe(f"{module.__name__}.{name}", getattr(module, name))


def _describe(path, value):
    yield f"name {path}"
    if typing.get_origin(value) is typing.Literal:
        yield from (f"value {path} {each}" for each in typing.get_args(value))
    elif inspect.isclass(value):
        yield from _class(path, value)
    elif inspect.isroutine(value):
        yield from _parameters(path, value)


def _class(path, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("towpath")]
    if issubclass(cls, Exception):
        yield from (f"base {path} {base.__name__}" for base in cls.__mro__[1:-3])
    if issubclass(cls, BaseModel):
        yield from (f"field {path}.{name}" for name in cls.model_fields)
        yield from (f"required {path} {name}" for name, field in cls.model_fields.items() if field.is_required())
    elif dataclasses.is_dataclass(cls):
        yield from (f"field {path}.{field.name}" for field in dataclasses.fields(cls) if field.name[0] != "_")
    elif any("__init__" in vars(base) for base in own):
        yield from _parameters(path, cls)
    for name in {name for base in own for name in vars(base)}:
        if not name.startswith(("_", "model_")) or name in ("__enter__", "__aenter__", "__add__"):
            member = inspect.getattr_static(cls, name)
            if hasattr(member, "__get__") and not inspect.isdatadescriptor(member) and not hasattr(member, "attrname"):
                yield from _describe(f"{path}.{name}", member.__get__(cls.__new__(cls), cls))
            else:
                yield f"field {path}.{name}"


def _parameters(path, function):
    for place, parameter in enumerate(inspect.signature(function, eval_str=False).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            if typing.get_origin(parameter.annotation) is typing.Unpack:
                [keywords] = typing.get_args(parameter.annotation)
                yield from (f"keyword {path} {name}" for name in keywords.__annotations__)
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"position {path} {place} {parameter.name}"
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                yield f"keyword {path} {parameter.name}"
            if parameter.default is parameter.empty:
                yield f"required {path} {parameter.name}"


def attributes():
    """What only an instance has."""
    import towpath

    with towpath.Client("http://127.0.0.1:1") as client:
        for instance in (client, towpath.ApiError(409, "No."), towpath.WaitTimeout(None)):
            path = f"towpath.{type(instance).__name__}"
            yield from (
                f"attribute {path}.{name}" for name in dir(instance) if name[0] != "_" and _is_data(instance, name)
            )


def _is_data(instance, name):
    return not hasattr(OSError, name) and not callable(getattr(instance, name))


def options(wanted=OWN_OPTIONS | DEEPAGENTS_OPTIONS):
    """The keywords behind `**options`. No signature need show them, so they are tried: together, or else each."""
    import towpath_graphs

    def takes(factory, given):
        try:
            getattr(towpath_graphs, factory)(GenericFakeChatModel(messages=iter(())), **given)
        except TypeError:
            return False
        return True

    for factory in ("create_supervisor", "create_worker"):
        takes_all = takes(factory, wanted)
        for name, value in wanted.items():
            if takes_all or takes(factory, {name: value}):
                yield f"option towpath_graphs.{factory} {name}"


def settings():
    """The variables that some settings class reads, whichever module holds it."""
    for package in ("towpath", "towpath_api", "towpath_graphs", "towpath_server", "towpath_cli"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    classes = BaseSettings.__subclasses__()
    for cls in classes:
        classes += cls.__subclasses__()
        if cls.__module__.startswith("towpath"):
            for name, field in cls.model_fields.items():
                alias = field.validation_alias
                for variable in getattr(alias, "choices", [alias or cls.model_config["env_prefix"] + name]):
                    yield f"setting {variable.upper()}"


def packaging(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"])
    yield from (f"script {name} {target}" for name, target in project["scripts"].items())
