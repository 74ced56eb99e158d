"""What a program does with the answers, on a real Grid Engine: sweeps, `--emit`, `when`, `wait` and the history."""

from datetime import datetime

from tests.support.ledgers import by_id, read_one
from tests.support.programs import wait_for

ALICE = "--from", "gridengine:", "--as", "alice", "--as-group", "ml"


def script(tmp_path, *lines):
    (path := tmp_path / "job.sh").write_text("".join(f"#$ {line}\n" for line in lines) + "sleep 3600\n")
    return path


def test_every_copy_starts_and_no_more_where_two_small_queues_share_a_host(cluster, cli, tmp_path, request):
    cluster.run("qconf", "-mattr", "queue", "slots", 3, "all.q@cpu02")
    request.addfinalizer(lambda: cluster.run("qconf", "-purge", "queue", "slots", "all.q@cpu02"))
    path = script(tmp_path, "-q all.q@cpu02,short.q@cpu02", "-l h_rt=600")
    answer = cli.json("fit", "-f", path, "--copies", 9, *ALICE, status=1)
    submits = [place["submit"] for place in answer["places"] for _ in range(place["submit"]["times"])]
    jobs = [cluster.submit(*submit["argv"][1:], script=path.read_text()) for submit in submits]
    further = cluster.submit(script=path.read_text())
    cluster.wait_for_state(cluster.submit("-q", "gpu.q"), "r")
    wait_for("the copies to start", lambda: all(cluster.states()[job] == "r" for job in jobs))
    assert len(jobs) == 3 + 4
    assert cluster.states()[further] == "qw"


def test_an_emitted_script_starts_where_its_own_queue_has_no_room(cluster, cli, tmp_path):
    emitted = cli("fit", "-f", script(tmp_path, "-q short.q -l gpu=1"), "--emit", *ALICE).stdout
    cluster.wait_for_state(cluster.submit(script=emitted), "r")
    assert "short.q" not in emitted


def test_the_plan_waits_for_the_job_in_the_full_queue_and_not_for_one_beside_it(cluster, cli):
    holder = cluster.submit("-q", "short.q@cpu01", "-pe", "smp", 4, "-l", "h_rt=3000")
    beside = cluster.submit("-q", "all.q@cpu01", "-l", "h_rt=600")
    cluster.wait_for_state(holder, "r")
    cluster.wait_for_state(beside, "r")
    waiting = cluster.submit("-q", "short.q@cpu01", "-l", "h_rt=60")
    (row,) = cli.rows("when", waiting, "--from", "gridengine:")
    started_at = by_id(read_one("gridengine:").snapshot)[holder].started_at
    assert (datetime.fromisoformat(row["planned_start_at"]) - started_at).total_seconds() == 3000


def test_finished_jobs_reach_wait_and_the_report(cluster, cli, tmp_path):
    cluster.configure("-Aprj", "name reported\noticket 0\nfshare 0\nacl NONE\nxacl NONE\n")
    good = cluster.submit("-P", "reported", "-l", "gpu=2", script="sleep 1\n")
    bad = cluster.submit("-P", "reported", script="exit 3\n")
    wait_for("the jobs to end", lambda: not cluster.states())
    cli("wait", good, "--for", "ended", "--from", "gridengine:")
    assert "exit code 3" in cli("wait", bad, "--for", "ended", "--from", "gridengine:", status=1).stdout
    store = "--history", tmp_path / "history.db"
    cli("record", "--once", "--backfill", "1h", "--from", "gridengine:", *store)
    rows = {row["name"]: row for row in cli.rows("report", "--since", "1h", "--by", "account", *store, status=None)}
    assert rows["reported"]["jobs"] == 2
    seconds = rows["reported"]["allocated_seconds"]
    assert sum(amount for key, amount in seconds.items() if key.startswith("gpu/")) >= 2
