from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from clustertop.model.units import GIB
from clustertop.sources.slurm.wire.arriving_jobs import ArrivingJobs
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.text_jobs import read_jobs
from tests.support.ledgers import codes, read_one
from tests.support.slurm_output import job, node

CLOCK = Clock(datetime(2026, 1, 6, tzinfo=UTC))
ON_N1 = {"NodeList": "n1", "shares": ["Nodes=n1 CPU_IDs=0 Mem=1024 GRES="]}


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (["TresPerNode=gres:gpu:a100:2"], {"gpu/a100": 4}),
        (["TresPerNode=gres/gpu"], {"gpu": 2}),
        (["TresPerJob=gres/gpu:3"], {"gpu": 3}),
        (["TresPerTask=cpu=1,gres/gpu=1"], {"gpu": 6}),
        (["TresPerSocket=gres/gpu:2"], {"gpu": 8}),
        (["TresPerJob=gres/gpu:4", "TresPerNode=gres/gpu:2"], {"gpu": 4}),
        (["NtasksPerTRES=2"], {"gpu": 3}),
        (["TresPerNode=gres/shard:3", "MailUser=u1 MailType=END"], {"gpu-shared": 6}),
        (
            ["CpusPerTres=gres/gpu:8", "MemPerTres=gres/gpu:2048", "TresPerJob=gres/gpu:2"],
            {"gpu": 2, "cpu": 16000, "memory": 4 * GIB},
        ),
    ],
)
def test_the_ways_to_ask_for_gpus(saved, last, expected):
    (found,) = saved(job(NumNodes="2-2", NumTasks=6, NumCPUs=6, Sockets=2, last=last)).jobs
    assert found.requested == {"cpu": 6000, "memory": 6 * GIB} | expected
    assert sum(chunk.nodes for chunk in found.chunks) == 2
    for key, amount in found.requested.items():
        assert sum(chunk.nodes * chunk.resources[key] for chunk in found.chunks) == amount


@pytest.mark.parametrize("least", [1, 5])
def test_a_job_needs_its_least_cpus_on_each_node(saved, least):
    (found,) = saved(job(NumNodes="2-3", NumCPUs=1, MinCPUs=least)).jobs
    assert [(chunk.nodes, chunk.resources["cpu"]) for chunk in found.chunks] == [(2, least * 1000)]


def test_the_host_lists_of_waiting_jobs_count_against_the_limit_once_each(tmp_path, monkeypatch):
    monkeypatch.setattr("clustertop.sources.slurm.convert.jobs.MAX_HOSTS_NAMED", 150)
    for lists, code in (("a", "a"), None), (("a", "b"), "too_large"):
        jobs = [job(n, NumCPUs=n, ExcNodeList=f"{name}[1-100]") for n, name in enumerate(lists, 1)]
        (tmp_path / "jobs").write_text("".join(jobs))
        assert read_one(str(tmp_path / "jobs")).error_code == code


def test_accounted_gpus_are_not_counted_twice(saved):
    text = job(TRES="cpu=1,mem=1G,gres/gpu=2,gres/gpu:a100=2", last=["TresPerNode=gres/gpu:a100:2"])
    assert saved(text).jobs[0].requested == {"cpu": 1000, "memory": GIB, "gpu/a100": 2}


def test_a_job_without_a_node_count_is_not_squeezed_onto_one(saved):
    jobs = job(1, NumTasks=64, NumCPUs=64) + job(2, NumCPUs=2, last=["TresPerJob=gres/gpu:8"])
    tasks, gpus = (found.chunks for found in saved(node(Gres="gpu:4"), jobs).jobs)
    assert [(chunk.nodes, chunk.resources["cpu"], chunk.may_share) for chunk in tasks] == [(64, 1000, True)]
    assert [(chunk.nodes, chunk.resources["gpu"], chunk.may_share) for chunk in gpus] == [(2, 4, False)]


@pytest.mark.parametrize(
    ("features", "alternatives"),
    [
        ("a&b", ["a b"]),
        ("a|b&c", ["a c", "b c"]),
        ("c&(a|b)", ["c a", "c b"]),
        ("[rack1|rack2]", ["rack1", "rack2"]),
        ("[(a&b)*1&c*2]", []),
        ("&".join(["(a|b)"] * 40), []),
    ],
)
def test_features(saved, features, alternatives):
    (found,) = saved(job(Features=features)).jobs
    assert [" ".join(rule.label for rule in entry) for entry in found.constraints] == alternatives


def test_named_nodes_bind_only_if_they_are_all_that_the_job_needs(saved):
    jobs = job(1, ReqNodeList="n[1-2]", NumNodes="2-2") + job(2, ReqNodeList="n1", ExcNodeList="n3", NumNodes="2-2")
    rules = [[(rule.operator, rule.values) for rule in found.constraints[0]] for found in saved(jobs).jobs]
    assert rules == [[("in", ("n1", "n2"))], [("not_in", ("n3",))]]


def test_shares_of_several_nodes(saved):
    shares = ["Nodes=n[1-2] CPU_IDs=0-1,8 Mem=1024 GRES=gpu:1(IDX:0)", "Nodes=n3 CPU_IDs=0 Mem=2048 GRES="]
    snapshot = saved(node("n1", Gres="gpu:v100:1"), job(NodeList="n[1-3]", NumNodes=3, NumCPUs=7, shares=shares))
    assert {allocation.node: allocation.resources for allocation in snapshot.jobs[0].allocations} == {
        "n1": {"cpu": 3000, "memory": GIB, "gpu/v100": 1},
        "n2": {"cpu": 3000, "memory": GIB, "gpu": 1},
        "n3": {"cpu": 1000, "memory": 2 * GIB},
    }
    assert "job_on_unknown_node" in codes(snapshot)


def test_without_details_the_split_over_nodes_is_unknown(saved):
    text = job(NodeList="n[1-2]", NumNodes=2, NumCPUs=7, last=["TresPerNode=gres/gpu:2"])
    assert [allocation.resources for allocation in saved(text).jobs[0].allocations] == [
        {"cpu": None, "memory": None, "gpu": 2}
    ] * 2


IMITATIONS = [
    "x NumCPUs=99",
    "x JobState=COMPLETED Reason=None Dependency=(null) UserId=root(0) GroupId=root(0)",
    "x Nodes=n1 CPU_IDs=0-9 Mem=9 GRES=gpu:9 TresPerNode=gres/gpu:9",
    "x TimeLimit=00:01:00 TimeMin=N/A SubmitTime=1 EligibleTime=1 Command=y",
]
WITH_LINES = ["x\n   NumNodes=9 NumCPUs=99\n   TresPerNode=gres/gpu:9", f"x\n{node('n9')}y"]


@pytest.mark.parametrize("field", ["JobName", "Comment", "Command"])
@pytest.mark.parametrize(
    ("text", "one_line"), [*((text, flag) for text in IMITATIONS for flag in (0, 1)), *((t, 0) for t in WITH_LINES)]
)
def test_text_that_imitates_a_field_changes_no_figure(saved, field, text, one_line):
    def read(**fields):
        records = [job(number, last=["TresPerNode=gres/gpu:1"], **ON_N1, **fields) for number in (1, 2, 3)]
        return saved("".join(" ".join(record.split()) + "\n" if one_line else record for record in records))

    plain, odd = read(), read(**{field: text})
    assert [replace(listed, name="work") for listed in odd.jobs] == list(plain.jobs)
    assert odd.jobs[1].name == (text if field == "JobName" else "work")
    assert odd.nodes is None
    assert odd.warnings == plain.warnings


def read_sealed(**fields):
    """Three jobs that ask for a GPU each, of which the second has `fields`."""
    usual, lost = {"SubmitTime": "1767600000~seal", "last": ["TresPerNode=gres/gpu:1"]}, []
    jobs = read_jobs(job(1, **usual) + job(2, **usual | fields) + job(3, **usual), lost, CLOCK, "~seal")
    gpus = {listed.job_id: None if listed.request.in_doubt else listed.request.tres_per_node for listed in jobs}
    return gpus, [record.name for record in lost]


ONE = "gres/gpu:1"
HEADER = "x\n\nJobId=77 JobName=y"


@pytest.mark.parametrize(
    ("fields", "gpus", "lost"),
    [
        ({"Comment": HEADER}, {1: ONE, 2: ONE, 3: ONE}, []),
        ({"Comment": "x\n\n" + job(77, NumCPUs=99)}, {1: ONE, 2: None, 3: ONE}, []),
        ({"JobName": HEADER}, {1: ONE, 3: ONE}, ["2", "77"]),
        ({"StdOut": HEADER}, {1: ONE, 2: None}, ["77", "3"]),
        ({"JobName": "x\n   UserId=root(0) GroupId=root(0) MCS_label=N/A"}, {1: ONE, 3: ONE}, ["2"]),
        ({"StdOut": "x\n   TresPerNode=gres/gpu:9"}, {1: ONE, 2: None, 3: ONE}, []),
        ({"StdOut": "x\n   TresPerNode=gres/gpu:9", "last": ["Power="]}, {1: ONE, 2: None, 3: ONE}, []),
        ({"last": ["MailUser=x", "TresPerNode=gres/gpu:9 MailType=END"]}, {1: ONE, 2: None, 3: ONE}, []),
        ({"last": [f"TresPerNode={ONE}", "MailUser=x\ny MailType=END", "NewField=1"]}, {1: ONE, 2: ONE, 3: ONE}, []),
    ],
)
def test_what_can_be_read_in_two_ways_is_not_read(fields, gpus, lost):
    assert read_sealed(**fields) == (gpus, lost)


@pytest.mark.parametrize("chunk_bytes", [500, 2500, 4096, 100_000])
@pytest.mark.parametrize(
    "fields",
    [
        ON_N1,
        {"JobName": "größe" * 50},
        {"JobName": HEADER},
        {"Comment": HEADER},
        {"Comment": "x\n\n" + job(77, NumCPUs=99)},
        {"StdOut": HEADER},
        {"StdOut": "x\n   TresPerNode=gres/gpu:9"},
        {"SubmitTime": "Unknown"},
        {"TimeLimit": "9" * 50},
    ],
)
def test_jobs_that_are_read_as_they_arrive_are_those_of_the_whole_output(fields, chunk_bytes):
    usual = {"SubmitTime": "1767600000~seal", "last": ["TresPerNode=gres/gpu:1"]}
    for odd in range(1, 9):
        text = "".join(job(number, **usual | fields if number == odd else usual) for number in range(1, 13))
        output, arrived, lost, lost_of_whole = text.encode(), ArrivingJobs(CLOCK, "~seal"), [], []
        for start in range(0, len(output), chunk_bytes):
            arrived.take(output[start : start + chunk_bytes])
        rest = read_jobs(output[arrived.bytes_read :].decode(), lost, CLOCK, "~seal")
        assert arrived.jobs + rest == read_jobs(text, lost_of_whole, CLOCK, "~seal")
        assert lost == lost_of_whole


@pytest.mark.parametrize(("greeting", "ids"), [("", [1, 2]), ("Welcome!\n", [])])
def test_all_but_the_last_job_are_read_as_they_arrive_unless_something_precedes_them(greeting, ids):
    arrived = ArrivingJobs(CLOCK, "~seal")
    arrived.take((greeting + "".join(job(number, SubmitTime="1767600000~seal") for number in (1, 2, 3))).encode())
    assert [found.job_id for found in arrived.jobs] == ids


def test_a_record_inside_a_saved_jobs_comment_is_not_a_job(saved):
    snapshot = saved(job(1) + job(2, Comment="x\n\n" + job(77, User="other")) + job(3))
    assert [found.id for found in snapshot.jobs] == ["1", "3"]
    assert not snapshot.has_all_jobs


def test_of_two_owners_of_one_saved_job_neither_is_believed(saved):
    snapshot = saved(job(1) + job(2) + job(1, User="other"))
    assert [found.id for found in snapshot.jobs] == ["2"]
    assert not snapshot.has_all_jobs


@pytest.mark.parametrize("owner", ["person-1", "person-1(XXXX)", "person-1()"])
def test_an_owner_whose_number_was_taken_out(saved, owner):
    (found,) = saved(job().replace("u1(1001)", owner)).jobs
    assert found.user == "person-1"


def test_a_request_in_doubt_is_unknown_and_named(saved):
    twice = {"last": ["TresPerNode=gres/gpu:9", "TresPerNode=gres/gpu:1"]}
    snapshot = saved(job(1, **twice) + job(2, **twice, **ON_N1) + job(3, **twice, NodeList="n1"))
    assert [listed.requested for listed in snapshot.jobs] == [None] * 3
    assert [listed.allocations and len(listed.allocations) for listed in snapshot.jobs] == [(), 1, None]
    assert "job 1, 2, 3 (its text imitates a request for GPUs)" in snapshot.warnings[-1].message


@pytest.mark.parametrize("change", [("JobName=", "Name="), ("TimeMin=", "LeastTime=")])
def test_jobs_in_a_layout_that_is_new_to_us_are_not_an_empty_list(change):
    lost = []
    assert read_jobs(job(SubmitTime="1767600000~seal").replace(*change), lost, CLOCK, "~seal") == []
    assert len(lost) == 1


def test_one_bad_job_costs_no_other(saved):
    snapshot = saved(job(1) + job(2, NodeList="n[1-") + job(3, JobState="NEW_STATE") + job(4))
    assert [(listed.id, listed.allocations) for listed in snapshot.jobs] == [("1", ()), ("2", None), ("4", ())]
    assert not snapshot.has_all_jobs
    assert "job 2, 3" in snapshot.warnings[-1].message


def test_a_shortened_array_is_not_passed_off_as_complete(saved):
    snapshot = saved(job(5, ids="ArrayJobId=5 ArrayTaskId=1,3,5,..."))
    assert snapshot.jobs[0].count == 3
    assert snapshot.has_all_jobs is False


def test_cpus_that_no_job_holds_mean_that_jobs_are_hidden(saved):
    nodes = node(CPUAlloc=5, AllocMem=5120, State="MIXED")
    snapshot = saved(nodes, job(**ON_N1))
    assert snapshot.totals["cpu"].free == 27000
    assert snapshot.has_all_jobs is False
    assert not saved(nodes, "No jobs in the system\n").has_all_jobs
    assert saved(node(), "No jobs in the system\n").has_all_jobs
