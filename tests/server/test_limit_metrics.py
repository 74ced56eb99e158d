from clustertop.model import Job, Limit
from clustertop.render.metrics.fleet import MOST_LIMITS, cluster_lines, fleet_page
from clustertop.server.redaction import Redactor
from tests.support.fit_clusters import cluster, node
from tests.support.prometheus import Scrape

MARKERS = "annmarker", "bobmarker", "teammarker"


def account(name, bound=8000, used=6000, **fields):
    return Limit(scope="account", owner=name, per="all", resource="cpu", bound=bound, used=used, **fields)


def campus(*limits):
    limits = limits or (
        account("teammarker"),
        account("annmarker"),
        Limit(scope="qos", owner="normal", per="user", subject="annmarker", resource="gpu", bound=4, used=3),
        Limit(scope="user", owner="bobmarker", per="all", resource="gpu", bound=4, used=0),
    )
    limited = {"state": "pending", "waits_for": "limit", "requested": {"gpu": 2}, "user": "annmarker"}
    jobs = Job(id="1", account="teammarker", **limited), Job(id="2", account="annmarker", **limited)
    return cluster(node("g1", {"gpu/a100": 4}), scheduler="slurm", jobs=jobs, limits=limits, limits_read="everybody")


def scrape(report, *, per_user=False, names=True):
    return Scrape(b"".join(fleet_page([cluster_lines(report, per_user)], names=names)))


def test_a_limit_has_its_bound_its_use_and_its_rest_in_base_units():
    page = scrape(campus())
    assert [page.value(f"clustertop_limit_{name}", owner="teammarker") for name in ("bound", "used", "left")] == [
        8,
        6,
        2,
    ]


def test_limited_work_is_counted_by_cluster_and_by_account():
    page = scrape(campus())
    assert page.value("clustertop_accelerators_waiting_on_limits", model="any") == 4
    assert page.value("clustertop_accelerators_waiting", model="any") == 0
    assert page.value("clustertop_account_accelerators", account="teammarker", state="waiting_on_limits") == 2


def test_no_series_names_a_user_unless_that_is_asked_for():
    assert [name for name in MARKERS if name in scrape(campus()).text] == ["teammarker"]
    assert scrape(campus(), per_user=True).value("clustertop_limit_left", subject="annmarker") == 1


def test_the_page_for_other_users_of_the_machine_names_nobody():
    assert "marker" not in scrape(campus(), per_user=True, names=False).text


def test_hidden_names_stay_hidden():
    page = scrape(Redactor(hides_names=True).report(campus()), per_user=True)
    assert len(page.series("clustertop_limit_left")) == 4
    assert "marker" not in page.text


def test_only_the_tightest_of_very_many_limits_get_series():
    roomy = [account(f"a{number}", used=0) for number in range(MOST_LIMITS + 4)]
    page = scrape(campus(*roomy, account("full", used=8000)))
    assert len(page.series("clustertop_limit_left")) == MOST_LIMITS
    assert page.value("clustertop_limit_left", owner="full") == 0
    assert page.value("clustertop_limits_omitted") == 5


def test_an_unknown_use_has_no_series():
    page = scrape(campus(account("unseen", used=None)))
    assert page.value("clustertop_limit_bound") == 8
    assert not page.series("clustertop_limit_left")
