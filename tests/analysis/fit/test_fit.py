import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import clustertop
from clustertop.analysis.judge.card_sizes import card_sizes
from clustertop.model import Access, Gap, Ledger, Limit, Notice, Queue, ResourceInfo, Restriction, Total, Viewer
from clustertop.model.units import CORE, GIB, MIB
from tests.support.fit_clusters import HOUR, NOW, cluster, down, fit, misses, node, places, running, waiting

A100 = "gpu/a100-sxm4-80gb"


def test_resources_are_judged_together_on_one_node():
    lab = cluster(node("g07", {A100: 4}, {"memory": 136}), node("c1"), node("g08", {A100: 4}, {A100: 3}))
    answer = fit(lab, gpu="4", mem="128G")
    assert answer.verdict == "no"
    assert answer.could_ever_fit is True
    assert list(misses(answer).items()) == [
        ("g07", "4 GPUs free but only 120 GiB"),
        ("g08", "only 1 GPU free"),
        ("c1", "no GPUs"),
    ]
    assert [count.message for count in answer.clusters[0].obstacles] == [
        "1 is short of free GPUs, 1 is short of GPUs even when empty",
        "1 is short of free memory",
    ]
    assert places(fit(lab, gpu="4", mem="120G")) == ["g07"]


@pytest.mark.parametrize(
    ("gpu", "found"),
    [("a100:1", ["whole"]), ("A100-80GB", ["whole"]), ("a10:1", []), ("1", ["whole"]), ("1g.10gb:2", ["sliced"])],
)
def test_models_match_by_words_and_pieces_are_not_cards(gpu, found):
    lab = cluster(
        node("whole", {A100: 1}), node("sliced", {"gpu-mig/1g.10gb": 7}), node("shared", {"gpu-shared/a100": 8})
    )
    assert places(fit(lab, gpu=gpu)) == found


def test_any_model_may_be_several_on_one_node():
    lab = cluster(node("mixed", {"gpu/a100": 2, "gpu/v100": 2}))
    assert [fit(lab, gpu=gpu).verdict for gpu in ("4", "5", "v100:3")] == ["yes", "no", "no"]


@pytest.mark.parametrize(
    ("key", "mib", "gib"),
    [
        ("gpu/a10", 23028, [24]),
        ("gpu", 15360, [16]),
        ("gpu/h100", 81559, [80]),
        ("gpu/h200", 143771, [141]),
        ("gpu/rtx-2080-ti", 11264, [11]),
        ("gpu/a100-pcie-40gb", None, [40]),
        ("gpu-mig/3g.40gb", None, [40]),
        ("gpu/l40s", None, [48]),
        ("gpu/h100-nvl", None, [94]),
        ("gpu/a100", None, [40, 80]),
        ("gpu/z9", None, []),
        ("gpu/rtx2080ti", None, [11]),
        ("gpu/a5000", None, [24]),
        ("gpu/a10-4q", None, [4]),
        ("gpu/rtx-4090-laptop-gpu", None, []),
    ],
)
def test_a_card_goes_by_its_nominal_size(key, mib, gib):
    assert card_sizes(key, mib and mib * MIB) == tuple(size * GIB for size in gib)


def test_a_model_in_several_sizes_is_unknown_where_that_decides():
    lab = cluster(node("g1", {"gpu/a100": 1}))
    assert [fit(lab, gpu_mem=size).verdict for size in ("40G", "80G", "90G")] == ["yes", "unknown", "no"]
    assert misses(fit(lab, gpu_mem="80G")) == {"g1": "its a100 GPUs have 40 GiB or 80 GiB, and it does not say which"}
    told = cluster(node("g1", {"gpu/a100": 1}, resource_info={"gpu/a100": ResourceInfo(device_memory=80 * GIB)}))
    assert fit(told, gpu_mem="80G").verdict == "yes"


def test_what_is_unknown_matters_only_if_nothing_else_rules_the_node_out():
    unknown = Ledger.of(total=8 * CORE, allocatable=8 * CORE, allocated=None, usable=True)
    lab = cluster(node("n", {"gpu": 2}, ledgers={"cpu": unknown}))
    cases = {"cpu": "8"}, {"cpu": "9"}, {"gpu": "a100:2"}, {"gpu": "a100:3"}, {"gpu": "2"}, {"cpu": "1", "mem": "1T"}
    assert [fit(lab, **typed).verdict for typed in cases] == ["unknown", "no", "unknown", "no", "yes", "no"]


def test_a_cluster_that_was_not_fully_read_never_says_no():
    small = cluster(node("n"))
    partial = replace(small.snapshot, warnings=(Gap.NODES_INCOMPLETE.notice("cut off"),))
    for other in down(), replace(small, status="stale"), replace(small, status="partial", snapshot=partial):
        answer = fit(small, other, cpu="64")
        assert answer.verdict == "unknown"
        assert answer.could_ever_fit is None
    assert fit(replace(small, status="stale"), cpu="1").verdict == "unknown"
    answer = fit(small, down(), cpu="1")
    assert answer.verdict == "yes"
    assert "clusters" in answer.unchecked


def test_totals_can_say_no_but_never_yes():
    totals = {key: Total(total=16, free=4, restricted=0) for key in ("gpu", "cpu")}
    centre = cluster(nodes=None, jobs=None, queues=None, totals=totals)
    cases = {"gpu": "4"}, {"gpu": "5"}, {"gpu": "3", "nodes": "2"}, {"npu": "1"}, {"mem": "1G"}
    assert [fit(centre, **typed).verdict for typed in cases] == ["unknown", "no", "no", "no", "unknown"]
    assert [fit(centre, gpu=count).could_ever_fit for count in ("5", "17")] == [None, False]


def test_memory_that_is_not_scheduled_is_held_against_the_total():
    memory = Ledger.of(total=64 * GIB, allocatable=64 * GIB, allocated=None, usable=True, scheduled=False)
    lab = cluster(node("n", ledgers={"memory": memory}))
    answer = fit(lab, mem="64G")
    assert answer.verdict == "yes"
    assert answer.places[0].free == {"memory": None}
    assert "memory" in answer.unchecked
    assert fit(lab, mem="65G").verdict == "no"


def test_restrictions_need_tolerating_unless_named_after_what_is_asked():
    def tainted(name, key):
        taint = Restriction(kind="taint", key=key, value="x", effect="NoSchedule")
        info = {"gpu": ResourceInfo(native_name="nvidia.com/gpu")}
        return node(name, {"gpu": 1}, state="restricted", restrictions=(taint,), resource_info=info)

    lab = cluster(tainted("own", "nvidia.com/gpu"), tainted("team", "team"), scheduler="kubernetes")
    assert places(fit(lab, gpu="1")) == ["own"]
    assert fit(lab, cpu="1").verdict == "no"
    assert fit(lab, cpu="1").could_ever_fit is False
    for tolerate, found in ("team", 1), ("team=x:NoSchedule", 1), ("team=y", 0), ("team:NoExecute", 0), ("*", 2):
        assert len(fit(lab, cpu="1", tolerate=tolerate).places) == found


def test_a_reserved_part_of_a_node():
    gpus = Ledger.of(total=4, allocatable=4, allocated=0, usable=True, restricted=3)
    lab = cluster(
        node("n", ledgers={"gpu": gpus}, restrictions=(Restriction(kind="reservation", key="ml"),), queues=("ml",))
    )
    assert fit(lab, gpu="1").verdict == fit(lab, gpu="4", tolerate="ml").verdict == "yes"
    assert misses(fit(lab, gpu="2")) == {"n": "only 1 GPU free to all (the rest is restricted: ml)"}


def test_the_default_role_spans_all_agents_though_no_framework_uses_it():
    lab = cluster(node("a", queues=("ml",)), node("b"), queues=(Queue(name="ml", state="open", all_nodes=True),))
    assert [(place.queue, place.nodes) for place in fit(lab, cpu="1", nodes="2").places] == [("*", ("a", "b"))]


def reserved_agent(*roles):
    gpus = Ledger.of(total=4, allocatable=4, allocated=0, usable=True, restricted=3)
    kept = tuple(Restriction(kind="reservation", key=role) for role in roles)
    queues = [
        Queue(name=name, state="open", all_nodes=True, default=name == "*", quota=quota, quota_used={})
        for name, quota in {"*": {}, "ml": {"cpu": CORE}, "ml/train": {}, "web": {}}.items()
    ]
    return cluster(node("n", ledgers={"gpu": gpus}, restrictions=kept, queues=roles), queues=tuple(queues))


def test_a_role_s_reservation_is_only_for_it_and_the_roles_below():
    lab = reserved_agent("ml")
    assert [fit(lab, gpu="4", tolerate=key).places[0].queue for key in ("ml", "*")] == ["ml", "ml"]
    assert [fit(lab, gpu="4", tolerate="ml", queue=name).verdict for name in ("ml/train", "web")] == ["yes", "no"]
    assert fit(lab, gpu="1", tolerate="ml", queue="web").verdict == "yes"
    assert fit(lab, gpu="1", cpu="2", tolerate="ml").places[0].queue == "*"
    assert misses(fit(lab, cpu="2", queue="ml/train")) == {"n": "the quota of role ml is 1 CPU in all"}


@pytest.mark.parametrize("key", ["ml", "*"])
def test_how_roles_split_an_agent_is_unknown(key):
    lab = reserved_agent("ml", "web")
    assert [fit(lab, gpu=count, tolerate=key).verdict for count in "145"] == ["yes", "unknown", "no"]


def test_a_taint_named_after_the_resource_hides_no_doubt():
    taint, info = Restriction(kind="taint", key="nvidia.com/gpu"), ResourceInfo(native_name="nvidia.com/gpu")
    tainted = node("n", {"gpu/a100": 1}, state="restricted", restrictions=(taint,), resource_info={"gpu/a100": info})
    lab = cluster(tainted, scheduler="kubernetes")
    assert fit(lab, gpu_mem="80G").verdict == "unknown"
    assert misses(fit(lab, gpu="t4:1")) == {"n": "only a100 GPUs"}


def test_a_job_needs_a_pod_slot_or_a_cpu_without_asking():
    slots = {"other/pods": ResourceInfo(per_job=1)}
    assert misses(fit(cluster(node("n", {"other/pods": 2}, {"other/pods": 2}, resource_info=slots)), cpu="1")) == {
        "n": "no pod slots free"
    }
    roomy = cluster(node("n", {"other/pods": 2}, resource_info=slots))
    pods = (clustertop.Request(resources={"cpu": 10}, nodes=count, packed=True) for count in (2, 3))
    assert [clustertop.fit([roomy], request).verdict for request in pods] == ["yes", "no"]
    busy = cluster(node("n", {"gpu": 2}, {"cpu": 32}), scheduler="slurm")
    assert misses(fit(busy, gpu="1")) == {"n": "2 GPUs free but no CPUs"}


def test_the_best_place_strands_the_fewest_accelerators():
    lab = cluster(node("idle", {"gpu": 4}), node("nearly-full", {"gpu": 4}, {"gpu": 3}), node("plain"))
    assert [(*place.nodes, place.stranded) for place in fit(lab, gpu="1", cpu="32").places] == [
        ("nearly-full", 0),
        ("idle", 3),
    ]
    assert places(fit(lab, cpu="16")) == ["plain", "nearly-full", "idle"]


def test_nodes_come_from_one_cluster_and_one_queue_and_alike_if_possible():
    queues = (Queue(name="a", state="open"), Queue(name="b", state="open"))
    split = cluster(node("a1", queues=("a",)), node("b1", queues=("b",)), scheduler="slurm", queues=queues)
    answer = fit(split, cluster(node("x"), name="other"), cpu="1", nodes="2")
    assert answer.verdict == "no"
    assert answer.could_ever_fit is False
    assert answer.misses[0].reasons[0].message == "room for only 1 node of the 2 in one partition"
    mixed = cluster(node("t1", {"gpu/t4": 1}), node("a1", {A100: 8}), node("a2", {A100: 8}))
    assert places(fit(mixed, gpu="1", nodes="2")) == ["a1 a2"]
    assert places(fit(mixed, gpu="1", nodes="3")) == ["t1 a1 a2"]


@pytest.mark.parametrize(
    ("rules", "message", "ever"),
    [
        ({"state": "closed"}, "partition q takes no new jobs", True),
        ({"state": "stopped"}, "partition q starts no jobs", True),
        ({"max_time_seconds": 3600}, "partition q allows 1h, not 1h30m", False),
        ({"max_nodes": 1}, "partition q allows a job 1 node, not 2", False),
        ({"job_limits": {"gpu": 3}}, "partition q allows a job 3 GPUs at most", False),
        ({"quota": {"gpu": 8}, "quota_used": {"gpu": 5}}, "the quota of partition q has 3 GPUs left", True),
        ({"quota": {"gpu": 3}, "quota_used": {}}, "the quota of partition q is 3 GPUs in all", False),
        ({"access": Access(users=("u2",))}, "partition q is only for the users u2", False),
        ({"access": Access(denied_groups=("g2",))}, "partition q bars the groups g2", False),
    ],
)
def test_a_queue_can_keep_a_job_out(rules, message, ever):
    nodes = [node(name, {A100: 4}, queues=("q",)) for name in "ab"]
    viewer, typed = Viewer(user="u1", groups=("g1", "g2")), {"gpu": "a100:2", "nodes": "2", "time": "90m"}
    shut = Queue(**{"name": "q", "state": "open", "default": True, **rules})
    answer = fit(cluster(*nodes, scheduler="slurm", viewer=viewer, queues=(shut,)), **typed)
    assert misses(answer)["a"] == message
    assert answer.verdict == "no"
    assert answer.could_ever_fit == ever
    other = Queue(name="other", state="open", all_nodes=True)
    assert (
        fit(cluster(*nodes, scheduler="slurm", viewer=viewer, queues=(shut, other)), **typed).places[0].queue == "other"
    )


def test_a_queue_s_minimum_keeps_a_small_job_out():
    least = Limit(scope="queue", owner="q", per="job", resource="nodes", bound=4, kind="minimum")
    queues = (Queue(name="q", state="open", all_nodes=True),)
    answer = fit(cluster(node("a"), node("b"), scheduler="slurm", queues=queues, limits=(least,)), cpu="1", nodes="2")
    assert misses(answer)["a"] == "partition q: a job needs at least 4 nodes"
    assert answer.could_ever_fit is False


def test_what_cannot_be_seen_of_a_queue_is_listed():
    queue = Queue(name="q", state="open", all_nodes=True, access=Access(accounts=("x",)), notes=(Notice("qos", "y"),))
    lab = cluster(node("n"), scheduler="slurm", queues=(queue,), jobs=(waiting("1", queues=("q",), count=3),))
    answer = fit(lab, cpu="1")
    assert answer.verdict == "unknown"
    assert [doubt.code for doubt in answer.doubts] == ["access"]
    assert {"queue_rules", "priority"} <= set(answer.unchecked)
    assert answer.places[0].waiting_jobs == 3
    assert misses(fit(lab, cpu="1", queue="qq")) == {None: "has no partition qq; did you mean 'q'?"}


def test_a_full_namespace_is_not_swapped_for_another():
    full = Queue(name="mine", state="open", all_nodes=True, quota={"cpu": CORE}, quota_used={"cpu": CORE})
    queues = full, Queue(name="theirs", state="open", all_nodes=True, quota={})
    lab = cluster(node("n"), scheduler="kubernetes", viewer=Viewer(queue="mine"), queues=queues)
    assert fit(lab, cpu="1").verdict == "no"
    assert fit(lab, cpu="1", queue="theirs").verdict == "yes"


def test_when_time_limits_release_enough():
    nodes = node("a", {"gpu": 4}, {"gpu": 4, "memory": 200}), node("b", {"gpu": 4}, {"gpu": 4})
    jobs = (
        running("1", "a", {"gpu": 1}, 1),
        running("2", "a", {"gpu": 2}, 3),
        running("3", "a", {"gpu": 1, "memory": 200}, 9),
        running("4", "b", {"gpu": 2}, 5),
        running("5", "b", {"gpu": 2}, None),
    )
    lab = cluster(*nodes, jobs=jobs)
    cases = {"gpu": "1"}, {"gpu": "2"}, {"gpu": "2", "mem": "100G"}, {"gpu": "2", "nodes": "2"}, {"gpu": "4"}
    assert [fit(lab, **typed).released_by for typed in cases] == [NOW + hours * HOUR for hours in (1, 3, 5, 5, 9)]
    assert fit(lab, gpu="4", nodes="2").released_by is None


def test_a_broken_card_or_node_may_come_back():
    sick = Ledger.of(total=8, allocatable=5, allocated=0, usable=True)
    assert fit(cluster(node("n", ledgers={"gpu": sick})), gpu="8").could_ever_fit
    assert fit(cluster(node("n", {"gpu": 8}, state="down")), gpu="8").could_ever_fit
    assert fit(cluster(node("n", {"gpu": 8}, state="down")), gpu="9").could_ever_fit is False


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 32), st.sampled_from(["ready", "ready", "down"])), max_size=6),
    st.tuples(st.integers(0, 5), st.integers(1, 33), st.integers(1, 4), st.booleans()),
)
def test_a_yes_is_exactly_when_counting_finds_room(shapes, asked):
    gpus, cpus, tasks, packed = asked
    nodes = [node(f"n{i}", {"gpu": 4}, {"gpu": g, "cpu": c}, state=state) for i, (g, c, state) in enumerate(shapes)]
    room = [min((4 - g) // gpus if gpus else 99, (32 - c) // cpus) for g, c, state in shapes if state == "ready"]
    request = clustertop.Request(resources={"gpu": gpus, "cpu": cpus * CORE}, nodes=tasks, packed=packed)
    answer = clustertop.fit([cluster(*nodes)], request)
    assert answer.verdict == ("yes" if sum(room if packed else map(bool, room)) >= tasks else "no")
    assert answer.places or answer.misses
    assert sum(count.nodes for count in answer.clusters[0].obstacles) == len(nodes)


def test_no_reports_are_no_answer():
    answer = clustertop.fit([], clustertop.Request(resources={"gpu": 1}))
    assert answer.verdict == "unknown"
    assert answer.could_ever_fit is None
