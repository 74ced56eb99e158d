"""Reports for readers who may know the cluster and its machines, but not who runs what on them.

The model's rules are those of a capture. What differs is the stand-ins, which must outlast a refresh, and that the
names of clusters, nodes and offered hardware stay.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable
from hashlib import blake2s

from msgspec.structs import replace

from clustertop.model import Access, Notice, Queue, Report, Snapshot
from clustertop.model.past import ClusterPast
from clustertop.policy import Policy
from clustertop.privacy import reports
from clustertop.privacy.names import Names
from clustertop.privacy.past import hidden_past
from clustertop.privacy.reuse import HiddenRecords
from clustertop.privacy.rules import Omitted, but
from clustertop.privacy.stand_ins import DIGITS, JOB_DIGITS
from clustertop.privacy.walker import rewrite
from clustertop.privacy.words import WORD, is_service_word

NAMES_HIDDEN = Notice("names_hidden", "the names of users, accounts, jobs, queues and labels are hidden")
_LIMITED_ACCESS = Notice("access", "only some users, groups or accounts may use it")

# `7`, `7_[1-9%2]` and `7+0` say nothing of their owner, and people look for their jobs by them.
_SERIAL_NUMBER = re.compile(r"[0-9][0-9_+,:%\[\]-]*(?P<server>\.[\w.-]+)?")
_DIGEST = "[0-9a-f]{12,64}"


def hide_report(
    report: Report,
    key: bytes,
    policy_for: Callable[[Snapshot], Policy],
    scheduler_words: frozenset[str],
    earlier: HiddenRecords | None = None,
) -> Report:
    """Hides its snapshot's names, and what its error, source, native id and route may name."""
    names = _KeyedNames(key, scheduler_words)
    bare = replace(report, snapshot=None)
    rules = reports.rules(names, bare)
    # Hubs need the ids of other hubs to end a loop, and a cluster's identity to count it once.
    rules["via"] = lambda hop: "#".join(but(_DIGEST, names.name)(part) for part in hop.split("#"))
    rules["identity"] = rules["fingerprints"] = but(_DIGEST, names.name)
    snapshot = report.snapshot and hide_names(
        report.snapshot, key, policy_for(report.snapshot), scheduler_words, earlier
    )
    return replace(rewrite(bare, rules, names.text), snapshot=snapshot)


def hide_names(
    snapshot: Snapshot,
    key: bytes,
    policy: Policy,
    scheduler_words: frozenset[str],
    earlier: HiddenRecords | None = None,
) -> Snapshot:
    """A name becomes a stand-in that depends on `key`, so that nobody without it can check a guess."""
    names = _SnapshotNames(key, snapshot, policy, scheduler_words)
    tables = reports.SnapshotRules(names, snapshot)
    rules = tables.snapshot()
    rules["viewer"] = Omitted()
    rules["jobs"] = {**tables.job(), "name": Omitted(), "labels": Omitted()}
    context = key, names.context, tables.context
    hidden = (earlier or HiddenRecords()).hide(snapshot, context, lambda part: rewrite(part, rules, names.text))
    warnings = dict.fromkeys(warning for warning in hidden.warnings if warning.code != NAMES_HIDDEN.code)
    queues = hidden.queues and tuple(map(_without_access_lists, hidden.queues))
    return replace(hidden, warnings=(*warnings, NAMES_HIDDEN), queues=queues)


def hide_past(
    past: ClusterPast, snapshot: Snapshot, key: bytes, policy: Policy, scheduler_words: frozenset[str]
) -> ClusterPast:
    """Gives each name the stand-in that it has in the cluster's present snapshot."""
    users = {*(run.user for run in past.runs), *(owner.user for owner in past.tallies)}
    names = _SnapshotNames(key, snapshot, policy, scheduler_words, filter(None, users))
    hidden = hidden_past(past, names, reports.SnapshotRules(names, snapshot).job())
    return dataclasses.replace(hidden, warnings=(*hidden.warnings, NAMES_HIDDEN))


def _without_access_lists(queue: Queue) -> Queue:
    """No reader's own name or account would match their stand-ins, so `fit` would refuse everybody."""
    is_limited = queue.access not in (None, Access())
    return replace(queue, access=None, notes=(*queue.notes, _LIMITED_ACCESS) if is_limited else queue.notes)


class _KeyedNames(Names):
    def __init__(self, key: bytes, scheduler_words: frozenset[str]) -> None:
        super().__init__(scheduler_words)
        self._keyed_hash = blake2s(key=key, digest_size=7)

    def of(self, kind: str, text: str) -> str:
        """Long enough that no two of a cluster's names are likely to share one."""
        digest = self._keyed_hash.copy()
        digest.update(f"{kind} {text}".encode(errors="replace"))
        return text and f"{kind}-{digest.hexdigest()[: JOB_DIGITS if kind == 'job' else DIGITS]}"

    def cluster(self, text: str) -> str:
        return text

    def message(self, code: str, text: str) -> str:
        """A sentence can name anybody and anything, such as a volume or a job that we could not read."""
        return self.keyword(code).replace("_", " ")


class _SnapshotNames(_KeyedNames):
    """Keeps the names that the snapshot's own machines show to be public."""

    def __init__(
        self,
        key: bytes,
        snapshot: Snapshot,
        policy: Policy,
        scheduler_words: frozenset[str],
        past_users: Iterable[str] = (),
    ) -> None:
        super().__init__(key, scheduler_words)
        nodes, jobs = snapshot.nodes or (), snapshot.jobs or ()
        self._policy = policy
        self._hosts = {name for node in nodes for name in (node.name, node.address)}
        if not snapshot.has_all_nodes:
            self._hosts |= {allocation.node for job in jobs for allocation in job.allocations or ()}
        offered = {*snapshot.totals, *(key for node in nodes for key in node.resources)}
        offered |= {info.native_name or "" for node in nodes for info in node.resource_info.values()}
        self._offered_words = {word.lower() for name in offered for word in WORD.findall(name)}
        self._users = {user.lower() for user in {*past_users, *[job.user for job in jobs]} if user}
        self.context = policy.chooses_queue, policy.queue_word, self._hosts, self._offered_words, self._users
        """All that the stand-ins take from the snapshot."""

    def host(self, text: str) -> str:
        """A job can ask for a host by any text, so only the name of a real one stays."""
        return text if text in self._hosts else self.of("host", text)

    def is_public_hardware(self, word: str) -> bool:
        return word.lower() in self._offered_words or super().is_public_hardware(word)

    def job_id(self, text: str) -> str:
        """Only a batch scheduler puts its server after the number. Elsewhere, a user wrote that part."""
        number = _SERIAL_NUMBER.fullmatch(text)
        return text if number and (self._policy.chooses_queue or not number["server"]) else self.job(text)

    def queue(self, text: str) -> str:
        """One that is somebody's home is always hidden. One that users choose from may be named after its owner."""
        is_public = self._policy.chooses_queue and self._is_generic(text)
        return text if is_public else self.of(self._policy.queue_word, text)

    def label(self, text: str) -> str:
        """A batch scheduler's features, such as `a100` and `ib`, are what its users ask for."""
        return text if self._policy.chooses_queue and self._is_generic(text) else super().label(text)

    def _is_generic(self, name: str) -> bool:
        """`gpu-long` or `a100_debug`. A user can be called `test` or `p100`, and then that word names somebody."""
        return all(
            word.lower() not in self._users and (is_service_word(word) or word.lower() in self._offered_words)
            for word in WORD.findall(name)
        )
