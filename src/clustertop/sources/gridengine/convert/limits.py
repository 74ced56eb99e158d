"""The resource quota sets, and the bounds of the whole cluster, its parallel environments and its queues."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from clustertop.model import HOLDING_STATES, Job, Limit, Viewer
from clustertop.model.limit import JOBS, SUBMITTED_JOBS, CountedPer
from clustertop.model.units import CORE
from clustertop.sources.gridengine import quotas, wire
from clustertop.sources.gridengine.convert.configuration import GLOBAL, Configuration
from clustertop.sources.gridengine.convert.jobs import JobConverter, Use
from clustertop.sources.gridengine.settings import Settings
from clustertop.sources.gridengine.values import finite, rounded_down, rounded_up

_Counts = Mapping[quotas.Counter, Mapping[str, int] | None]
_JOB_BOUNDS: Mapping[str, tuple[CountedPer, str]] = {
    "maxujobs": ("user", JOBS),
    "max_u_jobs": ("user", SUBMITTED_JOBS),
    "max_jobs": ("all", SUBMITTED_JOBS),
}


def quota_limits(
    records: wire.Records, settings: Settings, converter: JobConverter, uses: Mapping[Use, int] | None
) -> Iterator[Limit]:
    """Each rule has a record without a subject or a variant, which stands for every count that is not in use."""
    if not (rules := settings.all("rule")):
        return
    counts, unknown = _reported(records, settings) if records.quota_use is not None else ({}, set(rules))
    if records.quota_use is None and uses is not None:
        counts, unknown = _added_up(records, settings, converter, uses)
    unused: _Counts = {quotas.Counter.of(name, rule, {}): {} for name, rule in rules.items()}
    values = {host.name: host.values for host in records.hosts or ()}
    for counter, used in {**unused, **counts}.items():
        used = None if counter.rule in unknown else used
        found = quotas.limits_of(counter, settings, used, values.get(counter.host or "", {}))
        yield from (limit for limit in found if limit.used or counter in unused)


def _reported(records: wire.Records, settings: Settings) -> tuple[_Counts, set[str]]:
    rules, unknown = settings.all("rule"), set()
    hosts = {host.name.partition(".")[0]: host.name for host in records.hosts or ()}
    counts: defaultdict[quotas.Counter, dict[str, int]] = defaultdict(dict)
    for use in records.quota_use or ():
        host = use.filters.get("hosts", "")  # qquota leaves out a host's domain.
        filters = use.filters | {"hosts": hosts.get(host, host)}
        for name, text in use.used.items():
            if use.rule in rules and (kind := settings.consumables.get(name := settings.full_name(name))):
                if (amount := finite(text)) is None:
                    unknown.add(use.rule)
                counter = quotas.Counter.of(use.rule, rules[use.rule], filters)
                counts[counter][name] = max(0, rounded_up(kind.units(amount or 0)))
    return counts, unknown


def _added_up(
    records: wire.Records, settings: Settings, converter: JobConverter, uses: Mapping[Use, int]
) -> tuple[_Counts, set[str]]:
    """Without qquota the jobs tell the use, unless a rule goes by Unix groups or by projects that were not read."""
    by_project = {name.partition("/")[0] for name, rule in settings.all("rule").items() if "projects" in rule}
    unknown = {name for name in settings.all("rule") if records.projects is None and name.split("/")[0] in by_project}
    counted: defaultdict[quotas.Counter, list[tuple[Use, int]]] = defaultdict(list)
    for use, count in uses.items():
        queue, _, host = use.instance.partition("@")
        usage = quotas.Usage(Viewer(user=use.owner), use.project, records.asked[use.asked].pe, queue, host)
        for counter, is_sure in quotas.rules_for(usage, settings):
            counted[counter].append((use, count))
            if not is_sure:
                unknown.add(counter.rule)
    return {counter: converter.held_by(own) for counter, own in counted.items()}, unknown


def cluster_limits(
    records: wire.Records, configuration: Configuration, held: Mapping[str, int] | None
) -> Iterator[Limit]:
    """The consumables of the host `global`, such as licences."""
    shown = next((host for host in records.hosts or () if host.name == GLOBAL), wire.Host(GLOBAL, {}, {}, {}))
    capacities = configuration.capacities(GLOBAL)
    for name, kind in configuration.settings.consumables.items():
        if name not in capacities and shown.dominance.get(name) != "gc":
            continue
        total, left = finite(capacities.get(name)), finite(shown.values.get(name))
        bound = None if total is None else max(0, rounded_down(kind.units(total)))
        used = None if held is None else held.get(name, 0)
        if left is not None and bound is not None:
            used = max(0, bound - rounded_down(kind.units(left)))
        elif left is not None and used is not None:
            bound = max(0, used + rounded_down(kind.units(left)))
        yield Limit(
            scope="server", owner=GLOBAL, per="all", resource=kind.key, bound=bound, used=used, native_name=name
        )


def parallel_limits(records: wire.Records, settings: Settings, uses: Mapping[Use, int] | None) -> Iterator[Limit]:
    slots: Counter[str | None] = Counter()
    for use, count in (uses or {}).items():
        slots[records.asked[use.asked].pe] += use.slots * count
    for name, attributes in settings.all("pe").items():
        bound = finite(attributes.get("slots"))
        yield Limit(
            scope="parallel_environment",
            owner=name,
            per="all",
            resource="cpu",
            bound=None if bound is None else max(0, int(bound)) * CORE,
            used=None if uses is None else slots[name] * CORE,
            native_name="slots",
        )


def job_limits(settings: Settings, jobs: Sequence[Job] | None) -> Iterator[Limit]:
    """Each running task of an array counts as a running job, but the whole array is one submitted job."""
    for name, (per, resource) in _JOB_BOUNDS.items():
        if (bound := int(finite(settings.cluster.get(name)) or 0)) <= 0:
            continue
        if resource == JOBS:
            owners = [job.user for job in jobs or () if job.state in HOLDING_STATES]
        else:
            owners = list({job.group or job.id: job.user for job in jobs or ()}.values())
        counts = {None: len(owners)} if per == "all" else {None: 0, **Counter(owners)}
        for subject, used in counts.items():
            yield Limit(
                scope="server",
                owner=GLOBAL,
                per=per,
                subject=subject,
                resource=resource,
                bound=bound,
                used=None if jobs is None else used,
                beyond="waits" if resource == JOBS else "refused",
                native_name=name,
            )
