"""What the text in PBS's records holds, for `capture --anonymize`. Most of it packs names and amounts together."""

import re
from collections.abc import Callable
from functools import cache

from clustertop.privacy.names import Names, base_rules, viewer_rules
from clustertop.privacy.rules import Derived, Entries, Entry, Fields, Rewrite, When, but, split
from clustertop.privacy.words import is_figure
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.convert.openpbs_resources import Resources
from clustertop.sources.pbs.wire import VARIOUS
from clustertop.sources.pbs.wire.attributes import SETTINGS
from clustertop.sources.pbs.wire.values import (
    DEFAULT_PROJECT,
    GPU_MODEL_NAMES,
    GPU_MODES,
    PAST_COMMENTS,
    RESERVATION_QUEUE,
    VERDICTS,
    words,
)

_BUILT_IN = re.compile(
    r"arch|cput|file|gpus|host|mics|mpiprocs|ncpus|neednodes|ngpus|nodect|nodes|ompthreads|ppn|procct|procs"
    r"|p?v?mem|place|select|vnode|walltime"
)
_SELECT_ITEM = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^+:])++""")
_COMMENT_START = re.compile("|".join([*(f"{verdict}:" for verdict in VERDICTS), *PAST_COMMENTS]))
_SHARING = f"(?:default|force|ignore)_(?:shared|excl|exclhost)|{VARIOUS}"
_LIMIT = re.compile(r"\[([ougp]):([^=\]]*)=([^\]]*)\]")

_JOB_FIGURES = (
    *("priority", "ctime", "not_before", "walltime", "ncpus", "mem", "mem_used", "procs", "gpus", "pmem", "ngpus"),
    *("etime", "cput_used", "walltime_used", "start_count", "run_count"),
    *("request_version", "start_time", "comp_time", "exit_status", "job_array_request", "cpupercent", "stime"),
    *("estimated_start", "obittime", "exit_code", "array_indices_submitted", "array_indices_remaining"),
    *("max_run_subjobs", "node_exclusive"),
)


def rules(names: Names, records: wire.Records) -> Fields:
    texts = _Texts(names, records)
    attributes = Entries(texts.setting_name, Derived(texts.setting))
    return {
        **base_rules(names),
        "version": names.version,
        "viewer": viewer_rules(names),
        "login": names.login,
        "server": {"name": texts.host, "attributes": attributes},
        "queues": {"name": texts.queue, "attributes": attributes},
        "nodes": _node(names, texts),
        "jobs": _job(names, texts),
        "reservations": {
            "name": texts.reservation,
            "queue": texts.queue,
            "state": but("RESV_[A-Z_]{1,20}", names.figure),
            **dict.fromkeys(("start", "end"), names.figure),
            "vnodes": split("+()", texts.share),
            "place": texts.place,
        },
    }


def _node(names: Names, texts: "_Texts") -> Fields:
    resources = Entries(texts.resource_name, Derived(lambda entry: texts.resource(entry.key, entry.value)))
    card = Entries(
        but("gpu_product_name|gpu_utilization", names.keyword),
        When(lambda entry: entry.key == "gpu_product_name", names.hardware, names.figure),
    )
    return {
        "name": texts.host,
        "state": split(", ", names.keyword),
        "jobs": split(",/ ", but(VARIOUS, names.job_id)),
        "power_state": names.keyword,
        **dict.fromkeys(("np", "gpus", "last_state_change_time"), names.figure),
        **dict.fromkeys(("max_running", "max_user_run", "max_group_run", "no_multinode_jobs"), names.figure),
        "sharing": but(_SHARING, names.keyword),
        "properties": split(", ", names.label),
        "note": names.text,
        "status": Entries(
            but("physmem|totmem|availmem|opsys|arch", names.keyword),
            When(lambda entry: entry.key == "message", names.text, but("x86_64|aarch64", names.figure)),
        ),
        "gpu_status": Entries(values=card),
        "mom": split(", ", texts.host),
        "comment": names.text,
        "queue": texts.queue,
        "partition": but(VARIOUS, names.name),
        "resv": split(", ", texts.reservation),
        "resources_available": resources,
        "resources_assigned": resources,
    }


def _job(names: Names, texts: "_Texts") -> Fields:
    return {
        **dict.fromkeys(_JOB_FIGURES, names.figure),
        "id": names.job_id,
        "name": names.job,
        "owner": texts.at_host(names.user),
        "account": names.account,
        "project": but(DEFAULT_PROJECT, names.account),
        "group": names.group,
        "group_list": split(",", texts.at_host(names.group)),
        "state": names.keyword,
        "queue": texts.queue,
        "holds": but("[alnopsu]{1,7}", names.keyword),
        "depend": split(",:", texts.at_host(lambda text: text if names.is_keyword(text) else names.job_id(text))),
        "comment": texts.comment,
        "nodes": cache(texts.node_spec),
        "feature": split("#:", names.label),
        "exec_host": split("+", texts.slots("/")),
        "exec_gpus": split("+", texts.slots("-gpu/")),
        "select": cache(texts.select),
        "place": texts.place,
        "exec_vnode": split("+()", texts.share),
        "array_state_count": split(" :", names.figure),
    }


class _Texts:
    def __init__(self, names: Names, records: wire.Records) -> None:
        nodes = records.nodes or ()
        self._names = names
        self._hosts = {name for node in nodes for name in (node.name, node.name.partition(".")[0])}
        self._properties = {word for node in nodes for word in words(node.properties)}
        settings = [*(records.queues or ()), *([records.server] if records.server else [])]
        bounded = {
            key.partition(".")[2]
            for owner in settings
            for key, value in owner.attributes.items()
            if not key.startswith(("default_chunk.", "resources_default."))
            and (is_figure(value) or _LIMIT.match(value))
        }
        self._amounts = {*Resources(nodes, records.resource_names).keys, *bounded}
        self.queue = but(f"{RESERVATION_QUEUE.pattern}|{VARIOUS}", names.queue)
        self._values = split(",", lambda word: names.value(word.strip()))
        self._settings: dict[str, Rewrite] = {
            "acl_users": self._acl(self.at_host(but(r"\*", names.user))),
            "acl_groups": self._acl(self.at_host(but(r"\*", names.group))),
            "acl_roots": self._acl(self.at_host(but(r"\*|root", names.user))),
            "node_group_key": split(", ", self.resource_name),
            "features_required": split(", ", names.label),
            "required_login_property": names.label,
            "disallowed_types": split(
                ", ", but("interactive|batch|(?:non)?rerunable|job_array|fault_(?:in)?tolerant", names.keyword)
            ),
            "default_qsub_arguments": split(" ", but("-[a-zA-Z]", names.value)),
            "server_state": but("Active|Idle|Scheduling|Hot_Start|Terminating(?:_Delay)?", names.keyword),
            "acl_hosts": self._acl(self.host),
            "route_destinations": split(", ", self.at_host(self.queue)),
            "default_queue": self.at_host(self.queue),
            "partition": names.name,
            "pbs_version": names.version,
            "state_count": split(" :", names.figure),
        }

    def host(self, text: str) -> str:
        """Or a vnode, `host[0]`."""
        if text in (VARIOUS, "*"):
            return text
        host, bracket, part = text.partition("[")
        return self._names.host(host) + (f"[{self._names.value(part.removesuffix(']'))}]" if bracket else "")

    def at_host(self, rule: Rewrite) -> Rewrite:
        def rewrite(text: str) -> str:
            name, at, host = text.rpartition("@")
            return f"{rule(name)}@{self.host(host)}" if at else rule(text)

        return rewrite

    def slots(self, mark: str) -> Rewrite:
        def rewrite(text: str) -> str:
            host, found, slots = text.partition(mark)
            return self.host(host) + found + self._names.figure(slots)

        return rewrite

    def reservation(self, text: str) -> str:
        queue, dot, server = text.partition(".")
        return self.queue(queue) + dot + self.host(server)

    def place(self, text: str) -> str:
        """`scatter:group=rack`, in which a group names a resource."""
        pairs = (word.partition("=") for word in text.split(":"))
        return ":".join(
            self._names.keyword(word) + equals + (name and self.resource_name(name)) for word, equals, name in pairs
        )

    def comment(self, text: str) -> str:
        """Its first words say what kind of comment it is."""
        start = _COMMENT_START.match(text)
        return (f"{start[0]} " if start else "") + self._names.text(text)

    def node_spec(self, text: str) -> str:
        """Torque's `2:ppn=8:ib+node07#excl`, in which only a part's first word can be a host."""

        def word(match: re.Match[str]) -> str:
            text, leads = match[0], match.string[: match.start()][-1:] in ("", "+")
            if "=" in text:
                return self._pair(text)
            if leads and not text.isdecimal() and (text in self._hosts or text not in self._properties):
                return self.host(text)
            return text if text.isdecimal() or text in GPU_MODES else self._names.label(text)

        return re.sub("[^+:#]+", word, text)

    def select(self, text: str) -> str:
        return _SELECT_ITEM.sub(lambda item: self._pair(item[0]), text)

    def share(self, text: str) -> str:
        """`vnode:ncpus=4:mem=1gb`, which names only what is counted."""
        vnode, *items = text.strip().split(":")
        return ":".join([self.host(vnode), *(self._pair(item, counted=True) for item in items)])

    def _pair(self, text: str, counted: bool = False) -> str:
        name, equals, value = (part.strip("\"' ") for part in text.partition("="))
        if not equals:
            return self._names.figure(text)
        is_size = is_figure(value) and value[-1:].isalpha()
        is_amount = (counted or is_size) and not _BUILT_IN.fullmatch(name)
        return f"{self._names.hardware(name) if is_amount else self.resource_name(name)}={self.resource(name, value)}"

    def resource_name(self, name: str) -> str:
        """One that is not counted is a label."""
        if name in GPU_MODEL_NAMES or _BUILT_IN.fullmatch(name):
            return name
        return self._names.hardware(name) if name in self._amounts else self._names.label(name)

    def resource(self, name: str, value: str) -> str:
        if name in ("host", "vnode"):
            return self.host(value)
        if value.startswith("@"):  # another vnode's
            return f"@{self.host(value[1:])}"
        if name in GPU_MODEL_NAMES:
            return self._names.hardware(value)
        if name == "place":
            return self.place(value)
        if name == "select":
            return self.select(value)
        if name in ("nodes", "neednodes"):
            return self.node_spec(value)
        return value if value == VARIOUS or is_figure(value) else self._values(value)

    def setting_name(self, key: str) -> str:
        setting, dot, resource = key.partition(".")
        if resource == "procs":  # Its limit has the key `other/procs`, in which a snapshot does not keep the word.
            return f"{self._names.keyword(setting)}.{self._names.hardware(resource)}"
        return (
            (setting if setting in SETTINGS else self._names.keyword(setting))
            + dot
            + (resource and self.resource_name(resource))
        )

    def setting(self, entry: Entry) -> str:
        setting, dot, resource = entry.key.partition(".")
        if setting.startswith(("max_", "queued_jobs_")) and (limits := _LIMIT.findall(entry.value)):
            return ",".join(self._limit(*limit) for limit in limits)
        return (
            self.resource(resource, entry.value)
            if dot
            else self._settings.get(setting, self._names.figure)(entry.value)
        )

    def _limit(self, kind: str, whose: str, amount: str) -> str:
        """`[u:alice=4]`, for a user, a group, a project or all."""
        rule: Callable[[str], str] = {"u": self._names.user, "g": self._names.group}.get(kind, self._names.account)
        subject = whose if whose in ("PBS_ALL", "PBS_GENERIC", DEFAULT_PROJECT) else rule(whose)
        return f"[{kind}:{subject}={self._names.figure(amount)}]"

    def _acl(self, rule: Rewrite) -> Rewrite:
        """Entries may start with + or -."""
        return split(", ", lambda entry: entry[0] + rule(entry[1:]) if entry[0] in "+-" else rule(entry))
