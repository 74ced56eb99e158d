"""A year's chart, and a month's sums, waits and labels, against one plain SQL scan of the same jobs.

The year is invented, and goes into a SQLite store by the way that a recorder's import takes. `--large` makes it 5
million jobs, which takes about ten minutes. `--store FILE` keeps it for the next run. The targets are for that size:
the sums cost much the same however many jobs there are, while the scan shrinks with them.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlalchemy import text

from benchmarks.measure import command_cost, cpu_seconds, heading, verdict
from clustertop import Report, Snapshot
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.reading import Reading
from clustertop.history.clusters import stored_clusters
from clustertop.history.levels import store_levels
from clustertop.history.location import locate
from clustertop.history.schema import to_microseconds
from clustertop.history.store import Store
from clustertop.history.stored_past import StoredPast
from clustertop.history.writer import Writer
from clustertop.model.past import FIGURES
from clustertop.model.run import Run, RunPeriod
from clustertop.model.units import CORE, GIB
from clustertop.parsing.times import parse_span, round_steps

START, END = datetime(2025, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=UTC)
ZONE = ZoneInfo("Asia/Kolkata")
"""Its days begin on no hour of UTC, which is the worst case for sums."""
MODELS = "gpu/a100", "gpu/h100", "gpu/l4"
SCAN = text("SELECT user_name, count(*), sum(ended_at - started_at) FROM runs NOT INDEXED GROUP BY user_name")


def days(jobs: int) -> Iterator[RunPeriod]:
    """400 users, a few of whom submit most jobs. Half of the jobs last under 20 minutes, and 1 in 60 over a day."""
    chance, daily = random.Random(1), jobs // 365
    for day in range(365):
        since, runs = START + timedelta(days=day), []
        for number in range(daily):
            user = int(400 * chance.random() ** 3)
            submitted = since + timedelta(seconds=86400 * number // daily)
            started = submitted + timedelta(seconds=int(chance.lognormvariate(4, 2)) % 86400)
            ended = started + timedelta(seconds=int(chance.lognormvariate(7.1, 2)) % (7 * 86400))
            held = {"cpu": chance.choice((1, 4, 16)) * CORE, "memory": chance.choice((4, 32, 128)) * GIB}
            if on_gpus := chance.random() < 0.4:
                held[MODELS[user % 3]] = chance.choice((1, 1, 2, 8))
            run = Run(
                id=str(day * daily + number),
                name=f"train-{number % 50}",
                user=f"user{user}",
                account=f"group{user % 40}",
                queue="gpu" if on_gpus else "cpu",
                labels={"team": f"team{user % 12}"},
                submitted_at=submitted,
                eligible_at=submitted,
                started_at=started,
                ended_at=ended,
                outcome="completed" if chance.random() < 0.9 else "failed",
                requested=held,
                held=held,
                cpu_seconds=100.0,
                peak_memory_bytes=GIB,
            )
            runs.append(run)
        until = since + timedelta(days=1)
        yield RunPeriod(since=since, until=until, observed_at=END, origin="sacct", runs=tuple(runs))


def fill(path: Path, jobs: int, minutes_between_reads: int) -> None:
    snapshot = Snapshot(scheduler="slurm", observed_at=END, nodes=(), jobs=())
    report = Report(cluster="hpc", status="ok", attempted_at=END, snapshot=snapshot)
    reading = Reading(entry=Resolver(Config()).entries(["demo:"])[0], key="hpc", report=report)
    chance = random.Random(2)
    with Store(locate(path), writes=True) as store:
        writer = Writer(store)
        cluster_id = writer.cluster_id(reading)
        assert cluster_id
        for period in days(jobs):
            writer.write_accounting(cluster_id, period)
            with store.transaction() as connection:
                for minute in range(0, 1440, minutes_between_reads):
                    figures = {name: {key: chance.randrange(4000) for key in (*MODELS, "cpu")} for name in FIGURES}
                    store_levels(connection, cluster_id, to_microseconds(period.since) + minute * 60_000_000, figures)
        writer.write_read(reading)


def measure(path: Path) -> None:
    year, month = parse_span("2025", END, ZONE), parse_span("2025-11", END, ZONE)
    steps = round_steps(year, 70, ZONE)[1]
    with Store(locate(path)) as store, store.transaction() as connection:
        (cluster,) = stored_clusters(connection)
        jobs = connection.scalar(text("SELECT count(*) FROM runs"))

        def past() -> StoredPast:
            return StoredPast(store.location, connection, cluster, END)

        heading(f"The past of a year with {jobs:,} jobs")
        peer = cpu_seconds(lambda: connection.execute(SCAN).all())
        print(f"  one scan that adds up the jobs by user takes {peer:.2f} s CPU")
        for name, work, target in (
            ("a year's chart from reads", lambda: past().levels(steps), 0.1),
            ("a year's chart from accounting", lambda: past().runs.held_in(steps), 0.1),
            ("a month's sums", lambda: past().runs.held(month), 0.1),
            ("a month's sums and waits", lambda: past().runs.tallies(month, None, counts=True, is_first=True), 1),
            ("the same by label", lambda: past().runs.tallies(month, "team", counts=True, is_first=True), 1),
        ):
            verdict(name, cpu_seconds(work) / peer, at_most=target)
    for span in "2025-11", "2025":
        words = "report", "--history", path, "--during", span, "--timezone", ZONE.key, "--by", "label:team"
        cost = command_cost([sys.executable, "-m", "clustertop", *words])
        print(f"  report --during {span} --by label:team: {cost}")
        verdict("its MiB", cost.mib, at_most=200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--store", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.store or Path(folder, "history.db")
        if not path.exists():
            fill(path, *((5_000_000, 5) if arguments.large else (arguments.jobs, 120)))
        measure(path)


if __name__ == "__main__":
    main()
