"""What each text field of the model holds, for a server that hides names and for a capture without native records.

To declare a new field, add one line to its record's table. Until then its text comes out as `text-N`.
"""

import re
from functools import cache

from clustertop.model import NODE_NAME, Notice, Report, Snapshot
from clustertop.model.limit import JOBS, NODES, STANDARD_OBJECT_QUOTAS, SUBMITTED_JOBS, TIME
from clustertop.model.part import HOST
from clustertop.privacy.labels import Labels
from clustertop.privacy.names import Names, notice_rules, viewer_rules
from clustertop.privacy.rules import Derived, Entries, Omitted, Rewrite, Rule, When, but, split

_OUR_RESTRICTIONS = re.compile("asleep|mcs|owner|power_state|reserved?|resv-exclusive|sleep")
_OUR_BOUNDS = (
    r"a job needs at least [0-9]+ nodes|its jobs together get at most [0-9]+ CPUs of a node"
    r"|a job gets at most [0-9]+ MiB (of a node|per CPU)"
)
_ON_CLASSES = re.compile("(PriorityClass (?:In|NotIn) )(.*)")

Table = dict[str, Rule]


def rules(names: Names, report: Report) -> Table:
    return {
        "cluster": names.cluster,
        "also_named": names.cluster,
        "source": lambda address: names.of("source", address),
        "native_id": but("[0-9]{1,9}", names.name),
        "login": Omitted(),
        "identity": Omitted(),
        "fingerprints": Omitted(),
        "via": split("#", lambda part: names.of("hub", part)),
        "error": Derived(lambda report: names.message(report.error_code or "error", report.error)),
        "error_code": names.keyword,
        "snapshot": snapshot_rules(names, report.snapshot) if report.snapshot else Omitted(),
    }


def snapshot_rules(names: Names, snapshot: Snapshot) -> Table:
    return SnapshotRules(names, snapshot).snapshot()


class SnapshotRules:
    """One table for each record of the model."""

    def __init__(self, names: Names, snapshot: Snapshot) -> None:
        nodes = snapshot.nodes or ()
        self._names = names
        self._queues = {queue.name for queue in snapshot.queues or ()}
        self._queues |= {name for node in nodes for name in node.queues}
        self._resources = {info.native_name or "" for node in nodes for info in node.resource_info.values()}
        compared = _compared_labels(snapshot)
        self.context = self._queues, self._resources, compared
        """All that the rules take from the snapshot."""
        self._labels = Labels(names, self._resources, compared)
        self._amounts = Entries(names.hardware)
        self._capacities = Entries(but("memory|cores|shards|percent", names.hardware))
        self._notice = notice_rules(names)
        # Mesos's roles form a tree, and `*` is its default.
        self._queue_name = cache(but(r"\*", split("/", names.queue)))

    def snapshot(self) -> Table:
        return {
            "scheduler": self._names.keyword,
            "version": self._names.version,
            "viewer": {**viewer_rules(self._names), "queue": self._queue_name},
            "warnings": self._notice,
            "totals": self._amounts,
            "nodes": self.node(),
            "jobs": self.job(),
            "queues": self.queue(),
            "limits": self.limit(),
            "admission": self.admission(),
            "priority_classes": {"name": self._qos},
            "disruption_budgets": {"job_ids": self._job_id},
            "reservations": self.reservation(),
            "site_rules": self.site_rules(),
            "device_classes": {"name": self._names.hardware, "resource_names": self._names.hardware},
            "sections": self.section(),
            "rules": self._native_rules(),
        }

    def node(self) -> Table:
        names = self._names
        return {
            "name": names.host,
            "address": names.host,
            "roles": names.keyword,
            "native_state": split(",+", names.keyword),
            "reason": self._notice,
            "labels": self._labels.entries,
            "queues": self._queue_name,
            "restrictions": self._restriction(),
            "resources": self._amounts,
            "resource_info": Entries(names.hardware, {"native_name": names.hardware}),
            "devices": {
                "key": names.hardware,
                "name": names.hardware,
                "uuid": names.uuid,
                "selector": names.selector,
                "job_ids": self._job_id,
            },
            "check_command": Omitted(),
            "cards": {
                "name": names.uuid,
                "capacities": self._capacities,
                "drawn": self._capacities,
                "pieces": {
                    "key": names.hardware,
                    "name": names.uuid,
                    "draws": self._capacities,
                    "shared_draws": self._capacities,
                },
            },
            "offers": {
                **dict.fromkeys(("driver", "classes", "doubtful_classes"), names.hardware),
                "attributes": Omitted(),
                "sizes": self._capacities,
                "restrictions": self._restriction(),
            },
            "host": names.host,
        }

    def section(self) -> Table:
        return {
            "name": self._names.host,
            "node": self._names.host,
            "resources": self._amounts,
            "queues": self._queue_name,
            "rules": self._native_rules(),
        }

    def job(self) -> Table:
        names = self._names
        return {
            "id": self._job_id,
            "uid": names.uuid,
            "name": names.job,
            "user": cache(names.user),
            "account": cache(names.account),
            # Any other kind of group is named by its owner, however like a number it looks.
            "group": When(lambda job: job.group_kind in ("array", "hetjob"), self._job_id, cache(names.job)),
            "group_kind": names.keyword,
            "queues": self._queue_name,
            "native_state": names.keyword,
            "reason": self._notice,
            "requested": self._amounts,
            "limits": self._amounts,
            "used": self._amounts,
            "chunks": {
                "resources": self._amounts,
                "native_names": Entries(names.hardware, names.hardware),
                "claims": {
                    "key": names.hardware,
                    "draws": self._capacities,
                    "percents": self._capacities,
                    "piece_names": names.uuid,
                },
                "device_claims": self._device_claim(),
            },
            "qos": self._qos,
            "accounting": {
                "group": cache(names.group),
                "project": cache(self._project),
                "local_queue": self._queue_name,
                "licences": self._amounts,
            },
            "queueing": {
                "priority_parts": Entries(names.keyword),
                "planned_nodes": names.host,
                "depends_on": {"job_id": self._job_id},
                "layout": {
                    **dict.fromkeys(("per_task", "per_node", "per_job", "per_device"), self._amounts),
                    **dict.fromkeys(("per_cpu", "at_least"), self._amounts),
                    "takes_all": names.hardware,
                    "required_nodes": names.host,
                    "within": but(HOST, self._labels.key),
                },
            },
            "constraints": {
                "label": but(NODE_NAME, self._labels.key),
                "values": When(lambda test: test.label == NODE_NAME, names.host, self._labels.values("label")),
            },
            "tolerations": self._restriction(),
            "placement_rules": {
                "host_ports": {"protocol": but("TCP|UDP|SCTP", names.keyword), "address": names.host},
                "avoids": {
                    "topology": but(NODE_NAME, self._labels.key),
                    "tests": {"label": self._labels.key, "values": self._labels.values("label")},
                    "queues": self._queue_name,
                },
                "not_judged": names.text,
            },
            "allocations": self._allocation(),
            "labels": self._labels.entries,
        }

    def queue(self) -> Table:
        names = self._names
        defaults = "per_job", "per_node", "per_task", "per_cpu", "per_device", "limits_per_task"
        return {
            "name": self._queue_name,
            "native_state": names.keyword,
            "job_limits": self._amounts,
            "quota": self._amounts,
            "quota_used": self._amounts,
            "access": self._access(),
            "notes": {"code": names.keyword, "message": Derived(self._note)},
            "defaults": {**dict.fromkeys(defaults, self._amounts), "takes_all": names.hardware},
            "size_rules": {"name": self._queue_name, "resource": names.hardware, "native_name": names.hardware},
            "routes_to": self._queue_name,
            "qos": self._qos,
            "labels": self._labels.entries,
            "rules": self._native_rules(),
        }

    def limit(self) -> Table:
        names = self._names
        return {
            "owner": Derived(lambda limit: self._holder(limit.scope, limit.owner)),
            "parent": Derived(lambda limit: self._holder(limit.parent_scope or limit.scope, limit.parent)),
            "subject": Derived(lambda limit: self._holder(limit.per, limit.subject)),
            "resource": but(
                "|".join((JOBS, SUBMITTED_JOBS, NODES, TIME, f"other/(?:{STANDARD_OBJECT_QUOTAS})")), names.hardware
            ),
            "native_name": names.keyword,
            "variant": self._queue_name,
            "conditions": self._condition,
        }

    def admission(self) -> Table:
        names, queue = self._names, self._queue_name
        return {
            "local_queues": dict.fromkeys(("queue", "name", "target"), queue),
            "read_only_in": queue,
            "queues": {
                "name": queue,
                "groups": {"resources": names.hardware, "flavors": queue},
                "checks": {"name": names.name, "flavors": queue},
                "waiting": self._job_id,
                "admitted": {"id": self._job_id, "holds": Entries(queue, self._amounts)},
            },
            "flavors": {
                "name": queue,
                "labels": self._labels.entries,
                "restrictions": self._restriction(),
                "tolerations": self._restriction(),
            },
            "resource_keys": Entries(names.hardware, names.hardware),
            "uncounted": names.hardware,
            "priorities": Entries(self._qos),
        }

    def site_rules(self) -> Table:
        names = self._names
        return {
            "accounts": {"name": names.account, "parent": names.account},
            "memberships": {
                "user": names.user,
                "account": names.account,
                "queue": self._queue_name,
                "variant": self._queue_name,
                "qos": self._qos,
                "default_qos": self._qos,
            },
            "only_user": names.user,
            "qos": {"name": self._qos, "preempts": self._qos},
            "queues": {"name": self._queue_name, "billing_weights": self._amounts},
        }

    def reservation(self) -> Table:
        names = self._names
        return {
            "name": self._restriction_key,
            "nodes": names.host,
            "allocations": self._allocation(),
            "licences": self._amounts,
            "queue": self._queue_name,
            "access": self._access(),
            "native_state": names.keyword,
            "flags": names.keyword,
        }

    def _device_claim(self) -> Table:
        """A selector or a rule that is hidden cannot be judged, which makes a verdict unknown."""
        names = self._names
        return {
            "requests": {
                "name": split("/", names.name),
                "key": names.hardware,
                "device_class": names.hardware,
                "selectors": names.text,
                "amounts": self._capacities,
                "tolerations": self._restriction(),
                "matches": Omitted(),
            },
            "rules": {"attribute": names.name, "choices": split("/", names.name)},
            "counted": self._amounts,
            "resource_name": names.hardware,
        }

    def _native_rules(self) -> Entries:
        """A scheduler's own words and figures stay, so that its policy can still judge by them."""
        names = self._names
        users, groups = (split(",@", but(r"[*+]", rule)) for rule in (names.user, names.group))
        others = When(lambda entry: entry.key.endswith("groups"), groups, split(",:=", self._word_or_label))
        return Entries(split(".", names.keyword), When(lambda entry: entry.key.endswith("users"), users, others))

    def _word_or_label(self, word: str) -> str:
        return word if self._names.figure(word) == word else self._labels.key(word)

    def _access(self) -> Table:
        names = self._names
        lists: Table = {"users": names.user, "groups": names.group, "accounts": names.account, "qos": self._qos}
        return {prefix + field: rule for field, rule in lists.items() for prefix in ("", "denied_")}

    def _allocation(self) -> Table:
        names = self._names
        return {
            "node": names.host,
            "resources": self._amounts,
            "pieces": {"card": names.uuid, "draws": self._capacities},
        }

    def _holder(self, kind: str, name: str) -> str:
        """A limit's owner or subject gets the stand-in that the same name has on a job or a queue."""
        names = self._names
        rules: dict[str, Rewrite] = {
            "user": names.user,
            "account": names.account,
            "group": names.group,
            "project": self._project,
            "qos": self._qos,
            "server": names.host,
            "reservation": self._restriction_key,
        }
        return rules.get(kind, self._queue_name)(name)

    def _condition(self, text: str) -> str:
        """A priority class gets the stand-in that it has on a job, so that the two still match."""
        if classes := _ON_CLASSES.fullmatch(text):
            return classes[1] + ",".join(map(self._qos, classes[2].split(",")))
        return split(" ,", self._names.keyword)(text)

    def _qos(self, name: str) -> str:
        return self._names.of("qos", name)

    def _project(self, name: str) -> str:
        return self._names.of("project", name)

    def _restriction(self) -> Table:
        """For a toleration too, so that the two still match."""
        names = self._names
        return {
            "kind": names.keyword,
            "key": cache(self._restriction_key),
            "value": When(lambda restriction: restriction.key == "owner", names.user, names.value),
            "effect": names.keyword,
        }

    def _restriction_key(self, key: str) -> str:
        """A node can be kept for a queue."""
        if key in self._queues and key not in self._resources:
            return self._queue_name(key)
        return key if _OUR_RESTRICTIONS.fullmatch(key) else self._labels.key(key)

    def _job_id(self, text: str) -> str:
        queue, slash, _ = text.partition("/")
        if slash and queue in self._queues:
            return f"{self._queue_name(queue)}/{self._names.job(text)}"
        return self._names.job_id(text)

    def _note(self, note: Notice) -> str:
        """`fit` quotes a partition's bounds, whose sentences are ours and hold nothing but a number."""
        return note.message if re.fullmatch(_OUR_BOUNDS, note.message) else self._names.message(note.code, note.message)


def _compared_labels(snapshot: Snapshot) -> set[str]:
    return {
        constraint.label
        for job in snapshot.jobs or ()
        if job.constraints
        for choice in job.constraints
        for constraint in choice
        if constraint.operator in ("greater", "less")
    }
