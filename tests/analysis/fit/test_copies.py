"""Sweeps, arrays and a choice of models. The real schedulers' tests submit them; these pin what those cannot reach."""

from functools import cache
from itertools import combinations
from random import Random

import pytest

import clustertop
from clustertop.analysis.fit import filling, submits
from clustertop.analysis.fit.parse import parse_request
from clustertop.answers.fit import fit_lines
from clustertop.model import ConfigError, Limit, Queue
from clustertop.model.job_array import JobArray
from clustertop.model.site_rules import SiteRules
from clustertop.render.text import Look
from clustertop.sources.job_files import job_file_of
from tests.support.fit_clusters import cluster, down, fit, node, places, waiting
from tests.support.pbs_samples import OPEN, judge, vnode
from tests.support.pbs_samples import cluster as pbs_cluster

EVERYWHERE = Queue(name="q", state="open", all_nodes=True, quota={})


def slurm(*nodes, name="lab", queues=(EVERYWHERE,), **fields):
    return cluster(*nodes, name=name, scheduler="slurm", queues=queues, **fields)


def limit(resource, bound, owner="q", **fields):
    return Limit(scope="queue", owner=owner, per="all", resource=resource, bound=bound, used=0, **fields)


def dealt(answer):
    return [(place.cluster, " ".join(place.nodes), place.copies) for place in answer.places]


def array(*reports, directives):
    script = f"#!/bin/sh\n#SBATCH --gres=gpu:1 --mem=1G {directives}\n"
    return clustertop.fit(reports, job_file_of("job.sh", script.encode()).request)


def arrays(answer):
    return [place.submit.options["array"] for place in answer.places]


def test_the_preferred_model_comes_first_whatever_the_cluster():
    older, newer = cluster(node("a", {"gpu/a100": 2}), name="old"), cluster(node("h", {"gpu/h100": 8}), name="new")
    assert places(fit(older, newer, gpu="h100,a100:2")) == ["h", "a"]
    assert places(fit(older, newer, gpu="a100, h100:2")) == ["a", "h"]
    assert places(fit(older, newer, gpu="a100,h100:4")) == ["h"]


def test_one_job_gets_one_model():
    answer = fit(cluster(node("mixed", {"gpu/a100": 1, "gpu/h100": 1})), gpu="a100,h100:2")
    assert answer.verdict == "no"
    assert answer.could_ever_fit is False
    assert [miss.node for miss in answer.misses] == ["mixed"]


def test_a_choice_can_fit_later_if_any_model_can():
    assert fit(cluster(node("h", {"gpu/h100": 2}, {"gpu/h100": 1})), gpu="a100,h100:2").could_ever_fit


@pytest.mark.parametrize("text", ["a100:2,h100:2", "a100,", ",a100", "a100,2", "2,a100", "a100,,h100", "2xa100,h100"])
def test_what_is_no_choice_of_models_is_refused(text):
    with pytest.raises(ConfigError):
        parse_request({"gpu": text})


@pytest.mark.parametrize(("copies", "verdict", "placed"), [(3, "yes", 3), (5, "yes", 5), (6, "no", 5)])
def test_copies_add_up_over_clusters(copies, verdict, placed):
    fleet = cluster(node("a", {"gpu": 4}), name="one"), cluster(node("b", {"gpu": 7}), name="two")
    answer = fit(*fleet, gpu="2", copies=str(copies))
    assert answer.verdict == verdict
    assert sum(place.copies for place in answer.places) == placed
    assert answer.places[0].cluster == "two"


def test_one_copy_has_one_place():
    assert len(fit(cluster(node("a"), node("b")), cpu="1", copies="1").places) == 1


def test_a_cluster_that_is_down_may_have_room_for_the_rest():
    assert fit(cluster(node("a", {"gpu": 2})), down(), gpu="1", copies="3").verdict == "unknown"
    assert fit(cluster(node("a", {"gpu": 2})), down(), gpu="1", copies="2").verdict == "yes"


def test_limits_that_cannot_be_seen_leave_a_sweep_in_doubt():
    answer = fit(cluster(node("a"), jobs=(waiting("2", waits_for="limit"),)), cpu="1", copies="3")
    assert answer.verdict == "unknown"
    assert dealt(answer) == [("lab", "a", 3)]


@pytest.mark.parametrize("bounded", [limit("gpu", 3), limit("jobs", 3), limit("submitted_jobs", 3, beyond="refused")])
def test_copies_keep_within_a_limit(bounded):
    lab = cluster(node("a", {"gpu": 8}), queues=(EVERYWHERE,), limits=(bounded,), limits_read="everybody")
    answer = fit(lab, gpu="1", queue="q", copies="8")
    assert answer.verdict == "no"
    assert dealt(answer) == [("lab", "a", 3)]


def test_queues_that_share_nodes_count_them_once_and_name_them():
    queues = [Queue(name=name, state="open", default=name == "wide", quota={}) for name in ("wide", "narrow")]
    nodes = node("both", {"gpu": 2}, queues=("wide", "narrow")), node("own", {"gpu": 2}, queues=("wide",))
    answer = fit(slurm(*nodes, queues=queues, limits=(limit("gpu", 2, "wide"),)), gpu="1", mem="1G", copies="9")
    named = {place.queue: (place.submit.options.get("nodelist"), place.copies) for place in answer.places}
    assert named == {"wide": ("own", 2), "narrow": (None, 2)}


def test_copies_without_a_cpu_or_memory_still_share_the_node_s():
    (place,) = fit(slurm(node("a", {"gpu": 8, "cpu": 4, "memory": 8})), gpu="1", copies="8").places
    assert place.lines == ("for _ in $(seq 4); do sbatch --partition=q --mem=2G --gres=gpu:1 job.sh; done",)


def test_copies_of_several_nodes_are_packed_so_that_none_is_lost():
    lab = slurm(*(node(name, {"gpu": 2}) for name in "abc"))
    answer = fit(lab, gpu="1", mem="1G", nodes="2", copies="3")
    assert answer.verdict == "yes"
    assert {frozenset(place.submit.options["nodelist"]) - {","} for place in answer.places} == {
        frozenset(pair) for pair in ("ab", "ac", "bc")
    }


def test_pods_with_a_host_port_get_a_node_each():
    manifest = b"spec: {containers: [{ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 1}}}]}"
    request = parse_request({"copies": "3"}, job_file_of("pod.yaml", manifest).request)
    answer = clustertop.fit(
        [cluster(node("a"), node("b"), scheduler="kubernetes", shows_placement_rules=True)], request
    )
    assert answer.verdict == "no"
    assert sum(place.copies for place in answer.places) == 2


def test_the_work_grows_with_the_nodes_and_not_with_the_copies(monkeypatch):
    batches, place = [], filling.Filling._place
    monkeypatch.setattr(filling.Filling, "_place", lambda *args: batches.append(1) or place(*args))
    lab = slurm(*(node(f"n{number}", {"cpu": 1000}) for number in range(10)))
    assert fit(lab, cpu="1", mem="1M", copies="10000").verdict == "yes"
    assert len(batches) == 10


@pytest.mark.parametrize(
    ("indices", "verdict", "parts"),
    [
        ("0-3", "yes", ["0-3"]),
        ("1-99%4", "yes", ["1-99%4"]),
        ("0-20:4", "yes", ["0-12:4", "16-20:4"]),
        ("1,3,3,7-10", "yes", ["1,3,7,8", "9,10"]),
        ("1-60%6", "yes", ["1-40%4", "41-60%2"]),
        ("1-7", "no", ["1-4", "5-6"]),
    ],
)
def test_an_array_is_judged_as_copies(indices, verdict, parts):
    fleet = slurm(node("a", {"gpu": 2}), name="small"), slurm(node("b", {"gpu": 4}), name="large")
    answer = array(*fleet, directives=f"--array={indices}")
    assert answer.verdict == verdict
    assert arrays(answer) == parts
    assert {place.submit.times for place in answer.places} == {1}


def test_an_index_that_slurm_refuses_by_default_is_a_doubt():
    assert array(slurm(node("a", {"gpu": 4})), directives="--array=0-1001%2").verdict == "unknown"


def test_an_array_stays_with_its_own_scheduler():
    assert array(cluster(node("a", {"gpu": 4}), scheduler="kubernetes"), directives="--array=0-1").verdict == "no"


def test_an_array_takes_no_further_number_of_copies():
    with pytest.raises(ConfigError, match="array already says"):
        parse_request({"copies": "2"}, job_file_of("job.sh", b"#SBATCH -a 1-3\n").request)


@pytest.mark.parametrize(
    ("options", "verdict", "words"),
    [
        ("-J 1-9:2", "no", "-J 1-3:2"),
        ("-J 1-9%2", "yes", "-J 1-9%2"),
        ("-J 1-9 -W max_run_subjobs=2", "yes", "-J 1-9 -W max_run_subjobs=2"),
    ],
)
def test_a_pbs_array_is_judged_as_copies(options, verdict, words):
    answer = judge(pbs_cluster("openpbs", {"a": vnode("a")}, {}, {"work": OPEN}, {}), f"-l select=1:ncpus=4 {options}")
    assert answer.verdict == verdict
    assert answer.places[0].lines == (f"qsub -q work -l select=1:ncpus=4 {words} job.sh",)


def test_the_tasks_of_an_array_are_cut_across_its_ranges():
    assert str(JobArray.of([range(10, 13), range(0, 5, 2)]).tasks(2, 3)) == "4,10-11"


def test_a_sweep_that_falls_short_says_what_starts_and_what_stops_the_rest():
    text = "\n".join(fit_lines(fit(slurm(node("a", {"gpu": 5})), gpu="2", mem="1G", copies="3"), Look()))
    assert text.startswith("No: only 2 of the 3 copies can start now")
    assert "for _ in $(seq 2); do sbatch" in text
    assert "a: only 1 GPU free" in text


@pytest.mark.parametrize("typed", [{"gpu": "1"}, {"gpu": "a100:1", "mem": "8G"}, {"cpu": "2"}, {"gpu_mem": "24G"}])
def test_places_that_share_a_submit_would_each_have_written_it(monkeypatch, typed):
    reports = clustertop.collect("demo:?at=2026-01-05T10:00:00Z")
    shared = fit(*reports, **typed).places
    monkeypatch.setattr(submits.SubmitWriter, "shared", submits.SubmitWriter.write)
    assert fit(*reports, **typed).places == shared


def test_alike_places_share_one_submit():
    first, second = fit(slurm(node("n1"), node("n2", held={"memory": 9})), cpu="1", mem="1G").places
    assert first.submit is second.submit


def two_queues(*nodes, **fields):
    queues = [Queue(name=name, state="open", quota={}) for name in "qr"]
    return slurm(*nodes, queues=queues, limits_read="everybody", **fields)


def test_a_packing_that_falls_short_is_no_proof():
    """All three start if r takes the one node that it has, but the sweep gives that node to q."""
    nodes = [node(name, {"gpu": 1}, queues=tuple(queues)) for name, queues in (("a", "qr"), ("b", "qs"), ("c", "qs"))]
    queues = [Queue(name=name, state="open", quota={}) for name in "qrs"]
    limits = limit("gpu", 1), limit("gpu", 1, owner="s")
    report = slurm(*nodes, queues=queues, limits=limits, limits_read="everybody")
    answer = fit(report, gpu="1", mem="1G", copies="3")
    assert answer.verdict == "unknown"
    assert "another packing" in " ".join(fit_lines(answer, Look(width=200)))
    assert fit(report, gpu="1", mem="1G", copies="4").verdict == "no"


@pytest.mark.parametrize("seed", range(25))
def test_a_no_holds_for_every_packing(seed):
    dice = Random(seed)
    sizes, queues = [dice.choice([1, 2, 3]) for _ in range(4)], [dice.choice(["q", "r", "qr", "qr"]) for _ in range(4)]
    bounds, width = {name: dice.choice([1, 2, 4, 99]) for name in "qr"}, dice.choice([1, 2, 2, 3])
    nodes = [node(f"n{index}", {"gpu": sizes[index]}, queues=tuple(queues[index])) for index in range(4)]
    report = two_queues(*nodes, limits=tuple(limit("jobs", bound, owner=name) for name, bound in bounds.items()))
    ways = [
        (name, chosen) for name in "qr" for chosen in combinations([i for i in range(4) if name in queues[i]], width)
    ]

    @cache
    def most(free, q, r):
        return max(
            (
                1
                + most(tuple(size - (i in chosen) for i, size in enumerate(free)), q - (name == "q"), r - (name == "r"))
                for name, chosen in ways
                if (q if name == "q" else r) and all(free[i] for i in chosen)
            ),
            default=0,
        )

    best = most(tuple(sizes), bounds["q"], bounds["r"])
    asked = {"gpu": "1", "mem": "1G", "nodes": str(width)}
    assert not best or fit(report, **asked, copies=str(best)).verdict != "no"
    assert fit(report, **asked, copies=str(best + 1)).verdict != "yes"
    assert fit(report, **asked, copies="13").verdict == "no"


@pytest.mark.parametrize(
    ("rules", "indices", "verdict"),
    [
        ({"array_indices": 5000}, "0-4999%2", "yes"),
        ({"array_indices": 5000}, "0-5000%2", "no"),
        ({"array_indices": 10}, "9-10", "no"),
        ({"array_indices": 5000, "array_tasks": 10}, "4000-4009%2", "yes"),
        ({"array_indices": 5000, "array_tasks": 10}, "0-10%2", "no"),
    ],
)
def test_an_array_is_held_to_the_sites_bounds(rules, indices, verdict):
    report = slurm(node("a", {"gpu": 4}), site_rules=SiteRules(enforced=(), **rules))
    answer = array(report, directives=f"--array={indices}")
    assert answer.verdict == verdict
    assert answer.could_ever_fit is (verdict == "yes")
    assert bool(answer.places) is (verdict == "yes")
