"""Puts the hosts, jobs, queues and limits together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from clustertop.model import Allocation, Gap, Limit, Notice, Queue, Snapshot, totals_of
from clustertop.model.keys import is_accelerator
from clustertop.model.limit import TIME
from clustertop.model.reservation import Reservation
from clustertop.model.section import Section
from clustertop.model.units import CORE
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.convert import limits
from clustertop.sources.gridengine.convert.configuration import GLOBAL, Configuration
from clustertop.sources.gridengine.convert.jobs import JobConverter, Use
from clustertop.sources.gridengine.convert.nodes import HostConverter, keys_on, state_of
from clustertop.sources.gridengine.settings import Settings
from clustertop.sources.gridengine.values import items, number, pairs, seconds
from clustertop.sources.gridengine.wire.records import AdvanceReservation
from clustertop.text import some_of

_ACCESS_WORDS = {
    "user_lists": "only for the access lists",
    "xuser_lists": "not for the access lists",
    "projects": "only for the projects",
    "xprojects": "not for the projects",
}


def convert(records: wire.Records) -> Snapshot:
    configuration = Configuration(records)
    settings = configuration.settings
    hosts = [host for host in records.hosts or () if host.name != GLOBAL]
    converter = JobConverter(records, configuration, {host.name: keys_on(host, configuration) for host in hosts})
    jobs = None if records.jobs is None else converter.jobs()
    uses = converter.uses()
    has_all_jobs = jobs is not None and not any(notice.code == Gap.JOBS_INCOMPLETE for notice in records.notices)
    knows_held = has_all_jobs and configuration.has_complexes and not _has_unreadable_amount(records, settings)
    by_host: defaultdict[str, list[tuple[Use, int]]] = defaultdict(list)
    for use, count in uses.items():
        by_host[use.instance.partition("@")[2]].append((use, count))

    instances: defaultdict[str, list[wire.Instance]] = defaultdict(list)
    for instance in records.instances or ():
        instances[instance.host].append(instance)
    nodes, sections = [], []
    for host in hosts:
        own = None if records.instances is None else instances[host.name]
        on_host = by_host.get(host.name, [])
        held = converter.held_by(on_host) if knows_held else None
        host_converter = HostConverter(host, own, held, configuration, converter.guessed)
        nodes.append(host_converter.node(records.login))
        sections += host_converter.sections(partial(_held_in, converter, on_host) if knows_held else None)

    queues = None if records.instances is None else tuple(_queues(records.instances, sections, configuration))
    counts_globally = not settings.consumables.keys().isdisjoint(pairs(settings.all("host")[GLOBAL]["complex_values"]))
    return Snapshot(
        scheduler="gridengine",
        version=records.version,
        observed_at=records.observed_at,
        viewer=records.viewer,
        warnings=(
            *records.notices,
            *_warnings(records, hosts, by_host),
            *_unread_settings(records, hosts, configuration),
        ),
        has_unread_devices=_has_unread_devices(hosts, sections, settings),
        limits_read="everybody" if records.has_quotas else "nobody",
        limits=(
            *limits.quota_limits(records, settings, converter, uses if knows_held else None),
            *limits.cluster_limits(
                records, configuration, converter.held_by(uses.items()) if knows_held and counts_globally else None
            ),
            *limits.parallel_limits(records, settings, uses if has_all_jobs else None),
            *limits.job_limits(settings, jobs if has_all_jobs else None),
            *(_time_limit(queue) for queue in queues or () if queue.max_time_seconds),
        ),
        reservations=None if records.reservations is None else tuple(map(_reservation, records.reservations)),
        sections=tuple(sections),
        rules=configuration.rules,
        totals=totals_of(nodes),
        nodes=None if records.hosts is None else tuple(nodes),
        jobs=jobs,
        queues=queues,
    )


def _held_in(converter: JobConverter, uses: Sequence[tuple[Use, int]], instance: str) -> Mapping[str, int]:
    return converter.held_by((use, count) for use, count in uses if use.instance == instance)


def _has_unreadable_amount(records: wire.Records, settings: Settings) -> bool:
    amounts = {pair for asked in records.asked for pair in asked.resources.items() if pair[0] in settings.consumables}
    return any(number(text) is None and items(text) for _, text in amounts)


def _queues(
    instances: Sequence[wire.Instance], sections: Sequence[Section], configuration: Configuration
) -> Iterator[Queue]:
    states: defaultdict[str, set[str]] = defaultdict(set)
    for instance in instances:
        states[instance.queue].add(instance.state)
    times: defaultdict[str, set[int | None]] = defaultdict(set)
    for section in sections:
        for name in section.queues or ():
            times[name].add(None if "unread_group" in section.rules else seconds(section.rules.get("h_rt")))
    for name, letters in states.items():
        usual = configuration.queues.get(name, {})
        is_open = any(state_of(state)[0] in ("ready", "unknown") for state in letters)
        notes = [f"{words} {some_of(items(usual[key]))}" for key, words in _ACCESS_WORDS.items() if key in usual]
        yield Queue(
            name=name,
            state="open" if is_open else "stopped",
            native_state=None if is_open else min(letters),
            max_time_seconds=None if None in times[name] else max(filter(None, times[name]), default=None),
            job_limits={} if name in configuration.queues else None,
            notes=tuple(Notice("access", note) for note in notes),
        )


def _time_limit(queue: Queue) -> Limit:
    bound = queue.max_time_seconds
    return Limit(scope="queue", owner=queue.name, per="job", resource=TIME, bound=bound, native_name="h_rt")


def _reservation(found: AdvanceReservation) -> Reservation:
    slots: Counter[str] = Counter()
    for instance, count in found.slots.items():
        slots[instance.partition("@")[2]] += count
    return Reservation(
        name=found.id,
        starts_at=found.starts_at,
        ends_at=found.ends_at,
        allocations=tuple(Allocation(host, {"cpu": count * CORE}) for host, count in slots.items()),
        native_state=found.state,
    )


def _lacks_resources(host: wire.Host) -> bool:
    """A host that reports its load has resources too, unless qhost ran without -F."""
    return not host.values and host.summary.get("load_avg", "-") != "-"


def _has_unread_devices(hosts: Sequence[wire.Host], sections: Sequence[Section], settings: Settings) -> bool:
    """Devices that only a queue counts are in no host's figures."""
    devices = {name for name, kind in settings.consumables.items() if is_accelerator(kind.key) and not kind.on_hosts}
    offered = {section.rules.get("complex_values") for section in sections if section.queues}
    in_queues = any(not devices.isdisjoint(pairs(text)) for text in offered)
    return in_queues or any(map(_lacks_resources, hosts)) or _has_only_unnamed_gpus(settings)


def _has_only_unnamed_gpus(settings: Settings) -> bool:
    has_named = any(kind.on_hosts and is_accelerator(kind.key) for kind in settings.consumables.values())
    return bool(settings.unnamed_gpus) and not has_named


def _unread_settings(
    records: wire.Records, hosts: Sequence[wire.Host], configuration: Configuration
) -> Iterator[Notice]:
    if rules := sorted({use.rule for use in records.quota_use or ()} - configuration.settings.all("rule").keys()):
        yield Notice("limits_unavailable", f"qquota names the rule {some_of(rules)}, but `qconf -srqs` was not read")
    if _has_only_unnamed_gpus(configuration.settings):
        name = configuration.settings.unnamed_gpus[0]
        yield Notice("usage_unknown", f'if {name} counts GPUs, add `{name} = "gpu"` under [resources] in the config')
    counting = [host.name for host in hosts if "hc" in host.dominance.values()]
    if counting and not configuration.has_complexes:
        yield Notice("usage_unknown", "what parallel jobs hold is not known without the output of `qconf -sc`")
    if unread := [name for name in counting if name not in configuration.hosts]:
        yield Notice(
            "usage_unknown", f"the totals of {some_of(unread)} are in the output of `qconf -se`, which is missing"
        )


def _warnings(records: wire.Records, hosts: Sequence[wire.Host], in_use: Mapping[str, object]) -> Iterator[Notice]:
    if bare := [host.name for host in hosts if _lacks_resources(host)]:
        yield Notice("usage_unknown", f"qhost shows no resources of {some_of(bare)}; run it with -F")
    if odd := sorted({found.host for found in records.instances or () if state_of(found.state)[0] == "unknown"}):
        yield Notice("unknown_state", f"a queue on {some_of(odd)} has a state that clustertop does not know")
    named = {instance.host for instance in records.instances or ()} | in_use.keys()
    if records.hosts is not None and (unlisted := sorted(named - {host.name for host in hosts})):
        yield Gap.NODES_INCOMPLETE.notice(f"qstat names {some_of(unlisted)}, which qhost does not list")
