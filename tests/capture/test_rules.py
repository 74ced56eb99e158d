"""Every text field has a rule, text without one is replaced, and a stand-in tells nothing of its name."""

from datetime import UTC, datetime
from typing import Any, Literal

import pytest
from msgspec import Struct, inspect, json, to_builtins

from clustertop.model import Report
from clustertop.sources.anonymizing import anonymize, reports
from clustertop.sources.anonymizing.names import Names, hardware
from clustertop.sources.anonymizing.rules import Entries, When, rewrite, unclassified
from clustertop.sources.registry import KINDS
from tests.capture.helpers import read_all
from tests.capture.sites import NAME, SITES

NATIVE = [kind for kind in KINDS if kind.folder not in ("hub", "demo", "files")]
TYPES = {kind.folder: (kind.records_type, kind.module("anonymize").rules) for kind in NATIVE}
TYPES["report"] = Report, reports.rules

# The only fields that may pass any text on: they name resources and models. `{}` is a map's keys.
_MESOS_AMOUNTS = (
    "resources limits used_resources unreserved_resources unreserved_resources_allocated allocated offered reserved "
    "guarantee limit consumed"
)
HARDWARE = {
    "kubernetes": "capacity{} allocatable{} requests{} limits{} overhead{} allocatedResources{} usage{} driver "
    "deviceClassName classes.metadata.name",
    "pbs": "",
    "slurm": "gres gres_used tres tres_used tres_req_str tres_alloc_str tres_per_job tres_per_node tres_per_socket "
    "tres_per_task cpus_per_tres memory_per_tres",
    "mesos": " ".join(f"{name}{{}}" for name in _MESOS_AMOUNTS.split())
    + " reserved_resources.*{} reserved_resources_allocated.*{} used_resources_full.name",
    "unifyops": "resources.name unread",
    "local": "product_name product_architecture profile",
    "report": "totals{} resources{} resource_info{} native_name devices.key requested{} limits{} used{} "
    "native_names{} native_names.* job_limits{} quota{} quota_used{}",
}


def filled(kind, above=()):
    """A value in which every text that there can be is NAME."""
    match kind:
        case inspect.StructType():
            fields = {each.name: each.type for each in kind.fields if each.required or above.count(kind.cls) < 2}
            return kind.cls(**{name: filled(each, (*above, kind.cls)) for name, each in fields.items()})
        case inspect.UnionType():
            return filled(
                min(kind.types, key=lambda each: (each == inspect.NoneType(), each != inspect.StrType())), above
            )
        case inspect.DictType():
            return {filled(kind.key_type): filled(kind.value_type, above)}
        case inspect.CollectionType():
            return (filled(kind.item_type, above),)
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.DateTimeType():
            return datetime(2026, 1, 5, tzinfo=UTC)
    return NAME if isinstance(kind, inspect.StrType | inspect.AnyType) else 1


def places_of_the_name(value, path=""):
    if isinstance(value, dict):
        for key, each in value.items():
            if NAME in str(key):
                yield path + "{}"
            yield from places_of_the_name(each, f"{path}.{'*' if NAME in str(key) or '-' in str(key) else key}")
    elif isinstance(value, list | tuple):
        for each in value:
            yield from places_of_the_name(each, path)
    elif NAME in str(value).lower():
        yield path


@pytest.mark.parametrize("source", TYPES)
def test_every_text_field_is_classified(source):
    kind, rules = TYPES[source]
    missing = unclassified(kind, rules(Names(), filled(inspect.type_info(kind))))
    assert missing == [], f"say what these hold in the anonymize.py of {source}, or in anonymizing/reports.py"


@pytest.mark.parametrize("source", TYPES)
def test_only_the_names_of_hardware_pass(source):
    kind, rules = TYPES[source]
    record, names = filled(inspect.type_info(kind)), Names()
    if source != "report":
        record.resource_names = {}
    # Made for a cluster that has no resource of that name.
    empty = json.decode(
        b'{"observed_at": "2026-01-05T10:00:00Z", "flavor": "torque", "hosts": [], "cluster": "", '
        b'"status": "ok", "attempted_at": "2026-01-05T10:00:00Z"}',
        type=kind,
    )
    places = set(places_of_the_name(to_builtins(rewrite(record, rules(names, empty), names.text))))
    allowed = tuple(f".{ending}" for ending in HARDWARE[source].split())
    assert [place for place in sorted(places) if not place.endswith(allowed)] == []
    assert [ending for ending in allowed if not any(place.endswith(ending) for place in places)] == []


class Part(Struct):
    kind: Literal["card"]
    model: str
    serial: str
    count: int


class Grown(Struct):
    parts: dict[str, Part]
    notes: list[str] | None
    anything: Any


def test_a_field_without_a_rule_is_found_and_replaced():
    rules = {"parts": Entries(values=When(bool, {"model": hardware}, {"model": hardware, "serial": hardware}))}
    assert unclassified(Grown, rules) == ["parts.<key>", "parts.<value>.serial", "notes", "anything"]
    record = Grown({"a": Part("card", "l4", "b", 2)}, ["a", ""], {"c": [1, "d"]})
    expected = Grown({"text-1": Part("card", "l4", "text-2", 2)}, ["text-1", ""], {"text-3": [1, "text-4"]})
    assert rewrite(record, rules, Names().text) == expected
    with pytest.raises(TypeError):
        rewrite(Grown({}, None, b"bytes"), rules, Names().text)


@pytest.mark.parametrize("source", SITES)
def test_other_names_give_the_very_same_capture(tmp_path, pbs_home, source):
    """So no guess at a name can be checked against it."""
    with SITES[source](tmp_path, pbs_home) as address:
        ((report, records),) = read_all(address)

    def renamed(record):
        return json.decode(json.encode(record).replace(b"zebra", b"yak").replace(b"Zebra", b"Yak"), type=type(record))

    assert anonymize([(renamed(report), renamed(records))]) == anonymize([(report, records)])
    assert anonymize([(renamed(report), None)]) == anonymize([(report, None)])


def test_a_name_has_one_stand_in_across_clusters(tmp_path, pbs_home):
    clusters = []
    for source in "torque", "slurm", "mesos":
        with SITES[source](tmp_path, pbs_home) as address:
            clusters += [(report, None) for report, _ in read_all(address)]
    assert {job.user for report, _ in anonymize(clusters) for job in report.snapshot.jobs} == {"user-1"}


@pytest.mark.parametrize(
    ("rule", "texts", "expected"),
    [
        ("host", "n1.lab.example n1 N1:80 n2.lab.example", "host-1.domain-1 host-1 Host-1:80 host-2.domain-1"),
        (
            "host",
            "192.0.2.1 192.0.2.1:80 2001:db8::1 [2001:db8::1]:80",
            "address-1 address-1:80 address-2 address-2:80",
        ),
        ("job_id", "7 7_[1-9%2] 7[2].head 7zebra", "7 7_[1-9%2] 7[2].host-1 job-1"),
        ("user", "root 1001 gpu 1001", "root user-1 user-2 user-1"),
        ("value", "True 12 20240105 Blue blue", "True 12 value-1 Value-2 value-2"),
        ("keyword", "CrashLoopBackOff R ZebraLimit node7 节点", "CrashLoopBackOff R word-1 word-2 word-3"),
        ("figure", "16gb 1e3 500m 08:00:00 0-3,7 192.0.2.1 4zebra", "16gb 1e3 500m 08:00:00 0-3,7 word-1 word-2"),
        ("version", "v1.34.3-zebra zebra", "v1.34.3 text-1"),
    ],
)
def test_stand_ins(rule, texts, expected):
    assert " ".join(map(getattr(Names(), rule), texts.split())) == expected
