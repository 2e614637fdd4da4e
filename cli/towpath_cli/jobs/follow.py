"""Follows a job until it ends, and reports its outcome."""

import time
from functools import partial
from pathlib import Path

import typer

from towpath import Client, Conflict, FileInfo, InputRequest, Invalid, Job, JobHandle, NotFound
from towpath.paths import clean_path
from towpath_cli.display.formatting import asked, short
from towpath_cli.display.progress import Screen
from towpath_cli.display.terminal import interactive, one_line, say, warn
from towpath_cli.errors import INTERRUPTED, PARTIAL, Failure, UsageError
from towpath_cli.jobs.answer import ask
from towpath_cli.jobs.wait_for_notifications import wait_until_notified
from towpath_cli.local_server.connection import Connection
from towpath_store.files.job_path import JobPath, delivered_names

REDRAW_SECONDS = 0.05


def follow(connection: Connection, job: JobHandle, screen: Screen) -> JobHandle:
    """Show each change, and ask the user to answer each input request. Ctrl-C leaves the job as it is."""
    presented: set[str] = set()
    warned: set[str] = set()
    try:
        while True:
            for warning in (each for each in job.warnings if each not in warned):
                warned.add(warning)
                warn(warning)
            screen.show(job)
            if job.finished:
                screen.release()
                wait_until_notified(connection, job)
                return job
            if request := next((each for each in job.requests if each.id not in presented), None):
                presented.add(request.id)
                screen.release()
                _present_request(connection, job, request)
                job = connection.call_with_reconnect(partial(_current, job), _lost)
            else:
                time.sleep(REDRAW_SECONDS + len(job.tasks) / 2000)
                job = connection.call_with_reconnect(partial(_changed, job), _lost)
    except KeyboardInterrupt:
        screen.release()
        state = "is stored" if connection.temporary else "goes on"
        say(f"\nThe job {state}. Get back to it with `{connection.command('watch', job)}`.", "")
        say(f"To end it: `{connection.command('cancel', job)}`.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        screen.release()


def require_success(connection: Connection, job: Job) -> None:
    """Fail, with the cause and the next step, unless the job has a result."""
    if job.status == "succeeded":
        return
    if not job.finished:
        state = job.status.replace("needs_input", "waiting for an answer")
        raise Failure(f"The job has no result yet: it is {state}. Follow it with `{connection.command('watch', job)}`.")
    cause = f"failed ({job.error.code}): {job.error.message}" if job.status == "failed" and job.error else None
    retry = connection.command("retry", job, *_higher_limit(job))
    raise Failure(f"The job {cause or 'was cancelled.'}\nTo go on from there: `{retry}`.")


def report_gaps(connection: Connection, job: Job, *, strict: bool) -> None:
    """Say what a partial result lacks. If `strict`, the command then ends with `PARTIAL`."""
    if job.outcome != "partial":
        return
    warn(" ".join(["The result is partial.", *job.gaps]))
    say(f"To run again only what failed: `{connection.command('retry', job)}`.")
    if strict:
        raise typer.Exit(PARTIAL)


def how_to_answer(connection: Connection, job: Job, request: InputRequest) -> str:
    """The command that answers a request."""
    words = ["approve" if request.kind == "approval" else "ANSWER"]
    words += ["--request", short(request.id)] if len(job.requests) > 1 else []
    other = " (or reject)" if request.kind == "approval" else ""
    return f"Answer with `{connection.command('answer', job, *words)}`{other}."


def delivered_files(job: Job, files: list[FileInfo]) -> list[FileInfo]:
    """Those of a job's files that are outputs, or that its result names."""
    named = set(job.result.files if job.result else [])
    return [each for each in files if JobPath.is_output(each.path) or each.path in named]


def save_files(job: JobHandle, folder: Path, *, everything: bool = False) -> None:
    """Write what the job delivers into a folder or, with `everything`, all of its files under their full paths."""
    paths = [each.path for each in (job.files() if everything else delivered_files(job, job.files()))]
    for path, name in ({path: path for path in paths} if everything else delivered_names(paths)).items():
        say(f"Saved {job.download(path, folder / clean_path(name))}")
    if not paths:
        say("The job has no files to save.")


def mention_sources_and_files(connection: Connection, job: Job, *, saved: bool = False) -> None:
    """Give the citations that a result's text leaves out, and say how to get its files."""
    assert job.result is not None
    for each in job.result.citations:
        if (place := f"{each.path}:{each.line}") not in job.result.text or each.url:
            page, url = f" (page {each.page})" if each.page else "", f" ({each.url})" if each.url else ""
            say(f"Source: {place}{page}{url}: {one_line(each.quote, 100)}")
    if not saved and (count := len(job.result.files)):
        command = connection.command("result", job, "--output", "FOLDER")
        say(f"The result has {count} file{'s' * (count > 1)}. Save with `{command}`.")


def _higher_limit(job: Job) -> list[str]:
    """The option that doubles the limit which a job has reached."""
    if job.error and (name := job.error.limit):
        used = {"max_tokens": job.usage.tokens, "max_cost_usd": job.usage.cost_usd or 0}
        if limit := dict(job.limits).get(name):
            return [f"--{name.replace('_', '-')}", f"{2 * max(limit, used.get(name, 0)):.12g}"]
    return []


def _current(job: Job, client: Client) -> JobHandle:
    return client.get(job.id)


def _changed(job: Job, client: Client) -> JobHandle:
    changed = client.next_after(job)
    assert changed is not None
    return changed


def _lost(url: str) -> None:
    say(f"The server at {url} does not answer. The job is stored; waiting for the server.", "yellow")


def _present_request(connection: Connection, job: Job, request: InputRequest) -> None:
    def still_open() -> bool:
        now = connection.call_with_reconnect(lambda client: client.get(job.id, tasks="none"), _lost)
        return any(each.id == request.id for each in now.requests)

    if not interactive():
        say(f"The job needs you: {asked(request)}", "")
    while interactive():
        try:
            if (value := ask(request, still_open)) is None:
                if still_open():
                    break
                say("That request is no longer open.")
                return
            connection.call_with_reconnect(lambda client: client.answer(job.id, request.id, value), _lost)
        except (UsageError, Invalid) as error:
            say(str(error), "red")
            continue
        except (Conflict, NotFound) as error:
            say(str(error))
        return
    say(f"{how_to_answer(connection, job, request)} Or use the page: {job.url}", "")
