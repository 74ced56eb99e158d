"""The rules by which a queue refuses a job, beyond its state, its plain access lists and its limits."""

from collections.abc import Iterator

from clustertop.model import Queue, Viewer
from clustertop.policy import Cause, Obstacle
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.pbs.policy.queue_doubts import SAY_WHO
from clustertop.sources.pbs.policy.submission import Submission
from clustertop.sources.pbs.wire.attributes import SETTINGS, Bearing
from clustertop.sources.pbs.wire.values import access_list, count_of, words


def check_rules(queue: Queue, submission: Submission, viewer: Viewer) -> Iterator[Obstacle]:
    """`viewer` has the groups by which this queue judges."""
    if submission.request.job_id:  # The queue has already taken it.
        return
    label, settings = f"queue {queue.name}", queue.rules
    if "@" in queue.name:
        yield doubt(Cause.NOT_VISIBLE, "queue_rules", f"{label}, which is on another server")
    for name, value in settings.items():
        if SETTINGS.get(name) is Bearing.DOUBT and value.lower() not in ("", "false"):
            yield doubt(Cause.NOT_JUDGED, "queue_rules", f"{label}: {name} = {value}")
    if any(note.code == "acl_logic_or" for note in queue.notes) and "acl_users" in settings:
        yield from _check_either_list(queue, viewer)
    broken = [
        f"takes no {kind} jobs" for kind in words(settings.get("disallowed_types", "")) if kind in _kinds(submission)
    ]
    most = count_of(settings.get("max_array_size") or settings.get("max_job_array_size", ""))
    if most and submission.request.array and submission.request.array.size > most:
        broken.append(f"takes arrays of at most {most:,} tasks")
    asked = {term.label for part in submission.request.all_parts() for choice in part.constraints for term in choice}
    if missing := [name for name in words(settings.get("features_required", "")) if name not in asked]:
        broken.append(f"takes only jobs that ask for {', '.join(missing)}")
    for rule in broken:
        yield refusal(Cause.QUEUE_RULE, "queue_rules", f"{label} {rule}", lasting=True)


def _check_either_list(queue: Queue, viewer: Viewer) -> Iterator[Obstacle]:
    users, groups = queue.rules["acl_users"], queue.rules.get("acl_groups", "")
    if is_allowed(users, viewer.user) or any(is_allowed(groups, group) for group in viewer.groups or ()):
        return
    rule = f"is only for the users {users} or the groups {groups}"
    if viewer.user and viewer.groups:
        yield refusal(Cause.ACCESS, "access", f"queue {queue.name} {rule}", lasting=True)
    else:
        yield doubt(Cause.ACCESS, "access", f"whether you may use queue {queue.name}, which {rule}; {SAY_WHO}")


def is_allowed(entries: str, name: str | None) -> bool:
    """An access list that is empty, or only denies, allows nobody."""
    allowed, denied = access_list(entries)
    allows_somebody = any(not entry.startswith("-") for entry in words(entries))
    return name is not None and allows_somebody and name not in denied and (not allowed or name in allowed)


def _kinds(submission: Submission) -> list[str]:
    """In the words of Torque's `disallowed_types`."""
    options = submission.options
    return [
        "interactive" if "-I" in options else "batch",
        "nonrerunable" if "-I" in options or options.get("-r") == "n" else "rerunable",
        "fault_tolerant" if "-f" in options else "fault_intolerant",
        *(["job_array"] if "-t" in options else []),
    ]
