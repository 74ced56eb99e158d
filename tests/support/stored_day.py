"""What the stores in `tests/release/data/` were made from. It uses every kind of record, and every table."""

from clustertop.model import Allocation, Device, Ledger, Limit, Notice, Queue
from clustertop.model.job import Queueing
from clustertop.model.run import Run, RunPeriod
from clustertop.model.section import Section
from clustertop.model.site_rules import Membership, SiteRules
from tests.support.recording import at, job, node, reading, snapshot


def _read(minute, *, is_drained=False, has_job=True):
    card = Device(key="gpu/l4", state="allocated", job_ids=("1",), memory_used=minute, utilization=50)
    ledger = Ledger.of(total=8, allocatable=8, allocated=2, usable=True, restricted=True, used=minute)
    drained = {"state": "draining", "reason": Notice("drain", "a fan"), "since": at(20)} if is_drained else {}
    queueing = Queueing(place_in_line=minute, priority_parts={"age": 1}, planned_nodes=("g2",), eligible_at=at(-5))
    held = (Allocation("g1", {"gpu/l4": 2}),)
    running = job("1", uid="u1", name="train", group="sweep", labels={"team": "nlp"}, used={"cpu": 7}, allocations=held)
    waiting = job("2", started=None, user="bo", priority=minute, expected_start_at=at(90), queueing=queueing)
    membership = Membership(user="ana", account="nlp", variant="nlp", least_fair_share=0.25, most_fair_share=0.5)
    return snapshot(
        minute,
        *([running, waiting] if has_job else [waiting]),
        nodes=[node(resources={"gpu/l4": ledger}, devices=(card,)), node("g2", **drained)],
        queues=(Queue(name="gpu", state="open", quota={"gpu": 8}, quota_used={"gpu": 2}),),
        limits=(
            Limit(scope="qos", owner="normal", per="all", resource="gpu", bound=8, used=2),
            Limit(scope="qos", owner="normal", per="all", resource="gpu", bound=9000, used=minute, counts="seconds"),
        ),
        sections=(Section(name="g1[0]", node="g1"),),
        site_rules=SiteRules(memberships=(membership,)),
    )


READS = {0: _read(0), 15: _read(15), 30: _read(30, is_drained=True, has_job=False), 120: _read(120, has_job=False)}
ACCOUNTED = Run(
    id="0",
    user="bo",
    submitted_at=at(-70),
    started_at=at(-60),
    ended_at=at(-30),
    outcome="failed",
    held={"gpu/l4": 4},
    cpu_seconds=1.5,
)


def record_day(writer):
    for read in READS.values():
        writer.write_read(reading(read))
    period = RunPeriod(since=at(-60), until=at(0), observed_at=at(120), origin="sacct", runs=(ACCOUNTED,))
    writer.write_accounting(1, period)
