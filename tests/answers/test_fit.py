"""The text of `fit`'s answer."""

import shutil
from zoneinfo import ZoneInfo

import pytest

from clustertop.answers.fit import fit_lines
from clustertop.model import Ledger, Limit, Notice, Queue, Restriction
from clustertop.model.queue import Access
from clustertop.model.reservation import Reservation
from clustertop.model.units import times_shown_in
from clustertop.render.text import Look
from tests.support.fit_clusters import HOUR, NOW, cluster, fit, misses, node, places
from tests.support.slurm_output import DATA

TEAM = (Restriction(kind="reservation", key="team"),)
PARTLY_RESERVED = Ledger(total=4, allocatable=4, allocated=0, unavailable=0, free=4, restricted=3)


def advises_tolerating(host):
    return any("--tolerate KEY" in line for line in fit_lines(fit(cluster(host), gpu="2"), Look()))


@pytest.mark.parametrize(
    "host",
    [
        node("whole", {"gpu": 4}, state="restricted", restrictions=TEAM),
        node("partly", ledgers={"gpu": PARTLY_RESERVED}, restrictions=TEAM),
    ],
    ids=lambda host: host.name,
)
def test_tolerating_is_advised_where_only_a_restriction_is_in_the_way(host):
    assert advises_tolerating(host)


def test_the_word_restricted_in_a_nodes_reason_is_no_restriction():
    assert not advises_tolerating(node("a", {"gpu": 4}, state="down", reason=Notice("down", "power is restricted")))


def before_maintenance():
    nodes = [node(name, {"gpu/a100": cards}, queues=("main",)) for name, cards in (("large", 4), ("small", 1))]
    maintenance = Reservation(
        name="maint",
        starts_at=NOW + HOUR,
        ends_at=NOW + 2 * HOUR,
        nodes=("large", "small"),
        access=Access(users=("root",)),
    )
    queues = (Queue(name="main", state="open"),)
    return cluster(*nodes, scheduler="slurm", queues=queues, reservations=(maintenance,))


def test_a_time_in_a_reason_is_in_the_viewers_zone():
    with times_shown_in(ZoneInfo("Asia/Tokyo")):
        assert "maint begins at 2026-01-05 20:00 JST" in misses(fit(before_maintenance(), gpu="2", time="8h"))["large"]


def test_of_a_node_that_is_too_small_it_is_not_told_whom_it_is_kept_for():
    assert misses(fit(before_maintenance(), gpu="2", time="8h"))["small"] == "only 1 GPU in all"


def test_a_card_of_unknown_model_is_not_called_by_the_model_that_is_asked_for():
    assert misses(fit(cluster(node("a", {"gpu": 2}, {"gpu": 1})), gpu="v100:2"))["a"] == "only 1 GPU free"


def with_unlisted_queue(scheduler, queues):
    nodes = node("a", queues=("secret",)), node("b", {"cpu": 4}, queues=("main",))
    return cluster(*nodes, scheduler=scheduler, queues=queues)


@pytest.mark.parametrize("scheduler", ["slurm", "openpbs", "torque"])
def test_a_queue_that_is_left_out_of_the_list_carries_no_yes(scheduler):
    site = with_unlisted_queue(scheduler, (Queue(name="main", state="open"),))
    assert places(fit(site, cpu="1", mem="1G")) == ["b"]
    answer = fit(site, cpu="8", mem="1G")
    assert answer.verdict == "unknown"
    assert places(answer) == ["a"]
    assert "secret, whose rules are hidden" in answer.doubts[0].message
    assert fit(site, cpu="4", mem="1G", copies="2").verdict == "unknown"


def test_an_empty_list_of_queues_hides_them_all():
    assert fit(with_unlisted_queue("slurm", ()), cpu="8", mem="1G").verdict == "unknown"


def test_a_list_of_nodes_alone_is_no_sign_of_a_queues_rules():
    assert fit(with_unlisted_queue("slurm", None), cpu="8", mem="1G").verdict == "yes"


def test_a_partition_that_slurmrestd_hides_gives_no_yes_and_is_not_called_unseen(cli, tmp_path):
    for saved in (DATA / "24.11").glob("rest-*.json"):
        shutil.copy(saved, tmp_path)
    result = cli("fit", "--cpu", "1", "--queue", "secret", "--from", tmp_path, status=3)
    assert result.stdout.startswith("There is room, but")
    assert "was seen" not in result.stderr


@pytest.mark.parametrize(("per", "code"), [("job", "queue"), ("all", "limit")])
def test_a_queues_bound_on_what_is_held_together_counts_as_a_limit(per, code):
    limit = Limit(scope="queue", owner="main", per=per, resource="gpu", bound=1, used=0, native_name="bound")
    queues = (Queue(name="main", state="open"),)
    site = cluster(node("a", {"gpu": 4}, queues=("main",)), scheduler="openpbs", queues=queues, limits=(limit,))
    (count,) = fit(site, gpu="2").clusters[0].obstacles
    assert count.code == code
