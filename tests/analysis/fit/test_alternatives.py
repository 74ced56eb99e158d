"""What `fit` and `why` say of limits, and the changes that they offer, with a policy that knows no scheduler."""

import dataclasses

import pytest
from msgspec.structs import replace

from clustertop.analysis.fit import alternatives
from clustertop.analysis.fit.parse import parse_request
from clustertop.analysis.fit.search import search
from clustertop.analysis.why.explain import explain
from clustertop.answers.fit import fit_lines, joining_advice
from clustertop.answers.why import why_lines
from clustertop.model import Access, Limit, Notice, Queue, Restriction, Viewer
from clustertop.model.job import Queueing
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.reservation import Reservation
from clustertop.policy import Cause, Charge, Choice, Policy, Submit
from clustertop.policy.obstacle import refusal
from clustertop.render.text import Look
from tests.support.fit_clusters import HOUR, NOW, cluster, node, places, waiting


class Campus(Policy):
    """It charges a job to its QOS, and keeps it off the nodes of a reservation into which it would run."""

    chooses_queue = True

    def candidate(self, bare, request, site, viewer):
        def on_node(part, node):
            for later in site.snapshot.reservations or ():
                if node.name in later.nodes and later.overlaps(NOW, request.time_limit_seconds):
                    return refusal(Cause.RESERVATION, "reservation", f"the reservation {later.name}", lasting=False)
            return part

        candidate = super().candidate(bare, request, site, viewer)
        charges = *candidate.charges, *map(Charge, site.limits("qos", request.qos or "normal"))
        return dataclasses.replace(candidate, charges=charges, on_node=on_node)

    def other_choices(self, request, site, viewer):
        return [Choice(qos=name) for name in ("tiny", "high") if site.limits("qos", name)]

    def submit(self, placement):
        qos = placement.request.qos
        return Submit(argv=(), manifest=f"{placement.queue.name} {qos} {dict(placement.assignments[0].devices)}")


def gpus_of(qos, bound, used=0):
    return Limit(scope="qos", owner=qos, per="user", subject="amara", resource="gpu", bound=bound, used=used)


def queue(name, **fields):
    return Queue(name=name, state="open", quota={}, **fields)


def campus(*nodes, limits=(), queues=None, **fields):
    nodes = nodes or [node("g1", {"gpu/a100": 8}, queues=("gpu",))]
    fields = {"limits_read": "everybody", "viewer": Viewer(user="amara"), **fields}
    return cluster(*nodes, limits=limits, queues=queues or (queue("gpu"),), **fields)


def fit(report, **typed):
    return search([report], parse_request(typed), lambda _: Campus())


def why(report, job):
    return explain([report], job, lambda _: Campus())


def offered(answer):
    return [alternative.message for alternative in answer.alternatives]


def text(lines):
    return " ".join(" ".join(lines).split())


AT_THE_LIMIT = gpus_of("normal", 4, 3), gpus_of("tiny", 1), gpus_of("high", 8)


def test_only_changes_that_start_are_offered():
    answer = fit(campus(limits=AT_THE_LIMIT), gpu="2")
    assert offered(answer) == ["starts now with the QOS high", "starts now with 1 GPU instead of 2"]
    assert answer.alternatives[0].lines == ("gpu high {'gpu/a100': 2}",)


def test_a_no_that_a_limit_gives_does_not_claim_that_there_is_no_room():
    assert fit_lines(fit(campus(limits=AT_THE_LIMIT), gpu="2"), Look())[0] == "No: a job with 2 GPUs cannot start now."


@pytest.mark.parametrize("left", range(2, 8))
def test_the_most_cards_that_start_are_offered(left):
    answer = fit(campus(limits=(gpus_of("normal", 8, 8 - left),)), gpu="8")
    assert offered(answer) == [f"starts now with {left} GPUs instead of 8"]


def test_a_job_files_cards_are_changed_where_it_counts_them():
    request = Request.of_parts([Part(tasks=2, per_task={"gpu": 8})])
    (alternative,) = search([campus()], request, lambda _: Campus()).alternatives
    assert alternative.message == "starts now with 4 GPUs instead of 8"


def test_another_model_is_offered():
    nodes = (
        node("a", {"gpu/a100": 2}, {"gpu/a100": 2}, queues=("gpu",)),
        node("h", {"gpu/h100": 2}, queues=("gpu",)),
        node("l", {"gpu/l4": 2}, state="down", queues=("gpu",)),
    )
    assert offered(fit(campus(*nodes), gpu="a100:2")) == ["starts now on h100 GPUs"]


@pytest.mark.parametrize(("access", "expected"), [(None, ["starts now in queue b"]), (Access(groups=("x",)), [])])
def test_another_queue_is_offered_if_it_is_known_to_admit_the_user(access, expected):
    nodes = node("a1", held={"cpu": 32}, queues=("a",)), node("b1", queues=("b",))
    assert offered(fit(campus(*nodes, queues=(queue("a"), queue("b", access=access))), cpu="1", queue="a")) == expected


def test_a_time_before_a_reservation_leaves_time_to_submit():
    later = Reservation(name="maint", starts_at=NOW + 2 * HOUR, nodes=("g1",))
    assert offered(fit(campus(reservations=(later,)), cpu="1", time="8h")) == ["starts now if it ends within 1h55m"]


def test_the_longest_time_that_a_budget_allows_is_offered():
    budget = replace(gpus_of("normal", 3 * 3600), counts="seconds")
    assert offered(fit(campus(limits=(budget,)), gpu="1", time="8h")) == ["starts now if it ends within 3h"]


def test_a_yes_has_no_alternatives():
    assert fit(campus(limits=AT_THE_LIMIT), gpu="1").alternatives == ()


def test_a_kind_of_change_that_uses_up_its_budget_costs_no_other(monkeypatch):
    monkeypatch.setattr(alternatives, "NODE_CHECKS", 1)
    assert offered(fit(campus(limits=AT_THE_LIMIT), gpu="2")) == ["starts now with 1 GPU instead of 2"]


def test_a_fully_read_cluster_leaves_nothing_unchecked():
    answer = fit(campus(), gpu="1")
    assert answer.unchecked == ()
    assert "Not checked:" not in fit_lines(answer, Look())


def test_a_yes_without_any_sign_of_limits_says_so_first():
    answer = fit(campus(limits_read="nobody"), gpu="1")
    assert answer.verdict == "yes"
    assert fit_lines(answer, Look())[0] == "Room now; no limits were read."


def test_a_job_that_waits_on_an_unread_limit_makes_room_no_yes():
    answer = fit(campus(limits_read="nobody", jobs=(waiting("7", waits_for="limit"),)), gpu="1")
    assert answer.verdict == "unknown"
    assert text(fit_lines(answer, Look())).startswith("There is room, but ")
    assert answer.places[0].lines


def test_the_default_queue_comes_first_and_gpu_nodes_last():
    nodes = (
        node("gpu", {"gpu": 1}, {"gpu": 1, "cpu": 31}, queues=("main",)),
        node("tight", held={"cpu": 31}, queues=("other",)),
        node("roomy", queues=("main",)),
    )
    answer = fit(campus(*nodes, queues=(queue("other"), queue("main", default=True))), cpu="1")
    assert places(answer) == ["roomy", "tight", "gpu"]


def test_several_nodes_for_cpu_work_have_no_gpus():
    nodes = node("g", {"gpu": 1}, {"gpu": 1, "cpu": 31}, queues=("gpu",)), *(node(n, queues=("gpu",)) for n in "ab")
    assert places(fit(campus(*nodes), cpu="1", nodes="2"))[0] == "a b"


@pytest.mark.parametrize(("waits_in", "is_advised"), [("gpu", True), ("other", False)])
def test_joining_is_advised_where_other_jobs_would_take_the_room(waits_in, is_advised):
    full = campus(node("g1", {"gpu": 1}, {"gpu": 1}, queues=("gpu",)), jobs=(waiting("1", queues=(waits_in,)),))
    assert bool(joining_advice(fit(full, gpu="1"))) == is_advised


def job_for(gpus, **fields):
    return waiting("9", {"gpu": gpus}, **{"user": "amara", "queues": ("gpu",), "waits_for": "limit", **fields})


@pytest.mark.parametrize(("reader", "holder"), [("amara", "You hold"), ("bjorn", "amara holds")])
def test_why_names_the_limit_with_its_numbers(reader, holder):
    answer = why(campus(limits=AT_THE_LIMIT, jobs=(job_for(2),), viewer=Viewer(user=reader)), "9")
    sentence = f"{holder} 3 of the 4 GPUs that the QOS normal allows each user, and this job asks for 2."
    assert sentence in text(why_lines(answer, Look()))
    assert offered(answer.jobs[0])[0] == "starts now with the QOS high"


def test_why_gives_the_numbers_of_a_shared_quota():
    quota = Limit(scope="queue", owner="gpu", per="all", resource="gpu", bound=4, used=3)
    (rule,) = why(campus(limits=(quota,), jobs=(job_for(2),)), "9").jobs[0].rules
    assert rule.message == "the quota of queue gpu has 1 GPU left of 4 GPUs, and this job asks for 2"


def test_why_says_never_when_the_job_alone_exceeds_a_limit():
    (job,) = why(campus(limits=AT_THE_LIMIT, jobs=(job_for(5),)), "9").jobs
    assert job.never == "the QOS normal allows each user 4 GPUs, and this job asks for 5"
    assert job.rules == ()


def test_why_names_a_later_reservation():
    later = Reservation(name="maint", starts_at=NOW + HOUR, nodes=("g1",))
    (job,) = why(campus(reservations=(later,), jobs=(job_for(1, waits_for="reservation"),)), "9").jobs
    assert [rule.message for rule in job.rules] == ["the reservation maint"]


def test_why_names_a_present_reservation():
    course = Restriction(kind="reservation", key="course")
    kept = node("g1", {"gpu": 1}, state="restricted", restrictions=(course,), queues=("gpu",))
    (rule,) = why(campus(kept, jobs=(job_for(1, waits_for="room"),)), "9").jobs[0].rules
    assert "course" in rule.message


def test_why_offers_nothing_for_a_limit_that_it_cannot_see():
    busy = node("g1", {"gpu": 8}, {"gpu": 7}, queues=("gpu",))
    assert why(campus(busy, jobs=(job_for(2),)), "9").jobs[0].alternatives == ()


def test_why_gives_the_schedulers_own_place_and_the_parts_of_the_priority():
    queueing = Queueing(place_in_line=2, priority_parts={"age": 200, "fair_share": 1000})
    lines = why_lines(why(campus(jobs=(job_for(1, waits_for="turn", priority=1200, queueing=queueing),)), "9"), Look())
    assert "In line:     number 3, in the scheduler's order" in lines
    assert "Priority:    1,200 (fair share 1,000, age 200)" in lines


def test_why_does_not_put_first_a_job_that_waits_for_its_turn():
    assert why(campus(jobs=(job_for(1, waits_for="turn"),)), "9").jobs[0].place_in_line is None


def test_why_dates_a_reason_that_the_figures_have_overtaken():
    job = job_for(1, waits_for="room", reason=Notice("Resources", "no node has room for it"))
    (told,) = why(campus(jobs=(job,)), "9").jobs
    assert told.has_room_now
    assert "That was at the scheduler's last try" in told.explanation


def test_why_says_that_one_node_with_room_is_not_enough_for_two():
    (job,) = why(campus(jobs=(job_for(1, nodes=2, waits_for="room"),)), "9").jobs
    assert job.shortfall == "room for only 1 node of the 2"


def test_no_job_of_the_demo_has_room_and_is_said_to_lack_it(cli):
    demo = "--from", "demo:?at=2026-01-05T10:00:00Z"
    (job,) = cli.json("why", "159968", *demo)["jobs"]
    assert job["nodes_with_room"] == ["rtx1", "rtx4"]
    assert job["reason"]["code"] == "stagein"
