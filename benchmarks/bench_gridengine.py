"""Reading a Grid Engine with 20,000 jobs, against a bare parse of the same XML."""

import gc
import random
import tempfile
from pathlib import Path
from xml.etree.ElementTree import fromstring

from benchmarks.measure import cpu_seconds, heading, verdict
from clustertop import collect

DATA = Path(__file__).resolve().parents[1] / "tests/data/gridengine"
REQUEST = '<hard_request name="{}" resource_contribution="0.000000">{}</hard_request>'
HOSTS, RUNNING_PER_HOST, WAITING = 500, 16, 12_000


def job(dice: random.Random, number: int, *, is_running: bool) -> str:
    """Every job has a name and a time of its own, and one of 200 users and 192 requests."""
    state, letters, time = ("running", "r", "JAT_start_time") if is_running else ("pending", "qw", "JB_submission_time")
    requests = {"h_vmem": f"{dice.randint(1, 8)}G", "h_rt": 3600 * dice.randint(1, 24)}
    lines = [
        f"<JB_job_number>{number}</JB_job_number>",
        f"<JAT_prio>{dice.random():.5f}</JAT_prio>",
        f"<JB_name>run{number}</JB_name>",
        f"<JB_owner>user{dice.randrange(200)}</JB_owner>",
        f"<state>{letters}</state>",
        f"<{time}>2026-01-05T{number // 3600:02}:{number // 60 % 60:02}:{number % 60:02}</{time}>",
        "<slots>1</slots>",
        f"<full_job_name>run{number}</full_job_name>",
        *(REQUEST.format(name, value) for name, value in requests.items()),
        "<hard_req_queue>all.q</hard_req_queue>",
        "<binding>NONE</binding>",
    ]
    return (
        f'      <job_list state="{state}">\n' + "".join(f"        {line}\n" for line in lines) + "      </job_list>\n"
    )


def write_site(folder: Path) -> None:
    dice, names = random.Random(1), [f"node{number}" for number in range(HOSTS)]
    qhost = (DATA / "qhost-F-q.xml").read_text()
    start, end = qhost.index(" <host name='cpu01'>"), qhost.index(" <queue name='short.q'>")
    hosts = "".join(qhost[start:end].replace("cpu01", name) + " </host>\n" for name in names)
    (folder / "qhost.xml").write_text(f"{qhost[:start]}{hosts}</qhost>\n")
    queues = "".join(
        f"<Queue-List>\n<name>all.q@{name}</name>\n<slots_used>16</slots_used>\n<slots_total>16</slots_total>\n"
        + "".join(job(dice, 1 + index * RUNNING_PER_HOST + slot, is_running=True) for slot in range(RUNNING_PER_HOST))
        + "</Queue-List>\n"
        for index, name in enumerate(names)
    )
    waiting = "".join(job(dice, 10_000 + number, is_running=False) for number in range(WAITING))
    qstat = f"<job_info>\n<queue_info>\n{queues}</queue_info>\n<job_info>\n{waiting}</job_info>\n</job_info>\n"
    (folder / "qstat.xml").write_text(qstat)
    settings = [(DATA / f"qconf-{name}.txt").read_text() for name in ("sc", "sq-all.q", "sp-smp", "srqs")]
    settings += [(DATA / "qconf-se-cpu01.txt").read_text().replace("cpu01", name) for name in names]
    (folder / "qconf.txt").write_text("".join(settings))
    (folder / "qquota.xml").write_text((DATA / "qquota.xml").read_text())


def main() -> None:
    heading(f"Grid Engine: {HOSTS} hosts and {HOSTS * RUNNING_PER_HOST + WAITING:,} jobs")
    with tempfile.TemporaryDirectory() as name:
        write_site(folder := Path(name))
        (report,) = collect(folder)
        if not report.snapshot or len(report.snapshot.jobs or ()) != HOSTS * RUNNING_PER_HOST + WAITING:
            raise SystemExit(f"the read failed: {report.error}")
        gc.disable()  # A read pauses the collector, which would otherwise more than double the peer's time.
        bare = cpu_seconds(lambda: [fromstring(path.read_bytes()) for path in folder.glob("*.xml")], runs=5)
        gc.enable()
        ours = cpu_seconds(lambda: collect(folder), runs=5)
    print(f"  ElementTree {bare:.2f} s, collect {ours:.2f} s of CPU")
    verdict("a read, in bare parses", ours / bare, at_most=1.5)


if __name__ == "__main__":
    main()
