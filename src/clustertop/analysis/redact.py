"""A snapshot without the names of people and jobs. Every figure stays, and so does which jobs belong together."""

import re
from functools import cache, partial
from hashlib import blake2s

from msgspec.structs import replace

from clustertop.model import Access, Job, Node, Notice, Queue, Restriction, Snapshot, Toleration
from clustertop.model.request import Dialect

NAMES_HIDDEN = Notice("names_hidden", "the names of users, accounts, namespaces, roles and jobs are hidden")
_LIMITED_ACCESS = Notice("access", "only some users, groups or accounts may use it")

# `7`, `7_[1-9%2]`, `7+0` and `7[].head` say nothing of their owner, and people look for their jobs by them.
_SERIAL_NUMBER = re.compile(r"[0-9][0-9_+,:%\[\]-]*(\.[\w.-]+)?")


def hide_names(snapshot: Snapshot, key: bytes, dialect: Dialect) -> Snapshot:
    """A name becomes a stand-in that depends on `key`, so that nobody without it can check a guess."""
    hider = _Hider(snapshot, key, dialect)
    warnings = [_code_only(each) for each in snapshot.warnings if each.code != NAMES_HIDDEN.code]
    return replace(
        snapshot,
        viewer=None,
        warnings=(*dict.fromkeys(warnings), NAMES_HIDDEN),
        nodes=snapshot.nodes and tuple([hider.node(node) for node in snapshot.nodes]),
        jobs=snapshot.jobs and tuple([hider.job(job) for job in snapshot.jobs]),
        queues=snapshot.queues and tuple([hider.queue(queue) for queue in snapshot.queues]),
    )


class _Hider:
    def __init__(self, snapshot: Snapshot, key: bytes, dialect: Dialect) -> None:
        self._dialect = dialect
        self._stand_in = partial(_stand_in, key)
        self._shared_stand_in = cache(self._stand_in)
        names = "|".join(map(re.escape, sorted(_users_of(snapshot), key=len, reverse=True))) or "(?!)"
        mention = re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])")
        self._without_users = cache(partial(mention.sub, lambda match: _stand_in(key, "user", match[0])))
        """Partitions, reservations and administrators' notes are often named after a user."""

    def job(self, job: Job) -> Job:
        return replace(
            job,
            id=self._id("job", job.id),
            name=None,
            user=job.user and self._shared_stand_in("user", job.user),
            account=job.account and self._shared_stand_in("account", job.account),
            group=job.group and self._group(job.group, job.group_kind),
            queues=tuple(map(self._queue_name, job.queues)),
            # Slurm may give a sentence in place of a code.
            reason=job.reason and _code_only(Notice(self._without_users(job.reason.code), "")),
            tolerations=tuple(map(self._toleration, job.tolerations)),
            labels={},
        )

    def node(self, node: Node) -> Node:
        devices = node.devices and tuple(
            replace(each, job_ids=each.job_ids and tuple(self._id("job", job) for job in each.job_ids))
            for each in node.devices
        )
        return replace(
            node,
            reason=node.reason and Notice(node.reason.code, self._without_users(node.reason.message)),
            queues=tuple(map(self._queue_name, node.queues)),
            restrictions=tuple(map(self._restriction, node.restrictions)),
            devices=devices,
        )

    def queue(self, queue: Queue) -> Queue:
        """Its access lists go, since no reader's own name or account would match their stand-ins."""
        # A note that stands for one figure names nobody.
        notes = [note if note.code in queue.note_figures else _code_only(note) for note in queue.notes]
        if queue.access not in (None, Access()):
            notes.append(_LIMITED_ACCESS)
        return replace(queue, name=self._queue_name(queue.name), access=None, notes=tuple(notes))

    def _queue_name(self, name: str) -> str:
        """One that users choose from stays. One that is somebody's home goes part by part, so that roles still nest."""
        if self._dialect.chooses_queue or name == self._dialect.default_queue:
            return self._without_users(name)
        return "/".join([self._shared_stand_in(self._dialect.queue_word, part) for part in name.split("/")])

    def _restriction(self, restriction: Restriction) -> Restriction:
        names_a_queue = not self._dialect.admits(None, restriction)
        key = self._queue_name(restriction.key) if names_a_queue else self._without_users(restriction.key)
        return replace(restriction, key=key, value=restriction.value and self._without_users(restriction.value))

    def _toleration(self, toleration: Toleration) -> Toleration:
        key, value = (text and self._without_users(text) for text in (toleration.key, toleration.value))
        return replace(toleration, key=key, value=value)

    def _group(self, group: str, kind: str | None) -> str:
        """Any other kind is named by its owner, however like a number it looks."""
        return self._id("group", group) if kind in ("array", "hetjob") else self._shared_stand_in("group", group)

    def _id(self, kind: str, text: str) -> str:
        return text if _SERIAL_NUMBER.fullmatch(text) else self._stand_in(kind, text)


def _users_of(snapshot: Snapshot) -> set[str]:
    users = {job.user for job in snapshot.jobs or () if job.user}
    for queue in snapshot.queues or ():
        if queue.access:
            users.update(queue.access.users, queue.access.denied_users)
    return users - {""}


def _code_only(notice: Notice) -> Notice:
    """A scheduler's sentence can name anybody and anything, such as a volume or a job that we could not read."""
    return Notice(notice.code, notice.code.replace("_", " "))


def _stand_in(key: bytes, kind: str, name: str) -> str:
    """Long enough that no two of a cluster's names are likely to share one."""
    size = 7 if kind in ("job", "group") else 5
    digest = blake2s(f"{kind} {name}".encode(errors="replace"), key=key, digest_size=size)
    return f"{kind}-{digest.hexdigest()}"
