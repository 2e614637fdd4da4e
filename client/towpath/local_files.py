"""Turns the files and folders that a user names into a job's inputs."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import re2
from pathspec import GitIgnoreSpec

from towpath.paths import clean_path

NAMED = 3
HIDDEN, IGNORED = "hidden", "ignored by .gitignore"
OUTSIDE, FOLDER_LINK, SPECIAL = "symlinks that leave the folder", "symlinks to folders", "not regular files"
CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z"}
CLASSES |= {"xdigit": "0-9a-fA-F", "blank": " \t", "space": " \t\r"}
"""The named classes of git's patterns, as in `[[:digit:]]`. pathspec has none."""

Rules = tuple[tuple[Path, GitIgnoreSpec], ...]
"""Ignore rules with the folder that they are relative to, the weakest first."""


@dataclass(frozen=True)
class CollectedInputs:
    """`files` maps paths in the job to local files. Each of the `notes` is a line on what was left out."""

    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def collect_inputs(paths: Iterable[str | os.PathLike[str]], base: Path = Path()) -> CollectedInputs:
    """Find the files that the paths stand for, or raise `ValueError` with the reason. No contents are read.

    A relative path starts at `base`, which is no part of the file's name in the job.
    """
    files: dict[str, Path] = {}
    left_out: dict[str, list[str]] = {}
    for given in paths:
        try:
            for name, local in _expand(os.fspath(given), base, left_out):
                local.open("rb").close()
                _add(files, clean_path(name), local)
        except OSError as error:
            raise ValueError(f"cannot read the input {str(error.filename or given)!r}: {error.strerror}") from None
    return CollectedInputs(dict(sorted(files.items())), left_out_notes(left_out, files))


def walk_folder(root: Path) -> Iterator[tuple[Path, str | None]]:
    """Each file of a resolved folder, and each thing that is left out with the reason. No rule above it holds."""
    return _walk(root, root, ())


def _expand(given: str, base: Path, left_out: dict[str, list[str]]) -> list[tuple[str, Path]]:
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises for a file named "~draft")
    spelled, path = Path(os.path.normpath(path)), base / path
    if not given or not path.exists():
        raise ValueError(f"the input {given!r} does not exist{f' in {base}' if base.parts else ''}")
    if spelled.anchor or spelled.parts[:1] == ("..",):
        spelled = Path(Path(os.path.normpath(path.absolute())).name)
    if path.is_file():
        return [(spelled.as_posix(), path)]
    if not path.is_dir():
        raise ValueError(f"the input {given!r} is neither a regular file nor a folder")
    root = path.resolve()
    found: list[tuple[str, Path]] = []
    skipped: dict[str, list[str]] = {}
    for local, reason in _walk(root, root, _inherited_rules(root)):
        name = (spelled / local.relative_to(root)).as_posix()
        if reason:
            skipped.setdefault(reason, []).append(name)
            left_out.setdefault(reason, []).append(name)
        else:
            found.append((name, local))
    if not found:
        raise ValueError(" ".join([f"the folder {given!r} has no files to take.", *left_out_notes(skipped, {})]))
    return found


def _add(files: dict[str, Path], name: str, local: Path) -> None:
    first = files.setdefault(name, local)
    if first is not local and not first.samefile(local):
        raise ValueError(
            f"{str(first)!r} and {str(local)!r} would both be {name!r} in the job; name a folder above them instead"
        )


def _walk(folder: Path, root: Path, rules: Rules) -> Iterator[tuple[Path, str | None]]:
    """Each file, and each thing that is left out with the reason."""
    rules += _read_rules(folder, ".gitignore")
    for path in sorted(folder.iterdir()):
        if reason := _reason(path, root, rules):
            yield path, reason
        elif path.is_dir():
            yield from _walk(path, root, rules)
        else:
            yield path, None


def _reason(path: Path, root: Path, rules: Rules) -> str | None:
    if path.name.startswith("."):
        return HIDDEN
    if _ignored(path, rules):
        return IGNORED
    if path.is_symlink() and path.exists():
        target = path.resolve()
        if not target.is_relative_to(root):
            return OUTSIDE
        if target.is_dir():
            return FOLDER_LINK
        if any(part.startswith(".") for part in target.relative_to(root).parts):
            return HIDDEN
    return None if path.is_file() or path.is_dir() else SPECIAL


def _ignored(path: Path, rules: Rules) -> bool:
    slash = "/" if rules and path.is_dir() and not path.is_symlink() else ""
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(path.relative_to(base).as_posix() + slash).include) is not None:
            return verdict
    return False


def _inherited_rules(folder: Path) -> Rules:
    """The rules from the repository's root down to a folder. None hold in a folder that is named though ignored."""
    line = [folder, *folder.parents]
    top = next((index for index, above in enumerate(line) if (above / ".git").exists()), None)
    if top is None:
        return ()
    rules = _read_rules(line[top], ".git/info/exclude")
    for index in range(top, 0, -1):
        rules += _read_rules(line[index], ".gitignore")
        if _ignored(line[index - 1], rules):
            rules = ()
    return rules


def _read_rules(folder: Path, name: str) -> Rules:
    if not (folder / name).is_file():
        return ()
    return ((folder, ignore_rules((folder / name).read_bytes())),)


def ignore_rules(content: bytes) -> GitIgnoreSpec:
    """The rules of a `.gitignore` file, or `ValueError`. RE2 matches them, so that no pattern can backtrack."""
    text = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    text = re.sub(r"\[:(\w+):\]", lambda found: CLASSES.get(found[1], found[0]), text)
    try:
        return GitIgnoreSpec.from_lines(filter(_is_pattern, text.split("\n")), backend="re2")
    except re2.error:
        raise ValueError("a .gitignore has more rules than can be applied") from None


def _is_pattern(line: str) -> bool:
    """git passes over a malformed line, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line], backend="re2")
    except (ValueError, re.error, re2.error):
        return False
    return True


def left_out_notes(left_out: dict[str, list[str]], taken: dict[str, Path]) -> list[str]:
    """One line for each reason, naming the files that were left out for it and not `taken` in another way."""
    notes = []
    for reason, skipped in left_out.items():
        if names := [name for name in dict.fromkeys(skipped) if name not in taken]:
            shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:NAMED])
            more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
            notes.append(f"Left out ({reason}): {shown}{more}.")
    return notes
