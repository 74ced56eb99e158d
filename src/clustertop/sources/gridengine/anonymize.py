"""What the text in Grid Engine's records holds, for `capture --anonymize`."""

import re
from collections.abc import Mapping

from clustertop.privacy.names import Names, base_rules, viewer_rules
from clustertop.privacy.rules import Derived, Entries, Fields, Rewrite, but, split
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.settings import MEMORY_NAMES, MODEL_NAMES
from clustertop.sources.gridengine.values import number
from clustertop.sources.gridengine.wire.text_output import COMPLEX_COLUMNS, FILTERS, KEPT, QUEUE_LIMITS

_BUILT_IN = """
    slots hostname h qname q arch arch_string num_proc load_avg np_load_avg mem_total mem_used virtual_used exclusive
"""
_RESOURCES = "|".join([*_BUILT_IN.split(), *QUEUE_LIMITS, *MEMORY_NAMES, *MODEL_NAMES])
_OURS = "has_jsv", "has_all_objects", "resources", "project", "pe", "to"
_ATTRIBUTES = "|".join([*(name for kept in KEPT.values() for name in kept), *COMPLEX_COLUMNS, *FILTERS, *_OURS])
_WORDS = r"(?i)none|true|false|yes|no|job|host|forced|int|double|memory|time|bool|(re|c)?string|rsmap|excl|[<>=!]=?"
_MARKS = ", {}!*?|&()"


class _Rules:
    """A name must get the same stand-in wherever it stands, or the lists that refer to it would no longer match."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self.resource = but(_RESOURCES, names.hardware)
        self.named = split(_MARKS, but("NONE", names.name))
        self.project = split(_MARKS, but("NONE", names.account))
        self.hosts = split(_MARKS, self._host)
        self.queues = split(_MARKS, self._instance)
        self.users = split(_MARKS, lambda text: f"@{names.name(text[1:])}" if text[0] == "@" else names.user(text))
        members = split(_MARKS, lambda text: f"@{names.group(text[1:])}" if text[0] == "@" else names.user(text))
        self._by_attribute: dict[str, Rewrite] = {
            **dict.fromkeys(("user_lists", "xuser_lists", "acl", "xacl", "pe_list", "pes", "calendar"), self.named),
            **dict.fromkeys(("projects", "xprojects", "project", "default_project"), self.project),
            **dict.fromkeys(
                ("complex_values", "load_thresholds", "job_load_adjustments", "resources", "to"), self._pairs
            ),
            **dict.fromkeys(("hostlist", "hosts"), self.hosts),
            "entries": members,
            "users": self.users,
            "queues": self.queues,
            "subordinate_list": split(" ,=():", but("NONE|slots|[sl]r|[0-9]+", names.queue)),
            "shortcut": self.resource,
            "pe": split(" ", but(r"[0-9,:-]+", self.named)),
            "qtype": split(", ", but("BATCH|INTERACTIVE|NONE", names.keyword)),
            "allocation_rule": but(r"\$(pe_slots|fill_up|round_robin)", names.figure),
        }

    def _host(self, text: str) -> str:
        return f"@{self._names.name(text[1:])}" if text.startswith("@") else but("global", self._names.host)(text)

    def _instance(self, text: str) -> str:
        queue, at, host = text.partition("@")
        return self._names.queue(queue) + at + (host and self._host(host))

    def value(self, name: str, text: str) -> str:
        """The value of a resource. A formula such as `$num_proc*2` names other resources."""
        if number(text) is not None or re.fullmatch(_WORDS, text) or text == "-":
            return text
        if name in ("hostname", "h", "qname", "q"):
            return self.hosts(text) if name.startswith("h") else self.queues(text)
        if text.startswith("$"):
            return split("$*+-", but("[0-9.]+", self.resource))(text)
        return self._names.hardware(text)

    def _pairs(self, text: str) -> str:
        pairs = (item.partition("=") for item in re.split(r"[,\s]+", re.sub(r"(?<=[0-9])\([^)]*\)", "", text)))
        return ",".join(
            but("NONE", self.resource)(name) + equals + (value and self.value(name, value))
            for name, equals, value in pairs
        )

    def values(self) -> Entries:
        return Entries(self.resource, Derived(lambda entry: self.value(entry.key, entry.value)))

    def attributes(self) -> Entries:
        def rewritten(name: str, text: str) -> str:
            return self._by_attribute[name](text) if name in self._by_attribute else self.value("", text)

        return Entries(but(_ATTRIBUTES, self._names.keyword), Derived(lambda entry: rewritten(entry.key, entry.value)))

    def rule_name(self, text: str) -> str:
        return split("/", but("[0-9]{1,4}", self._names.name))(text)

    def object_name(self, found: wire.Object) -> str:
        names = self._names
        by_kind: Mapping[str, Rewrite] = {
            "complex": self.resource,
            "host": self._host,
            "hostgroup": self._host,
            "queue": names.queue,
            "project": names.account,
            "user": names.user,
            "rule": self.rule_name,
            "cluster": but("global", names.name),
            "request": but("default", names.user),
        }
        return by_kind.get(found.kind, names.name)(found.name)


def rules(names: Names, records: wire.Records) -> Fields:
    own = _Rules(names)
    state = but("[A-Za-z?]{0,4}", names.keyword)
    return {
        **base_rules(names),
        "resource_names": Entries(own.resource, names.hardware),
        "version": names.version,
        "viewer": viewer_rules(names),
        "login": names.login,
        "hosts": {
            "name": own.hosts,
            "summary": own.values(),
            "values": own.values(),
            "dominance": Entries(own.resource, but("[ghq][cflLF]", names.keyword)),
        },
        "instances": {"queue": names.queue, "host": own.hosts, "state": state},
        "jobs": {
            "number": names.job_id,
            "name": names.job,
            "owner": names.user,
            "state": state,
            "tasks": names.figure,
            "instance": own.queues,
        },
        "asked": {
            "resources": own.values(),
            "queues": own.queues,
            "pe": own.named,
            "pe_range": names.figure,
            "predecessors": names.job_id,
        },
        "projects": Entries(names.job_id, names.account),
        "masters": Entries(names.job_id, own.queues),
        "waits": Entries(names.job_id, str),  # The causes are our own words.
        "objects": {"name": Derived(own.object_name), "attributes": own.attributes(), "where": own.hosts},
        "quota_use": {"rule": own.rule_name, "filters": own.attributes(), "used": own.values()},
        "reservations": {"id": names.job_id, "state": state, "slots": Entries(own.queues)},
    }
