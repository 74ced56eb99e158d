"""A task of an array that has no record of its own, because the tasks that wait share one."""

import re

_TASK = re.compile(r"([0-9]{1,19})(?:_([0-9]{1,19})|\[([0-9]{1,19})\].*)")
_RANGE = re.compile(r"([0-9]+)(?:-([0-9]+))?(?::([1-9][0-9]*))?")


def array_start(task_id: str) -> str | None:
    """How the id of the record starts that such a task would wait in. `None` if this is no task's id."""
    if not (task := _TASK.fullmatch(task_id)):
        return None
    return f"{task[1]}[]" if task[3] else f"{task[1]}_["


def waits_among(task_id: str, record_id: str) -> bool:
    """Whether `8_7` is one of `8_[5-10%2]`. A record such as `8[].head` does not say which tasks it has."""
    if not (task := _TASK.fullmatch(task_id)):
        return False
    if task[3]:
        return record_id.startswith(f"{task[1]}[]")
    array, _, tasks = record_id.partition("_[")
    ranges = _RANGE.findall(tasks.partition("%")[0]) if array == task[1] else []
    return any(
        int(task[2]) in range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in ranges
    )
