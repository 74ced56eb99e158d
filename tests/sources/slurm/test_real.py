"""A real Slurm, read through every live interface and compared with its own sinfo and squeue."""

import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from clustertop.analysis.holdings import held_on, shares_by_node, waiting_demand
from clustertop.model import Access, SourceError
from clustertop.model.keys import class_amount, class_ledger
from clustertop.model.units import CORE, MIB
from clustertop.transport.deadline import in_background
from tests.support.accounting import periods_at
from tests.support.ledgers import by_id, by_name, codes, read_one
from tests.support.programs import wait_for
from tests.support.slurm import slurm_cluster
from tests.support.sshd import sshd

INTERFACES = "scontrol", "http", "unix", "ssh"
FORGED = "x NumCPUs=99\n   JobState=FAILED Reason=None Dependency=(null)\n   TresPerNode=gres/gpu:9"
GUARDED = (
    "PartitionName=guarded Nodes=cpu01 MaxNodes=1 MaxCPUsPerNode=4 MaxMemPerNode=2048 MinNodes=1 AllowGroups=root "
    "DenyAccounts=a,b ReqResv=YES State=DRAIN"
)
GPU_REQUESTS = (
    ("--gres=gpu:1", 1),
    ("--gres=gpu:a100:2", 2),
    ("--gpus=3", 3),
    ("-N2 --gpus-per-node=1", 2),
    ("-n2 --gpus-per-task=1", 2),
    ("-N1 -n2 --sockets-per-node=2 --gpus-per-socket=1", 2),
    ("--gres=gpu:1g.10gb:1", 1),
    ("--gres=shard:3", 0),
)


def addresses(slurm, rest, server):
    (token := slurm.folder / "token").write_text(slurm.token())
    server.set_path(Path(shutil.which("scontrol")).parent, SLURM_CONF=slurm.conf, SLURM_TIME_FORMAT="relative")
    return {
        "scontrol": slurm.address,
        "http": f"slurm+http://{rest[0]}?token_file={token}",
        "unix": f"slurm+unix://{rest[1]}?token_file={token}",
        "ssh": server.address("slurm+ssh"),
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        slurm_cluster("PrivateData=jobs", GUARDED, "PartitionName=spare Nodes=gpu04") as slurm,
        slurm.rest() as rest,
        sshd(tmp_path_factory.mktemp("sshd")) as server,
    ):
        slurm.addresses, slurm.rest_host, slurm.sshd = addresses(slurm, rest, server), rest[0], server
        yield slurm


@pytest.fixture(scope="module", params=[1, 2])
def workload(site, request):
    """Seeded random jobs on a cluster with a drained node. It gives the GPUs that each job asked for."""
    chance, asked = random.Random(request.param), {}
    shards, suspended = site.submit("-p", "gpu", "--gres=shard:3"), site.submit("-p", "gpu", "--gres=gpu:a100:1")
    site.submit("-N2", "-n5", "-w", "cpu[02-03]", "-J", FORGED, "--comment", f"{FORGED}\n\nJobId=999 JobName=y")
    site.submit("--array=0-20:4,33%2", "-c2")
    site.submit("--hold", "-n1", ":", "-n2")
    for number in shards, suspended:
        site.wait_for_state(number, "RUNNING")
    for way, gpus in chance.sample(GPU_REQUESTS * 2, 2 * len(GPU_REQUESTS)):
        asked[site.submit("-p", "gpu", *way.split(), f"--mem={chance.randint(1, 40)}G")] = gpus
    for _ in range(14):
        extra = chance.choice(["-N1", "-N2", "--hold", "--begin=now+1day", "-Cavx2", "-pdebug,batch", "-t20"])
        size = f"-n{chance.randint(2, 4)}", f"-c{chance.randint(1, 3)}", f"--mem-per-cpu={chance.randint(100, 2000)}"
        site.submit(*size, extra)
    wait_for("a round of scheduling", lambda: "PENDING None" not in site.run("squeue", "-h", "-o", "%T %r"))
    # From here on nothing starts, so that all readers see the same moment.
    set_partitions(site, "DOWN")
    site.run("scontrol", "suspend", suspended)
    site.run("scontrol", "update", "NodeName=cpu03", "State=DRAIN", "Reason=was State=IDLE")
    yield asked
    site.cancel_all()
    site.run("scontrol", "update", "NodeName=cpu03", "State=RESUME")
    set_partitions(site, "UP")


def set_partitions(slurm, state):
    for name in "batch", "gpu", "debug":
        slurm.run("scontrol", "update", f"PartitionName={name}", f"State={state}")


def table(slurm, *command, fields):
    output = slurm.run(*command, "-a", "-h", "-O", ",".join(f"{field}:|" for field in fields.split()))
    return [line.split("|")[:-1] for line in output.splitlines()]


def gpus_in(gres):
    return sum(map(int, re.findall(r"gpu:[^:,]+:(\d+)", gres)))


def whole_gpus(amounts):
    return class_amount(amounts, "gpu") + class_amount(amounts, "gpu-mig")


@pytest.mark.parametrize("interface", INTERFACES)
def test_nodes_equal_sinfo(site, workload, interface):
    report = read_one(site.addresses[interface])
    assert report.status == "ok", report.error or report.snapshot.warnings
    nodes, shares = by_name(report.snapshot), shares_by_node(report.snapshot.jobs)
    rows = table(site, "sinfo", "-N", fields="NodeList PartitionName CPUsState Memory AllocMem Gres GresUsed")
    assert {(row[0], row[1]) for row in rows} == {(name, queue) for name in nodes for queue in nodes[name].queues}
    for name, _, cpus, memory, taken_memory, gres, gres_used in rows:
        ours = nodes[name].resources
        taken, idle, _, total = (int(part) * CORE for part in cpus.split("/"))
        specialised = 2 * CORE if name == "cpu05" else 0  # sinfo calls these idle
        assert ours["cpu"].total == total, name
        assert ours["cpu"].allocated == taken, name
        assert ours["cpu"].free == idle - specialised, name
        assert ours["memory"].total == int(memory) * MIB, name
        assert ours["memory"].allocated == int(taken_memory) * MIB, name
        cut = int(shards[1]) if (shards := re.search(r"shard:t4:(\d+)\(IDX", gres_used)) else 0
        if per_card := re.findall(r"(\d+)/\d+", gres_used):
            cut = sum(shards != "0" for shards in per_card)
        cards = [class_ledger(ours, kind) for kind in ("gpu", "gpu-mig")]
        assert sum(ledger.total for ledger in cards) == gpus_in(gres), name
        assert sum(ledger.allocated for ledger in cards) == gpus_in(gres_used) + cut, name
        held = held_on(nodes[name], shares.get(name, []))
        assert held.get("cpu", 0) == taken, name
        assert held.get("memory", 0) == int(taken_memory) * MIB, name
        assert whole_gpus(held) == gpus_in(gres_used), name
        assert class_amount(held, "gpu-shared") == class_ledger(ours, "gpu-shared").allocated, name
    assert nodes["cpu03"].state == "draining"
    assert nodes["cpu03"].reason.message == "was State=IDLE"


@pytest.mark.parametrize("interface", INTERFACES)
def test_jobs_equal_squeue(site, workload, interface):
    snapshot = read_one(site.addresses[interface]).snapshot
    jobs, states = by_id(snapshot), site.states()
    assert {name: found.native_state for name, found in jobs.items()} == states
    assert set(states.values()) == {"RUNNING", "PENDING", "SUSPENDED"}
    tasks = Counter(site.run("squeue", "-a", "-h", "-r", "-o", "%T").split())
    assert sum(found.count for found in jobs.values() if found.state in ("pending", "held")) == tasks["PENDING"]
    for line in site.run("squeue", "-a", "-h", "-o", "%i|%u|%P|%C|%N").splitlines():
        name, user, partitions, cpus, nodes = line.split("|")
        found = jobs[name]
        assert found.user == user
        assert found.queues == tuple(partitions.split(","))
        placed = (
            site.run("scontrol", "show", "hostnames", nodes).split() if "[" in nodes or "," in nodes else nodes.split()
        )
        assert [allocation.node for allocation in found.allocations] == placed
        if found.state == "running":
            assert sum(allocation.resources["cpu"] for allocation in found.allocations) == int(cpus) * CORE
        elif not placed:
            assert found.requested["cpu"] == int(cpus) * CORE
        assert abs((found.submitted_at - snapshot.observed_at).total_seconds()) < 900
    assert {name: whole_gpus(jobs[name].requested) for name in workload} == workload
    assert FORGED in [found.name for found in jobs.values()]
    assert snapshot.viewer.user == site.user


@pytest.mark.parametrize("interface", ["scontrol", "http"])
def test_private_data_leaves_node_figures_right(site, workload, interface, monkeypatch):
    everything = read_one(site.address).snapshot
    monkeypatch.setenv("SLURM_JWT", site.token("nobody"))
    report = read_one(site.address if interface == "scontrol" else f"slurm+http://{site.rest_host}?token_env=SLURM_JWT")
    snapshot = report.snapshot
    assert report.status == "partial"
    assert snapshot.jobs == ()
    assert snapshot.viewer.user == "nobody"
    assert "jobs_incomplete" in codes(snapshot)
    for key, total in everything.totals.items():
        # 22.05 tells how many shards are in use only through the jobs.
        allowed = (total.allocated, None) if key.startswith("gpu-shared") else (total.allocated,)
        assert snapshot.totals[key].allocated in allowed, key


@pytest.mark.parametrize("interface", ["scontrol", "http"])
def test_partitions_are_queues(site, interface):
    queues = {queue.name: queue for queue in read_one(site.addresses[interface]).snapshot.queues}
    guarded = queues["guarded"]
    assert guarded.state == "closed"
    assert guarded.max_nodes == 1
    assert guarded.job_limits == {"cpu": 4000, "memory": 2048 * MIB}
    assert guarded.access == Access(groups=("root",), denied_accounts=("a", "b"))
    assert queues["debug"].max_time_seconds == 1800
    if interface == "scontrol":  # newer APIs leave the flags out
        assert [name for name in queues if queues[name].default] == ["batch"]
        assert "needs_reservation" in [note.code for note in guarded.notes]


@pytest.mark.parametrize("interface", ["scontrol", "http"])
def test_a_job_is_still_demand_when_its_only_node_is_drained(site, interface):
    site.run("scontrol", "update", "NodeName=gpu04", "State=DRAIN", "Reason=test")
    number = site.submit("-p", "spare", "--gres=gpu:3g.40gb:1")
    try:
        wait_for("a reason", lambda: site.run("squeue", "-h", "-j", number, "-o", "%r").strip() != "None")
        snapshot = read_one(site.addresses[interface]).snapshot
    finally:
        site.cancel(number)
        site.run("scontrol", "update", "NodeName=gpu04", "State=RESUME")
    assert by_id(snapshot)[number].state == "pending"
    assert waiting_demand(snapshot, "spare")["gpu-mig/3g.40gb"] == 1


def test_text_made_to_mislead_gives_unknowns_and_never_wrong_figures(site):
    asks = "--hold", "-p", "gpu", "--gres=gpu:1"
    mail = "--mail-type=END", "--mail-user=x\n   TresPerNode=gres/gpu:9"
    jobs = [site.submit(*asks, *more) for more in (mail, ["-J", "x\n\nJobId=999999 JobName=y"], [])]
    try:
        text, rest = (read_one(site.addresses[interface]).snapshot for interface in ("scontrol", "http"))
    finally:
        site.cancel(*jobs)
    assert [by_id(rest)[number].requested["gpu"] for number in jobs] == [1, 1, 1]
    found = by_id(text)
    assert found[jobs[0]].requested is None
    assert found[jobs[2]].requested["gpu"] == 1
    assert found.keys().isdisjoint([jobs[1], "999999"])
    assert "jobs_incomplete" in codes(text)


def test_ssh_connects_once_and_names_the_host_in_its_check_command(site):
    before = site.sshd.logins
    snapshot = read_one(site.addresses["ssh"]).snapshot
    assert site.sshd.logins == before + 1
    assert snapshot.nodes[0].check_command.endswith("login 'scontrol -d show node cpu01'")


@pytest.mark.parametrize("interface", ["scontrol", "ssh", "http"])
def test_without_slurmdbd_there_are_no_past_jobs(site, interface):
    with pytest.raises(SourceError, match="no accounting") as caught:
        periods_at(site.addresses[interface])
    assert caught.value.code == "not_found"


def test_a_missing_or_expired_token(site, monkeypatch):
    assert "needs a token" in read_one(f"slurm+http://{site.rest_host}").error
    monkeypatch.setenv("SLURM_JWT", site.token(seconds=-30))
    report = read_one(site.addresses["unix"].partition("?")[0])  # a socket here gets SLURM_JWT unasked
    assert report.status == "down"
    assert report.error_code == "unauthorized"
    assert "expired" in report.error


def test_the_shards_of_each_card_add_up(site, workload):
    shared = by_name(read_one(site.address).snapshot)["gpu03"]
    held = sum(piece.held for card in shared.cards for piece in card.pieces if piece.key == "gpu-shared/t4")
    assert held == shared.resources["gpu-shared/t4"].allocated
    assert [card.capacities for card in shared.cards] == [{"shards": 4}] * 2


def test_the_oldest_api_agrees(site, workload, monkeypatch):
    if not site.release.startswith("22."):
        return  # later releases do not have it
    newest = read_one(site.addresses["http"]).snapshot
    monkeypatch.setattr("clustertop.sources.slurm.client.rest.VERSIONS", ("v0.0.37",))
    oldest = read_one(site.addresses["http"]).snapshot
    assert [listed.allocations for listed in oldest.jobs] == [listed.allocations for listed in newest.jobs]
    assert [total.free for total in oldest.totals.values()] == [total.free for total in newest.totals.values()]


def test_a_stopped_controller_is_down(tmp_path):
    # Slurm's clients retry for as long as MessageTimeout.
    with slurm_cluster("MessageTimeout=2") as slurm, slurm.rest() as rest, sshd(tmp_path) as server:
        every = addresses(slurm, rest, server)
        slurm.stop_controller()
        assert read_one(slurm.address, timeout=0.3).error_code == "timeout"
        reads = [in_background(lambda address=address: read_one(address)) for address in every.values()]
        for report in (read.result() for read in reads):
            assert report.status == "down"
            assert report.snapshot is None
            assert "controller" in report.error
