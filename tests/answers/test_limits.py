"""The limits table: what binds a viewer, in agreement with `fit`."""

import pytest

import clustertop
from clustertop.analysis.fit.parse import parse_request
from clustertop.analysis.viewer import seen_by
from clustertop.answers.limits import LIMITS
from clustertop.model import Access, Allocation, Job, Limit, Queue, Viewer
from clustertop.model.site_rules import Account, Membership, SiteRules
from clustertop.render.text import Look
from clustertop.server.redaction import Redactor
from tests.support.fit_clusters import cluster, down, node

GPU = "gpu/a100"
DEMO_HPC = "--from", "demo:?at=2026-01-05T10:00:00Z", "--cluster", "demo-hpc"


def per_user(subject, bound, used):
    return Limit(
        scope="queue",
        owner="gpu",
        per="user",
        subject=subject,
        resource="gpu",
        bound=bound,
        used=used,
        native_name="max_run_res",
        variant="ngpus",
    )


def shared(owner, bound, used, scope="queue", **fields):
    return Limit(scope=scope, owner=owner, per="all", resource="gpu", bound=bound, used=used, **fields)


def job(job_id, user, gpus, state="running"):
    held = (Allocation("g1", {GPU: gpus}),) if state == "running" else ()
    return Job(id=job_id, user=user, queues=("gpu",), state=state, requested={GPU: gpus}, allocations=held)


def campus(*more_limits, **fields):
    usual = {
        "scheduler": "openpbs",
        "viewer": Viewer(user="ann"),
        "queues": (
            Queue(name="gpu", state="open", quota={}),
            Queue(name="staff", state="open", quota={}, access=Access(users=("root",))),
        ),
        "jobs": (job("1", "ann", 1), job("2", "ann", 2), job("3", "bob", 5), job("4", "ann", 2, "pending")),
        "limits_read": "everybody",
        "limits": (
            shared("gpu", 14, 8, native_name="max_run_res"),
            per_user(None, 4, 0),
            per_user("ann", 4, 3),
            per_user("bob", 8, 5),
            shared("staff", 2, 0),
            *more_limits,
        ),
    }
    return cluster(node("g1", {GPU: 32}, {GPU: 8}, queues=("gpu", "staff")), **usual | fields)


def rows(report, **typed):
    return LIMITS.rows(LIMITS.context([report], {name: [text] for name, text in typed.items()}))


def figures(found):
    return [(row.owner, row.subject, row.bound, row.used, row.left) for row in found]


def test_the_viewers_own_limits_come_tightest_first():
    assert figures(rows(campus())) == [("gpu", "ann", 4, 3, 1), ("gpu", None, 14, 8, 6)]


def test_a_user_without_a_record_gets_the_rule_for_each_user():
    assert ("gpu", "new", 4, 0, 4) in figures(rows(campus(), **{"as": "new"}))


def test_the_running_jobs_that_hold_a_limit_come_largest_first():
    assert [row.jobs for row in rows(campus())] == [("2", "1"), ("3", "2", "1")]


def test_holders_that_cannot_be_seen_are_unknown():
    assert [row.jobs for row in rows(campus(jobs=()))] == [None, None]


@pytest.mark.parametrize("user", ["ann", "bob", "new"])
def test_fit_allows_exactly_what_is_left(user):
    left = min(row.left for row in rows(campus(), **{"as": user}))

    def verdict(gpus):
        return clustertop.fit([seen_by(campus(), user)], parse_request({"gpu": str(gpus)})).verdict

    assert verdict(left) == "yes"
    assert verdict(left + 1) == "no"


def test_a_rule_for_each_user_has_no_use_of_its_own():
    assert ("gpu", None, 4, None, None) in figures(rows(campus(), all="true"))


def test_an_unknown_viewer_gets_nobodys_own_limits_and_is_told_so():
    context = LIMITS.context([campus(viewer=None)])
    found = LIMITS.rows(context)
    assert {row.subject for row in found} == {None}
    assert "not known who you are" in LIMITS.footnotes(context, found)[0]
    assert LIMITS.incomplete(context) == ["lab"]


def test_a_parent_with_less_left_bounds_its_child():
    report = campus(shared("nlp", 8, 1, "account", parent="science"), shared("science", 10, 8, "account"))
    tree = [(row.owner, row.depth, row.left) for row in rows(report, all="true") if row.scope == "account"]
    assert tree == [("science", 0, 2), ("nlp", 1, 2)]


def test_what_is_left_includes_what_can_be_borrowed():
    in_cohort = {"scope": "cluster_queue", "parent": "pool", "parent_scope": "cohort", "pooled": True}
    report = campus(limits=(shared("a", 4, 6, **in_cohort), shared("b", 8, 1, lending_limit=5, **in_cohort)))
    context = LIMITS.context([report], {"all": ["true"]})
    found = LIMITS.rows(context)
    assert figures(found) == [("pool", None, 9, 6, 3), ("a", None, 4, 6, 3), ("b", None, 8, 1, 5)]
    assert LIMITS.footnotes(context, found) == ["LEFT includes what can be borrowed."]


def test_parents_that_go_round_in_a_circle_are_all_shown():
    report = campus(limits=(shared("a", 4, 1, "account", parent="b"), shared("b", 4, 1, "account", parent="a")))
    assert [row.owner for row in rows(report, all="true")] == ["a", "b"]


def test_a_budget_says_so_and_is_shown_in_hours():
    report = campus(limits=(shared("nlp", 100 * 3600, 40 * 3600, "account", counts="seconds"),))
    context = LIMITS.context([report], {"all": ["true"]})
    (row,) = found = LIMITS.rows(context)
    assert row.resource == "gpu*seconds"
    assert LIMITS.lines(context, found, Look())[1].split()[2:7] == ["gpu", "hours", "100", "40", "60"]


def test_an_unknown_use_leaves_an_unknown_rest():
    assert figures(rows(campus(limits=(shared("gpu", 14, None),)))) == [("gpu", None, 14, None, None)]


@pytest.mark.parametrize(("model", "count"), [("a100", 2), ("h100", 0)])
def test_a_bound_on_all_gpus_is_found_by_a_model_that_the_cluster_has(model, count):
    assert len(rows(campus(), model=model)) == count


def test_an_exact_model_has_its_own_bound_and_its_classes_but_not_a_namesakes():
    bounds = (Limit(scope="queue", owner="gpu", per="all", resource=key, bound=1, used=0) for key in (GPU, f"{GPU}-b"))
    assert {row.resource for row in rows(campus(*bounds), resource=GPU)} == {"gpu", GPU}


@pytest.mark.parametrize("report", [campus(limits=(), limits_read="nobody"), down("lab")])
def test_limits_that_were_not_read_never_look_like_none(report):
    assert "no complete list from lab" in LIMITS.why_empty(LIMITS.context([report]))
    assert LIMITS.document(LIMITS.context([report]), []).unread == ["lab"]


def test_some_limits_do_not_hide_that_the_rest_were_not_read():
    assert "limits were not read" in LIMITS.warnings(LIMITS.context([campus(limits_read="nobody")]))[0]


def test_ones_own_limits_are_not_everybodys():
    context = LIMITS.context([campus(limits_read="user")], {"all": ["true"]})
    assert LIMITS.incomplete(context) == ["lab"]


def test_limits_on_groups_are_in_doubt_while_the_users_groups_are_not_known():
    report = campus(Limit(scope="queue", owner="gpu", per="group", subject="physics", resource="gpu", bound=2, used=1))
    assert LIMITS.incomplete(LIMITS.context([report])) == ["lab"]
    assert LIMITS.incomplete(LIMITS.context([report], {"as_group": ["physics"]})) == []
    assert figures(rows(report, as_group="physics"))[2] == ("gpu", "physics", 2, 1, 1)


def test_a_role_is_bound_by_the_quota_above_it_which_its_jobs_hold():
    below = Job(id="t1", queues=("eng/ml",), state="running", allocations=(Allocation("g1", {GPU: 3}),))
    queues = tuple(Queue(name=name, state="open", all_nodes=True) for name in ("eng", "eng/ml", "ops"))
    report = campus(scheduler="mesos", queues=queues, jobs=(below,), limits=(shared("eng", 4, 3), shared("ops", 1, 0)))
    assert [(row.owner, row.left, row.jobs) for row in rows(report, queue="eng/ml")] == [("eng", 1, ("t1",))]


def test_a_namespaces_scoped_quota_is_listed_with_its_scope():
    limits = shared("ml", 4, 1, beyond="refused", conditions=("Terminating",)), shared("web", 1, 0, beyond="refused")
    queues = tuple(Queue(name=name, state="open", all_nodes=True) for name in ("ml", "web"))
    report = campus(scheduler="kubernetes", viewer=Viewer(queue="ml"), queues=queues, limits=limits)
    assert [(row.owner, row.conditions) for row in rows(report)] == [("ml", ("Terminating",))]


def test_a_guess_at_a_hidden_name_gets_the_same_rows_as_any_other_name():
    hidden = Redactor(hides_names=True).report(campus())
    assert rows(hidden, **{"as": "ann"}) == rows(hidden, **{"as": "nobody-at-all"})
    assert "ann" not in repr(rows(hidden, all="true"))


def test_a_user_whom_no_queue_admits_does_not_look_unlimited():
    context = LIMITS.context([campus()], {"queue": ["staff"]})
    assert LIMITS.warnings(context) == ["lab: you can submit nothing, as queue staff is only for the users root"]


def test_on_slurm_fit_allows_exactly_what_the_qos_leaves(cli):
    assert [row["left"] for row in cli.rows("limits", "--as", "user04", *DEMO_HPC) if row["scope"] == "qos"] == [3]
    assert cli.json("fit", "--gpu", "3", "--as", "user04", *DEMO_HPC)["verdict"] == "yes"
    four = "fit", "--gpu", "2", "--nodes", "2", *DEMO_HPC
    assert cli.json(*four, "--as", "user04", status=1)["verdict"] == "no"
    assert cli.json(*four, "--as", "user01")["verdict"] == "yes"


def test_on_slurm_a_users_own_limit_hangs_below_the_nearest_account_that_has_limits():
    accounts = Account(name="science"), Account(name="nlp", parent="science")
    rules = SiteRules(accounts=accounts, memberships=(Membership(user="ann", account="nlp", variant="nlp"),))
    limits = shared("ann", 2, 0, "user", variant="nlp"), shared("science", 10, 8, "account")
    found = rows(campus(scheduler="slurm", site_rules=rules, limits=limits), all="true")
    assert [(row.owner, row.depth) for row in found] == [("science", 0), ("ann", 1)]
