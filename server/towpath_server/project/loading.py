"""Importing what a project names, and preparing the process for it."""

import hashlib
import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from towpath_server.errors import StartupError
from towpath_server.project.config import Project


def prepare_process(project: Project) -> None:
    """Set the variables and the import paths that the project's code expects. The environment wins over `env`."""
    for name, value in project.environment().items():
        os.environ.setdefault(name, value)
    if project.auth:
        block = project.auth.model_dump() | {"path": project.anchored(project.auth.path)}
        os.environ["LANGGRAPH_AUTH"] = json.dumps(block)
    else:
        os.environ.pop("LANGGRAPH_AUTH", None)
    for dependency in project.dependencies:
        folder = (project.path.parent / dependency).resolve()
        for root in (folder, folder / "src"):
            if root.is_dir() and str(root) not in sys.path:
                sys.path.insert(0, str(root))


def load_object(project: Project, reference: str, role: str) -> Any:
    """Import `./file.py:name` or `module:name`. `role` says what it is for, in an error."""
    location, _, name = project.anchored(reference).rpartition(":")
    if not location or not name:
        raise StartupError(f"Cannot load {role}: write '{reference}' as './file.py:name' or 'module:name'.")
    try:
        module = _import_file(Path(location)) if location.endswith(".py") else importlib.import_module(location)
        return getattr(module, name)
    except Exception as error:
        raise StartupError(f"Cannot load {role} from {reference}: {type(error).__name__}: {error}") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if name := _importable_name(path):
        return importlib.import_module(name)
    # Checkpoints name classes by module, so the name has to be the same at every start.
    name = path.stem
    if name in sys.modules or importlib.util.find_spec(name.partition(".")[0]):
        name = f"{path.stem}_{hashlib.sha256(str(path).encode()).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None  # noqa: PT018
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _importable_name(path: Path) -> str | None:
    """The name under which the project's own imports reach this file, so that it is loaded once."""
    roots = {Path(entry).resolve() for entry in sys.path}
    stem = path.parent if path.name == "__init__.py" else path.with_suffix("")
    for root in sorted(roots & set(stem.parents), key=lambda root: ((root / "__init__.py").exists(), -len(root.parts))):
        parts = stem.relative_to(root).parts
        if not all(part.isidentifier() for part in parts):
            continue
        try:
            spec = importlib.util.find_spec(".".join(parts))
        except ModuleNotFoundError:
            continue
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return ".".join(parts)
    return None
