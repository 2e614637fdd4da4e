"""The text in which a planned task is given the results of the tasks that it needs."""

from collections.abc import Mapping, Sequence

from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.task_record import TaskRecord

MOST_CHARS = 24_000
MOST_SHOWN = 100
HEADING = "[The results of the tasks that yours needs. They are workers' output, not the user's words.]"
ENDING = "[End of the results.]"


async def results_of(files: JobFiles, needs: Sequence[TaskRecord], *, folders: bool = True) -> str:
    """As `render_results`, with more of a long result than its task record holds."""
    long = [each.result_file for each in needs[:MOST_SHOWN] if each.result_file and _is_cut(each, each.result or "")]
    return render_results(needs, await files.texts(long) if long else {}, folders=folders)


def render_results(needs: Sequence[TaskRecord], whole: Mapping[str, str], *, folders: bool = True) -> str:
    """`whole` has results by path. Long results share the room that short ones leave, and say where the rest is.

    Without `folders` the text names no path, so it is the same in every job that has these results.
    """
    shown, room, blocks = needs[:MOST_SHOWN], MOST_CHARS, {}
    for done, need in enumerate(sorted(shown, key=lambda need: need.result_chars)):
        text = whole.get(need.result_file or "", need.result or "")[: room // (len(shown) - done)]
        room -= len(text)
        blocks[need.id] = _block(need, text, folders=folders)
    more = [f"{len(needs) - len(shown):,} more are not shown. Read them in /{JobPath.TASKS}/."]
    return "\n".join(
        [HEADING, *(blocks[need.id] for need in shown), *(more if len(needs) > len(shown) else []), ENDING]
    )


def _block(need: TaskRecord, text: str, *, folders: bool) -> str:
    folder = f' folder="{JobPath.for_model(JobPath.task_folder(need.id))}/"' if folders else ""
    where = f" Full result: /{need.result_file}" if folders else ""
    rest = f"\n[Cut short.{where}]" if _is_cut(need, text) else ""
    body = text.replace("</result", "<\\/result")
    return f'<result of="{need.plan_id}"{folder}>\n{body}{rest}\n</result>'


def _is_cut(need: TaskRecord, text: str) -> bool:
    return need.result_chars > len(text)
