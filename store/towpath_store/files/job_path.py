"""Every spelling of a path in a job."""


class JobPath:
    """Converts between the three spellings, which are all plain strings.

    A *path* is what the files API and the store use: `inputs/a.md`, `tasks/<id>/notes.md` or `outputs/report.md`.
    A *name* is relative to one of those folders: submissions, shares and citations say `a.md`.
    A *model path* is what the file tools use: `/inputs/a.md`.
    """

    INPUTS = "inputs"
    TASKS = "tasks"
    OUTPUTS = "outputs"
    FOLDERS = (INPUTS, TASKS, OUTPUTS)
    WEB = "web"
    """Only a job that fetches pages has this folder. A page's name is its whole path."""
    TASK_RESULT = "task-result.md"
    """The name of the file that has a task's whole result."""
    EARLIER_RESULT = "result.md"
    """The name of the input that gives a follow-up the earlier job's result."""

    @staticmethod
    def input(name: str) -> str:
        return f"{JobPath.INPUTS}/{name}"

    @staticmethod
    def task_folder(task_id: str) -> str:
        return f"{JobPath.TASKS}/{task_id}"

    @staticmethod
    def task_file(task_id: str, name: str) -> str:
        return f"{JobPath.task_folder(task_id)}/{name}"

    @staticmethod
    def is_in_folder(path: str) -> bool:
        return path.startswith(tuple(f"{folder}/" for folder in JobPath.FOLDERS))

    @staticmethod
    def is_input(path: str) -> bool:
        return path.startswith(f"{JobPath.INPUTS}/")

    @staticmethod
    def is_web(path: str) -> bool:
        return path.startswith(f"{JobPath.WEB}/")

    @staticmethod
    def is_task_file(path: str) -> bool:
        return path.startswith(f"{JobPath.TASKS}/") and path.count("/") > 1

    @staticmethod
    def task_of(task_file: str) -> str:
        """The id of the task whose folder holds the file."""
        return task_file.split("/")[1]

    @staticmethod
    def is_output(path: str) -> bool:
        return path.startswith(f"{JobPath.OUTPUTS}/")

    @staticmethod
    def input_name(path: str) -> str:
        """The name of an input, from its path or its model path. Anything else only loses a leading slash."""
        return JobPath.from_model(path).removeprefix(f"{JobPath.INPUTS}/")

    @staticmethod
    def output_name(path: str) -> str:
        return path.removeprefix(f"{JobPath.OUTPUTS}/")

    @staticmethod
    def for_model(path: str) -> str:
        return f"/{path}"

    @staticmethod
    def model_input(name: str) -> str:
        return JobPath.for_model(JobPath.input(name))

    @staticmethod
    def from_model(model_path: str) -> str:
        return model_path.lstrip("/")


def is_earlier_delivery(name: str, folder: str) -> bool:
    """Whether an input of a follow-up is what the earlier job delivered. `folder` is where that is put."""
    return name == f"{folder}/{JobPath.EARLIER_RESULT}" or name.startswith(f"{folder}/{JobPath.OUTPUTS}/")


def delivered_names(paths: list[str]) -> dict[str, str]:
    """Names for delivered files in one folder. A file that is no output keeps its whole path if its name is taken."""
    names = {path: path.split("/", 2 if JobPath.is_task_file(path) else 1)[-1] for path in paths}
    owners: dict[str, set[str]] = {}
    for path, name in names.items():
        owners.setdefault(name.partition("/")[0].casefold(), set()).add(path.removesuffix(name))
    shared = {first for first, folders in owners.items() if len(folders) > 1}
    return {
        path: path if not JobPath.is_output(path) and name.partition("/")[0].casefold() in shared else name
        for path, name in names.items()
    }
