"""Slurm's notation for dependencies, such as `afterok:12_*(unfulfilled),after:3+10`. `,` is "and", and `?` is "or"."""

import re
from functools import lru_cache

from clustertop.model.dependency import DependsOn, JobDependency

_KINDS: dict[str, DependsOn] = {
    "after": "start",
    "afterany": "end",
    "afterok": "success",
    "afternotok": "failure",
    "aftercorr": "matching_task",
    "singleton": "namesakes",
}
_JOB = re.compile(r"([0-9]{1,19}(?:_[0-9]{1,19})?)(?:_\*)?(?:\+([0-9]{1,9}))?(?:\([a-z]+\))?")


@lru_cache(maxsize=4096)
def dependencies_in(expression: str) -> tuple[JobDependency, ...]:
    found = []
    for term in re.split("[,?]", expression):
        kind, *jobs = term.split(":")
        on = _KINDS.get(kind.partition("(")[0], "other")
        for text in jobs or [kind]:
            has_failed = text.endswith("(failed)")
            if job := _JOB.fullmatch(text):
                delay = 60 * int(job[2] or 0)
                found.append(JobDependency(job_id=job[1], on=on, delay_seconds=delay, has_failed=has_failed))
            else:
                found.append(JobDependency(on=on if on == "namesakes" else "other", has_failed=has_failed))
    return tuple(found)
