"""One sentence on what a job is doing or waiting for."""

from towpath_api.life.book import Book


def sentence(book: Book) -> str:
    """For the top of the page, and for lists."""
    head, supervisor = book.head, book.head.supervisor
    if not head.open:
        return _ending(book)
    if head.status == "needs_input":
        waiting = sum(len(entry.questions) - len(entry.answers) for entry in book.entries)
        return f"Waiting for your answer to {_count(waiting, 'request')}."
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
    done = f"{head.progress.done} of {head.progress.total} done"
    if held_up:
        return f"{_count(len(held_up), 'task')} held up, {running} running, {done}: {held_up[0].trouble}"
    return f"{_count(running, 'task')} running, {done}."


def _ending(book: Book) -> str:
    head = book.head
    if head.status == "succeeded":
        return f"Delivered after {_count(len(book.tasks), 'task')}." if book.tasks else "Delivered."
    if head.error:
        return f"Failed: {head.error.message.splitlines()[0][:300]}"
    return head.supervisor.error.message if head.supervisor.error else "Cancelled."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
