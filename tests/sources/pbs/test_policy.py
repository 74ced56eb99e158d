"""Verdicts and lines for Torque and OpenPBS. The expected answers are model-labelled, from the servers' source."""

import pytest

from clustertop import Viewer
from clustertop.answers.fit import headline
from clustertop.answers.questions import why
from tests.support.pbs_samples import OPEN, cluster, judge, line_of, report_of, vnode

ALICE = Viewer(user="alice", groups=("alice", "physics"))
TORQUE_NODES = {name: {"state": "free", "np": "8"} for name in "ab"}


def openpbs(nodes=None, queue=None, jobs=None, **more):
    nodes = nodes or {name: vnode(name) for name in "ab"}
    return cluster("openpbs", nodes, jobs or {}, {"work": OPEN | (queue or {})}, **more)


def torque(nodes=TORQUE_NODES, queue=None, **more):
    return cluster("torque", nodes, {}, {"work": OPEN | (queue or {})}, **more)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("-l select=1:ncpus=2+2:ncpus=6", "yes"),
        ("-l select=1:ncpus=3+2:ncpus=6", "no"),
        ("-l select=1:ncpus=2+2:ncpus=6 -l place=scatter", "no"),
        ("-l select=1:ncpus=2+1:ncpus=6 -l place=pack", "yes"),
        ("-l select=1:ncpus=3+1:ncpus=6 -l place=pack", "no"),
        ("-l select=1:ncpus=5:host=a+1:ncpus=5:host=a", "no"),
        ("-l select=1:ncpus=5:host=a+1:ncpus=5:host=b", "yes"),
        ("-l select=1:ncpus=1:unheard_of=4", "unknown"),
        ("-l select=1:ncpus=1 -l matlab=1", "unknown"),
        ("-l select=1:ncpus=1 -W depend=afterok:1", "unknown"),
        ("-l select=1:ncpus=1 -h", "no"),
    ],
)
def test_all_chunks_start_together(options, verdict):
    assert judge(openpbs(), options).verdict == verdict


@pytest.mark.parametrize(
    ("terms", "verdict"),
    [
        ("scratch=100gb", "yes"),
        ("scratch=900gb", "no"),
        ("features=ssd", "yes"),
        ("features=ss", "no"),
        ("ib=true", "yes"),
        ("cuda=11.8", "yes"),
        ("cuda=13", "no"),
        ("rack=3a", "yes"),
    ],
)
def test_a_term_means_what_the_site_makes_of_it(terms, verdict):
    node = vnode("a", R_scratch="400gb", R_features="avx2,ssd", R_ib="True", R_cuda="12.2", R_rack="3a")
    assert judge(openpbs({"a": node}), f"-l select=1:{terms}").verdict == verdict


def test_packed_chunks_each_take_their_amount_of_a_site_s_resource():
    site = openpbs({name: vnode(name, R_scratch="400gb") for name in "ab"})
    assert judge(site, "-l select=2:scratch=300gb -l place=pack").verdict == "no"


def test_a_label_flag_matches_a_member_of_a_list():
    site = openpbs({"a": vnode("a", R_features="avx2,ssd"), "b": vnode("b", R_features="avx2")})
    assert "select=1:ncpus=1:features=ssd" in line_of(judge(site, cpu="1", label="features=ssd"))


def racks(**more):
    nodes = {
        name: vnode(name, taken="8" if name[1] == "0" else "0", R_rack=name[0])
        for name in ("a0", "a1", "a2", "b0", "b1", "b2")
    }
    return openpbs(nodes, **more)


@pytest.mark.parametrize(("count", "verdict"), [(2, "yes"), (3, "no"), (4, "unknown")])
def test_a_group_keeps_chunks_in_one_set(count, verdict):
    assert judge(racks(), f"-l select={count}:ncpus=8 -l place=scatter:group=rack").verdict == verdict


def test_the_server_s_group_holds_for_every_job():
    site = racks(server={"node_group_enable": "True", "node_group_key": "rack"})
    assert judge(site, cpu="8", nodes="3").verdict == "no"


@pytest.mark.parametrize("place", ["scatter:group=rack", "exclhost", "excl"])
def test_the_line_keeps_the_script_s_place(place):
    assert f"place={place} " in line_of(judge(racks(), f"-l select=2:ncpus=8 -l place={place}"))


@pytest.mark.parametrize(("options", "verdict"), [("ncpus=1", "no"), ("ncpus=1:ngpus=0", "yes")])
def test_a_chunk_gets_the_queue_s_defaults(options, verdict):
    site = openpbs({"a": vnode("a", R_ngpus="2", A_ngpus="2")}, {"default_chunk.ngpus": "1"})
    assert judge(site, f"-l select=1:{options}").verdict == verdict


def two_vnodes(**second):
    first = vnode("a", taken="1", jobs="1.h/0")
    return {"a": vnode("a", cpus="0"), "a[0]": first, "a[1]": vnode("a", **second)}


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("select=1:ncpus=15", "yes"),
        ("select=1:ncpus=8,place=excl", "yes"),
        ("select=1:ncpus=9,place=excl", "no"),
        ("select=1:ncpus=1,place=exclhost", "no"),
        ("select=1:ncpus=8:vnode=a[0]", "no"),
        ("select=1:ncpus=8:vnode=a[1]", "yes"),
    ],
)
def test_a_host_is_handed_out_by_its_vnodes(options, verdict):
    assert judge(openpbs(two_vnodes()), f"-l {options}").verdict == verdict


@pytest.mark.parametrize(("cpus", "verdict", "ever"), [("7", "yes", True), ("8", "no", True), ("9", "no", False)])
def test_a_vnode_of_another_queue_is_not_to_be_had(cpus, verdict, ever):
    site = cluster("openpbs", two_vnodes(queue="gpu"), {}, {"work": OPEN, "gpu": OPEN})
    answer = judge(site, cpu=cpus, queue="work")
    assert answer.verdict == verdict
    assert answer.could_ever_fit is ever


@pytest.mark.parametrize(
    ("sharing", "place", "verdict"),
    [
        ("default_excl", "free", "no"),
        ("default_excl", "shared", "yes"),
        ("force_excl", "shared", "no"),
        ("ignore_excl", "excl", "yes"),
    ],
)
def test_a_vnode_s_sharing_and_the_job_s_place(sharing, place, verdict):
    site = openpbs({"a": vnode("a", taken="1", jobs="1.h/0", sharing=sharing)})
    assert judge(site, f"-l select=1:ncpus=1 -l place={place}").verdict == verdict


def test_a_model_is_asked_for_by_its_resource_and_not_by_a_host():
    nodes = {name: vnode(name, R_ngpus="1", R_gpu_model=name.upper()) for name in ("a100", "t4")}
    assert "select=1:ncpus=1:ngpus=1:gpu_model=A100 " in line_of(judge(openpbs(nodes), gpu="a100:1"))


def test_a_model_is_asked_for_by_its_property_on_torque():
    nodes = {
        name: {
            "state": "free",
            "np": "8",
            "gpus": "1",
            "properties": f"ib,{name}s",
            "gpu_status": f"gpu[0]=gpu_product_name={name}",
        }
        for name in ("a100", "t4")
    }
    assert "nodes=1:ppn=1:gpus=1:a100s " in line_of(judge(torque(nodes), gpu="a100:1"))


@pytest.mark.parametrize(("site", "verdict"), [(openpbs, "no"), (torque, "unknown")])
def test_scheduling_that_is_off_is_no_yes(site, verdict):
    answer = judge(site(server={"scheduling": "False"}), cpu="1")
    assert answer.verdict == verdict
    assert answer.could_ever_fit is not False


def test_torque_s_line_keeps_an_exclusive_job_exclusive():
    assert "-n" in line_of(judge(torque(), "-n -l nodes=1:ppn=2")).split()


@pytest.mark.parametrize(
    ("attribute", "options", "verdict"),
    [("ncpus", "nodes=1:ppn=8", "yes"), ("ncpus", "ncpus=8", "no"), ("procct", "nodes=1:ppn=8", "no")],
)
def test_torque_bounds_only_the_word_that_it_names(attribute, options, verdict):
    assert judge(torque(queue={f"resources_max.{attribute}": "4"}), f"-l {options}").verdict == verdict


@pytest.mark.parametrize(("gpus", "verdict"), [(1, "yes"), (4, "unknown"), (9, "no")])
def test_gpus_beside_procs_may_be_for_each_process(gpus, verdict):
    site = torque({"a": {"state": "free", "np": "8", "gpus": "8"}})
    assert judge(site, f"-l procs=6,gpus={gpus}:shared").verdict == verdict


@pytest.mark.parametrize(("sloppy", "names_it"), [("False", True), ("True", False)])
def test_torque_s_line_names_a_secondary_group(sloppy, names_it):
    rules = {"acl_group_enable": "True", "acl_groups": "physics", "acl_group_sloppy": sloppy}
    assert ("-W group_list=physics" in line_of(judge(torque(queue=rules, viewer=ALICE), cpu="1"))) is names_it


def test_torque_takes_no_job_from_root():
    assert judge(torque(viewer=Viewer(user="root")), cpu="1").verdict == "no"


@pytest.mark.parametrize(("properties", "may_matter"), [("ib", True), ("", False)])
def test_torque_s_hidden_node_rules_are_listed_where_nodes_differ(properties, may_matter):
    nodes = {"a": {"state": "free", "np": "8"}, "b": {"state": "free", "np": "8", "properties": properties}}
    answer = judge(cluster("torque", nodes, {}, {"batch": OPEN}), cpu="1")
    assert ("site_rules" in answer.unchecked) == may_matter


@pytest.mark.parametrize(
    ("rules", "options", "verdict"),
    [
        ({"disallowed_types": "interactive"}, "-I", "no"),
        ({"disallowed_types": "interactive"}, "-V", "yes"),
        ({"features_required": "ib"}, "-V", "no"),
        ({"max_job_array_size": "10"}, "-t 1-11", "no"),
        ({"ghost_queue": "True"}, "-V", "unknown"),
    ],
)
def test_other_rules_of_a_queue(rules, options, verdict):
    assert judge(torque(queue=rules), options).verdict == verdict


def test_a_site_s_size_is_worded_as_a_size():
    answer = judge(openpbs({"a": vnode("a", R_scratch="200gb")}), resource="scratch=250G")
    assert "250 GiB of scratch" in headline(answer)[0]
    assert answer.misses[0].reasons[0].message == "only 200 GiB of scratch in all"


def explained(**request):
    job = {"job_state": "Q", "queue": "work"} | {f"L.{name}": value for name, value in request.items()}
    return why([report_of(openpbs(jobs={"1.h": job}))], "1").jobs[0]


def test_why_says_alike_chunks_once():
    assert explained(select="1:ncpus=4:host=a+1:ncpus=4:host=b").asks_for == "4 CPUs on each of 2 nodes"


def test_why_keeps_each_chunk_on_its_own_host():
    assert explained(select="1:ncpus=4:host=a+1:ncpus=5:host=a+1:ncpus=1:host=b").never


def test_why_says_whose_limit_a_comment_means():
    job = {"job_state": "Q", "queue": "work", "comment": "Not Running: Queue work job limit reached for user bob"}
    assert "limit set for its user" in why([report_of(openpbs(jobs={"1.h": job}))], "1").jobs[0].explanation


def test_why_follows_a_job_that_replaced_its_queue_s_list_of_nodes():
    nodes = {"a": vnode("a", cpus="2", R_Qlist="slow,test"), "b": vnode("b", R_Qlist="fast")}
    queues = {name: OPEN | {"default_chunk.Qlist": name} for name in ("slow", "fast")}
    job = {"job_state": "Q", "queue": "slow", "L.select": "1:ncpus=8:Qlist=fast"}
    assert not why([report_of(cluster("openpbs", nodes, {"1.h": job}, queues))], "1").jobs[0].never
