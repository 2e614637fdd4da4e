"""One sentence on what a job is doing or waiting for."""

from towpath.models.job import ProviderWait
from towpath_api.state import provider_waits
from towpath_api.state.answers import is_approval
from towpath_api.state.snapshot import Book


def sentence(book: Book) -> str:
    """For the top of the page, and for lists."""
    head, supervisor = book.head, book.head.supervisor
    if not head.open:
        return _ending(book)
    if head.status == "needs_input":
        return _wanted(book)
    if head.provider_wait:
        return _provider_wait(book, head.provider_wait)
    if supervisor.trouble:
        return f"The supervisor is {supervisor.trouble.rstrip('.')}."
    if head.status == "queued":
        return "Waiting to start."
    open_tasks = [task for task in book.tasks.values() if task.open]
    if not open_tasks:
        doing = supervisor.activity or ("putting the result together" if book.tasks else "planning the work")
        return f"The supervisor is {doing}."
    held_up = [task for task in open_tasks if task.trouble]
    running = sum(task.phase == "running" and not task.trouble for task in open_tasks)
    done = f"{head.progress.done} of {head.progress.total} done{_failures(book)}"
    if held_up:
        why = held_up[0].trouble or ""
        return f"{_count(len(held_up), 'task')} held up, {running} running, {done}. {why[:1].upper()}{why[1:]}"
    return f"{_count(running, 'task')} running, {done}."


def _provider_wait(book: Book, wait: ProviderWait) -> str:
    what, progress = provider_waits.describe(wait), book.head.progress
    cause = " ".join(wait.cause.split())[:200]
    if not (waiting := sum(bool(provider_waits.current(task)) for task in book.tasks.values())):
        return f"The supervisor is {what}. {cause}".strip()
    return (
        f"{_count(waiting, 'task')} {what}. {progress.done} of {progress.total} done{_failures(book)}. {cause}".strip()
    )


def _wanted(book: Book) -> str:
    asked = [each.value for entry in book.entries for each in entry.questions if each.interrupt_id not in entry.answers]
    actions = [action.get("name") for value in asked if is_approval(value) for action in value["action_requests"]]
    questions = sum(not is_approval(value) for value in asked)
    wants = []
    if actions:
        wants.append(f"approve {str(actions[0])[:80] if len(actions) == 1 else _count(len(actions), 'action')}")
    if questions or not actions:
        wants.append(f"answer {'a question' if questions <= 1 else _count(questions, 'question')}")
    return f"Waiting for you to {' and '.join(wants)}."


def _failures(book: Book) -> str:
    failed = sum(task.phase == "failed" for task in book.tasks.values())
    return f" ({failed:,} failed)" if failed else ""


def _ending(book: Book) -> str:
    head = book.head
    if head.status == "succeeded":
        return f"Delivered after {_count(len(book.tasks), 'task')}{_failures(book)}." if book.tasks else "Delivered."
    if head.error:
        return f"Failed: {head.error.message.splitlines()[0][:300]}"
    return head.supervisor.error.message if head.supervisor.error else "Cancelled."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
