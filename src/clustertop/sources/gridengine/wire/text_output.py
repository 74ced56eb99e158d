"""The text of `qconf`, and the scheduler's reasons from `qstat -j`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from clustertop.model.job import WaitsFor
from clustertop.sources.gridengine.wire.records import Kind, Object

ACCESS = "user_lists", "xuser_lists", "projects", "xprojects"
QUEUE_LIMITS = tuple(
    f"{side}_{name}" for name in ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem") for side in "sh"
)
FILTERS = "users", "projects", "pes", "queues", "hosts"
COMPLEX_COLUMNS = "shortcut", "type", "relop", "requestable", "consumable", "default"
# Only these attributes are kept. The others hold commands, paths and addresses, or do not bear on who starts.
KEPT: Mapping[Kind, tuple[str, ...]] = {
    "host": ("complex_values", *ACCESS),
    "queue": (
        *("seq_no", "qtype", "pe_list", "complex_values", "calendar", "load_thresholds", "subordinate_list"),
        *ACCESS,
        *QUEUE_LIMITS,
    ),
    "pe": ("slots", "allocation_rule", *ACCESS),
    "acl": ("entries",),
    "hostgroup": ("hostlist",),
    "project": ("acl", "xacl"),
    "user": ("default_project",),
    "cluster": (
        *ACCESS,
        *("enforce_project", "max_u_jobs", "max_jobs", "maxujobs", "max_aj_tasks", "max_aj_instances"),
        *("max_reservation", "job_load_adjustments", "schedd_job_info"),
    ),
}
# By an object's first word: its kind, and a late attribute, without which it was cut off.
_STARTS: Mapping[str, tuple[tuple[Kind, str], ...]] = {
    "hostname": (("host", "xprojects"),),
    "qname": (("queue", "h_vmem"),),
    "pe_name": (("pe", "control_slaves"),),
    "group_name": (("hostgroup", "hostlist"),),
    "name": (("acl", "entries"), ("project", "xacl"), ("user", "default_project")),
    "execd_spool_dir": (("cluster", "max_jobs"),),
    "algorithm": (("cluster", "max_reservation"),),
}
_UNSET = "", "NONE", "INFINITY"
_QUOTA_SET = re.compile(r"^ *\{ *$(.*?)^ *\} *$", re.MULTILINE | re.DOTALL)
_COMPLEX = re.compile(r"(\S+)\s+(\S+)\s+([A-Z_]+)\s+([=<>!]=?|EXCL)\s+([A-Z]+)\s+([A-Z]+)\s+(\S+)\s+\S.*")
_EXCEPTION = re.compile(r",?\s*\[([^=\]]+)=([^\]]*)\]")
_HEADING = re.compile(r"^([A-Z].*)\n((?:[ \t]+[0-9].*\n?)+)", re.MULTILINE)
# Where a job is under several headings, the first of these counts.
_REASONS: Mapping[str, WaitsFor] = {
    "execution time": "start_time",
    "array tasks": "array_throttle",
    "limit in rule": "limit",
    "user limit": "limit",
    "": "room",
}


def read_objects(text: str) -> list[Object]:
    """Reads the output of any number of `qconf -s...`, one after another."""
    text = re.sub(r"\\[ \t]*\n\s*", "", text)
    objects = [rule for quota_set in _QUOTA_SET.findall(text) for rule in _rules(quota_set)]
    blocks: list[dict[str, str]] = []
    for line in _QUOTA_SET.sub("", text).splitlines():
        word, value = [*line.split(None, 1), "", ""][:2]
        if word == "{":
            raise ValueError("a resource quota set is cut off")
        if match := _COMPLEX.fullmatch(line.strip()):
            objects.append(Object("complex", match[1], dict(zip(COMPLEX_COLUMNS, match.groups()[1:], strict=True))))
        elif word in _STARTS:
            blocks.append({word: value.strip()})
        elif blocks and word:
            blocks[-1][word] = value.strip()
    names = {found.name for found in objects if found.kind == "complex"}
    if names and not names >= {"slots", "virtual_used"}:
        raise ValueError("the list of complexes is cut off")
    return objects + [found for block in blocks for found in _objects(block)]


def _objects(block: Mapping[str, str]) -> Iterator[Object]:
    first, name = next(iter(block.items()))
    kind = next((kind for kind, late in _STARTS[first] if late in block), None)
    if kind is None:
        raise ValueError(f"the object that begins with {first} is cut off")
    usual: dict[str, str] = {}
    exceptions: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for attribute in KEPT[kind]:
        value = block.get(attribute, "")
        if kind == "queue":
            for where, exception in _EXCEPTION.findall(value):
                exceptions[where][attribute] = exception
            value = _EXCEPTION.sub("", value)
        if value.upper() not in _UNSET:
            usual[attribute] = value
    if block.get("jsv_url", "none").lower() != "none":
        usual["has_jsv"] = "true"
    yield Object(kind, "global" if kind == "cluster" else name, usual)
    yield from (Object(kind, name, attributes, where) for where, attributes in exceptions.items())


def _rules(quota_set: str) -> Iterator[Object]:
    lines = [line.split(None, 1) for line in quota_set.splitlines() if len(line.split()) > 1]
    settings = {word: value.strip() for word, value in lines}
    if settings.get("enabled", "").lower() not in ("true", "1"):
        return
    for position, text in enumerate((value for word, value in lines if word == "limit"), 1):
        words = re.sub(r"\s*,\s*", ",", text).split()
        attributes = dict(zip(words[::2], words[1::2], strict=False))
        if len(words) % 2 or "to" not in attributes or not attributes.keys() <= {"name", "to", *FILTERS}:
            raise ValueError(f"rule {position} of a resource quota set cannot be read")
        yield Object("rule", f"{settings.get('name')}/{attributes.pop('name', position)}", attributes)


def read_waits(text: str) -> dict[str, WaitsFor]:
    """Without a job's number, `qstat -j` lists the waiting jobs by reason, and shows nobody's environment."""
    headings = _HEADING.findall(text)
    return {
        number: cause
        for words, cause in reversed(list(_REASONS.items()))
        for heading, numbers in headings
        if words in heading
        for number in re.findall("[0-9]+", numbers)
    }
