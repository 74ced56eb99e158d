"""A report as another user would see it. Nobody is impersonated: only the judge and `--mine` are told who asks."""

from msgspec.structs import replace

from clustertop.model import Job, Report, Snapshot, Viewer


def seen_by(report: Report, user: str | None, groups: tuple[str, ...] = ()) -> Report:
    """Without a `user`, only the groups change. The primary group comes first."""
    if report.snapshot is None or not (user or groups):
        return report
    return replace(report, snapshot=_with_viewer(report.snapshot, user, groups))


def owner_of(job: Job, viewer: Viewer) -> Viewer:
    """Whom to judge a job for. Of anybody but the viewer, only the job's own group is known."""
    group = job.accounting and job.accounting.group
    known = viewer.groups if job.user and job.user == viewer.user else None
    return Viewer(user=job.user, groups=tuple(dict.fromkeys([group, *(known or ())])) if group else known)


def _with_viewer(snapshot: Snapshot, user: str | None, groups: tuple[str, ...]) -> Snapshot:
    # Every name must get the same answer where names are hidden, or the answers would confirm a guess.
    if snapshot.names_hidden:
        return replace(snapshot, viewer=None)
    reader = snapshot.viewer or Viewer()
    if user in (None, reader.user):
        return replace(snapshot, viewer=replace(reader, groups=groups or reader.groups))
    snapshot = replace(snapshot, viewer=Viewer(user=user, groups=groups or None, queue=reader.queue))
    has_own_limits = any(user in (limit.subject, limit.owner) for limit in snapshot.limits or ())
    was_asked_for = snapshot.site_rules is not None and snapshot.site_rules.only_user == user
    if snapshot.limits_read == "user" and reader.user and not (has_own_limits or was_asked_for):
        return replace(snapshot, limits_read="nobody")
    return snapshot
