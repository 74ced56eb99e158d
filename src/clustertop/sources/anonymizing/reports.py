"""What the text in a Report holds. It is for clusters without native records: those that were down, or relayed."""

from clustertop.model import NODE_NAME, Report
from clustertop.sources.anonymizing.names import Names, but, hardware, notice_rules, split, viewer_rules
from clustertop.sources.anonymizing.rules import Derived, Entries, Fields, When
from clustertop.sources.kubernetes.anonymize import Labels

_OUR_RESTRICTIONS = "asleep|mcs|owner|power_state|reserved?|resv-exclusive|sleep"
_AMOUNTS = Entries(hardware)


def rules(names: Names, report: Report) -> Fields:
    return {
        "cluster": names.cluster,
        "source": lambda address: names.of("source", address),
        "native_id": but("[0-9]{1,9}", names.name),
        "via": lambda hop: "#".join(names.of("hub", part) for part in hop.split("#")),
        "error": Derived(lambda report: names.message(report.error_code or "error", report.error)),
        "error_code": names.keyword,
        "snapshot": _Snapshot(names, report).rules(),
    }


class _Snapshot:
    def __init__(self, names: Names, report: Report) -> None:
        nodes, queues = (report.snapshot.nodes, report.snapshot.queues) if report.snapshot else ((), ())
        self._names = names
        self._queues = {queue.name for queue in queues or ()}
        self._labels = Labels(
            names, {info.native_name or "" for node in nodes or () for info in node.resource_info.values()}
        )
        self._notice = notice_rules(names)
        self._restriction: Fields = {
            "kind": names.keyword,
            "key": but(_OUR_RESTRICTIONS, self._restriction_key),
            "value": When(lambda each: each.key == "owner", names.user, names.value),
            "effect": names.keyword,
        }

    def rules(self) -> Fields:
        return {
            "scheduler": self._names.keyword,
            "version": self._names.version,
            "viewer": {**viewer_rules(self._names), "queue": self._queue_name},
            "warnings": self._notice,
            "totals": _AMOUNTS,
            "nodes": self._node(),
            "jobs": self._job(),
            "queues": self._queue(),
        }

    def _node(self) -> Fields:
        names = self._names
        return {
            "name": names.host,
            "address": names.host,
            "roles": names.keyword,
            "native_state": split(",+", names.keyword),
            "reason": self._notice,
            "labels": self._labels.entries,
            "queues": self._queue_name,
            "restrictions": self._restriction,
            "resources": _AMOUNTS,
            "resource_info": Entries(hardware, {"native_name": hardware}),
            "devices": {"key": hardware, "name": names.name, "uuid": names.uuid, "job_ids": self._job_id},
            "check_command": Derived(lambda node: None),
        }

    def _job(self) -> Fields:
        names = self._names
        return {
            "id": self._job_id,
            "name": names.job,
            "user": names.user,
            "account": names.account,
            "group": self._job_id,
            "group_kind": names.keyword,
            "queues": self._queue_name,
            "native_state": names.keyword,
            "reason": self._notice,
            **dict.fromkeys(("requested", "limits", "used"), _AMOUNTS),
            "chunks": {"resources": _AMOUNTS, "native_names": Entries(hardware, hardware)},
            "constraints": {
                "label": but(NODE_NAME, self._labels.key),
                "values": When(lambda each: each.label == NODE_NAME, names.host, self._labels.values("label")),
            },
            "tolerations": self._restriction,
            "allocations": {"node": names.host, "resources": _AMOUNTS},
            "labels": self._labels.entries,
        }

    def _queue(self) -> Fields:
        names = self._names
        lists: Fields = {"users": names.user, "groups": names.group, "accounts": names.account}
        return {
            "name": self._queue_name,
            "native_state": names.keyword,
            **dict.fromkeys(("job_limits", "quota", "quota_used"), _AMOUNTS),
            "access": {prefix + field: rule for field, rule in lists.items() for prefix in ("", "denied_")},
            "notes": self._notice,
            "note_figures": Entries(names.keyword),
        }

    def _queue_name(self, name: str) -> str:
        """Mesos's roles form a tree, and `*` is its default."""
        return name if name == "*" else "/".join(map(self._names.queue, name.split("/")))

    def _job_id(self, text: str) -> str:
        queue, slash, name = text.partition("/")
        if slash and queue in self._queues:
            return f"{self._queue_name(queue)}/{self._names.job(name)}"
        return self._names.job_id(text)

    def _restriction_key(self, key: str) -> str:
        """A node can be kept for a queue."""
        return self._queue_name(key) if key in self._queues else self._labels.key(key)
