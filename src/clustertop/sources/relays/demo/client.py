"""The `demo:` source."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from msgspec.structs import replace

from clustertop.model import ConfigError, Report
from clustertop.model.units import now
from clustertop.sources import base
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Cluster, Source
from clustertop.sources.relays.demo.generator import Generator
from clustertop.sources.relays.demo.sites import SITES, Site

if TYPE_CHECKING:
    from clustertop.sources.own_past import OwnPast


class Options(base.Options, frozen=True):
    nodes: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    """How many nodes the whole fleet has."""
    clusters: Annotated[int, Meta(ge=1, le=1000)] = len(SITES)
    small_jobs: Annotated[int, Meta(ge=0, le=200)] = 0
    """How many further jobs without cards run on each node that is up."""
    at: Annotated[datetime, Meta(tz=True)] | None = None
    """The moment to show, in place of the present."""


def open_source(address: Address) -> Source:
    if address.target or address.host:
        raise ConfigError("demo: takes only options; write demo: or demo:?nodes=5000")
    return DemoSource(address.read_options(Options), address.shown)


def _cluster_name(site: Site, copy: int) -> str:
    return site.name if copy == 1 else f"{site.name}-{copy}"


class DemoSource(Source):
    name = "demo"
    least_interval = 0.5
    has_own_past = True

    def __init__(self, options: Options, shown: str, moment: datetime | None = None) -> None:
        """With `moment`, it shows that part of the past which leads up to its option `at`."""
        self._options, self._shown, self._moment = options, shown, moment
        self.many = options.clusters > 1  # A demo of one cluster takes the name that the user gives it.

    def as_at(self, moment: datetime) -> Source:
        return DemoSource(replace(self._options, at=self._options.at or now()), self._shown, moment.astimezone(UTC))

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        count = min(self._options.clusters, self._options.nodes or self._options.clusters)
        sites = [SITES[number % len(SITES)] for number in range(count)]
        sizes = [sum(hardware.nodes for hardware in site.hardware) for site in sites]
        if self._options.nodes:
            spare, usual = self._options.nodes - count, sum(sizes)
            sizes = [1 + spare * size // usual for size in sizes]
            sizes[0] += self._options.nodes - sum(sizes)
        names = [_cluster_name(site, copy=number // len(SITES) + 1) for number, site in enumerate(sites)]
        return [
            Cluster(name, partial(self._read, site, name, size), own_past=partial(self._past, site, name, size))
            for site, name, size in zip(sites, names, sizes, strict=True)
        ]

    def _read(self, site: Site, name: str, nodes: int, attempt: Attempt) -> Report:
        start = now()
        at = (self._options.at or start).astimezone(UTC)
        gap = None
        if self._moment:
            from clustertop.sources.relays.demo.past import gap_before

            gap, at = gap_before(site, at), self._moment
        read_at = gap.start if gap and at in gap else at
        snapshot = Generator(site, name, nodes, self._options.small_jobs, read_at).snapshot()
        seconds = round((now() - start).total_seconds(), 3)
        report = Report(
            cluster=name, source=self._shown, status="ok", attempted_at=at, duration_seconds=seconds, snapshot=snapshot
        )
        if read_at == at:
            return report
        return replace(report, status="stale", error="it could not be read at that time", error_code="unreachable")

    def _past(self, site: Site, name: str, nodes: int) -> "OwnPast":
        from clustertop.sources.relays.demo.past import InventedPast

        present = (self._options.at or now()).astimezone(UTC)
        return InventedPast(site, name, nodes, self._options.small_jobs, present, self._moment or present)
