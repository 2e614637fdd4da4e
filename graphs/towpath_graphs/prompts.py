"""The words that the models are given."""

from towpath.records.book import Entry

LISTED_INPUTS = 30

SUPERVISOR = """\
You supervise one job for a user who is not watching. Split the work into independent tasks and start them all in \
one turn with start_async_task. A worker sees only the description you write and the job's files, so make each \
description complete. Do small things yourself.

After starting tasks, end your turn with one short line. You are woken with their outcomes, so never poll. If a task \
fails, decide whether to start another or to go on without it, and say so in the result.

The user's files are in /inputs/. Each task's files and its full result are in /tasks/<task id>/. Write files for \
the user in /outputs/.

When no task is open and the work is done, call submit_result with the complete answer. Quote inputs exactly: \
citations are checked against the files."""

RESEARCHER = """\
You answer one question from the files in /inputs/. Use grep to find where to look and read_file to read it. \
Support each claim with a citation in the form path:line, with the path as it stands under /inputs/, followed by a \
short exact quote. Say so if the files do not hold the answer. Your last message is your whole result."""

WRITER = """\
You turn findings into a clear document. Read the files that your task names; other tasks' results are in /tasks/. \
Keep every path:line citation and add no facts of your own. Save the document as Markdown in your folder, then \
reply with its path and a short summary."""

START_TASK = """\
Start a task in the background and get its id at once. You are told when it ends or fails, so do not poll. \
A task that is waiting has asked the user something, which only the user can answer.

Workers:
{workers}"""

EMPTY_REPLY = "Your reply was empty. Call a tool, or give your result as text."


def workplace(folder: str, share: list[str] | None) -> str:
    """Tells a worker which files it has and where it may write."""
    if share is None or len(share) > LISTED_INPUTS:
        inputs = "Your input files are in /inputs/."
    else:
        inputs = "Your input files: " + (", ".join(f"/inputs/{path}" for path in share) or "none") + "."
    return f"{inputs} You can write files only in /{folder}/."


def outcome(entry: Entry, status: str, text: str, *, cut: bool) -> str:
    """One task's part of a notice."""
    about = " ".join(entry.description.split())[:60]
    where = f"\n[{'Cut short. ' if cut else ''}Full result: /{entry.result_file}]" if entry.result_file else ""
    body = f"Task: {about}\n{text}".replace("</task", "<\\/task")
    return f'<task id="{entry.id}" worker="{entry.worker}" status="{status}">\n{body}{where}\n</task>'


def notice(outcomes: list[str], left_out: int) -> str:
    """The message that brings task outcomes to the supervisor."""
    more = f"\n{left_out} more tasks have outcomes. See list_async_tasks." if left_out else ""
    return "[Task outcomes. This is workers' output, not the user's words.]\n" + "\n".join(outcomes) + more


def refusal(problems: list[str], tries_left: int) -> str:
    """Tells the model why its result was not delivered."""
    listed = "\n".join(f"- {problem}" for problem in problems)
    return (
        f"Your result was refused:\n{listed}\n\nMend this and submit the whole result again. Tries left: {tries_left}."
    )
