"""Copies the template project into a folder."""

from pathlib import Path

from towpath_cli.errors import UsageError

TEMPLATE = Path(__file__).with_name("template")
ESSENTIAL = ("langgraph.json", "agents.py")


def scaffold(folder: Path) -> dict[Path, bool]:
    """Each file of the project, with whether it was written. Nothing that exists is changed."""
    if taken := next((folder / name for name in ESSENTIAL if (folder / name).exists()), None):
        raise UsageError(f"{taken} already exists. Name a new folder, as in `towpath init my-project`.")
    written = {}
    for source in sorted(path for path in TEMPLATE.rglob("*") if path.is_file()):
        # Files are stored under names that git, packagers and importers leave alone.
        name = source.name.removesuffix(".txt").replace("dot-", ".")
        target = folder / source.relative_to(TEMPLATE).with_name(name)
        written[target] = not target.exists()
        if written[target]:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch(0o600 if name == ".env" else 0o666)
            target.write_bytes(source.read_bytes())
    return written
