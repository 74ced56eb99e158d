"""The views that need a long history, which the demo has, and an accessibility check of every view with axe-core."""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, counts_and_their_rows, settle, views_of
from tests.support.serve import DEMO, program

MOMENT = "2026-01-05T10:00:00Z"
DAY = f"since=2026-01-04T10:00:00Z&at={MOMENT}"
REQUEST = "device=gpu&count=4&time=1h&as=user03"
SETTINGS = {
    "jobs": "state=pending",
    "fit": REQUEST,
    "when": f"{REQUEST}&week=true&at={MOMENT}",
    "me": "as=user03",
    "limits": "as=user03",
    "if-drained": "name=a1",
    "runs": f"{DAY}&state=failed",
    **dict.fromkeys(("history", "report", "backtest"), DAY),
    "events": f"at={MOMENT}",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with program(tmp_path_factory.mktemp("serve"), "--from", DEMO, "--cluster", "demo-hpc") as running:
        running.wait_for_reads()
        yield running


def test_the_week_is_a_table_of_the_apis_chances(tab, server):
    tab.goto(f"#/when?{REQUEST}&at={MOMENT}")
    tab.get_by_role("button", name="At which hours").click()
    asked = {"gpu": "4", "time": "1h", "as": "user03", "timezone": "Asia/Kolkata", "at": MOMENT}
    expect(tab.locator(".week tbody td")).to_have_count(168)
    rows = server.json("/api/v1/usually", **asked)["rows"]
    expect(tab.locator(".week tbody td")).to_contain_text([f"{row['chance']:.0%}, from" for row in rows])


def test_the_backtest_has_the_apis_score(tab, server):
    tab.goto(f"#/backtest?{DAY}")
    (score,) = server.json(f"/api/v1/backtest?{DAY}&limit=0")["scores"]
    expect(tab.locator(".score")).to_contain_text(f"{score['learned_bound_held']:.0%} of them started within")


@pytest.mark.parametrize(("by", "only"), [("account", ""), ("model", ""), ("label:project", "&user=user03")])
def test_each_count_of_the_report_leads_to_as_many_past_jobs(tab, by, only):
    """The period ends before the moment, so some of its jobs start or fail only after it."""
    tab.goto(f"#/report?{DAY}&until=2026-01-05T04:00:00Z&by={by}{only}")
    settle(tab)
    counts = counts_and_their_rows(tab, stride=1 if os.environ.get("CLUSTERTOP_TEST_FULL") else 3)
    assert [shown for shown, _ in counts] == [listed for _, listed in counts] != []


def test_a_waiting_jobs_request_is_not_shown_as_use(tab, server):
    tab.goto(f"#/runs?{DAY}&state=pending")
    rows = server.json(f"/api/v1/runs?{DAY}&state=pending&sort=-started_at")["rows"]
    expect(tab.locator('td[data-title="CPU used"]')).to_have_text([f"(asked {row['cpu'] // 1000})" for row in rows])
    assert rows


def test_a_phones_first_screen_has_rows_and_shows_the_filters_that_are_set(tab):
    tab.set_viewport_size(PHONE)
    for view in "limits", "runs", "jobs", "usage":
        tab.goto(f"#/{view}?{SETTINGS.get(view, '')}")
        settle(tab)
        assert tab.locator("tbody tr").first.bounding_box()["y"] < PHONE["height"] * 2 / 3, view
    expect(tab.get_by_label("Model", exact=True)).to_be_hidden()
    tab.get_by_role("button", name="Filters").click()
    tab.get_by_label("Model", exact=True).select_option(index=1)
    tab.get_by_role("button", name="Filters").click()
    expect(tab.get_by_label("Model", exact=True)).to_be_visible()


def violations(tab):
    settle(tab)
    found = Axe().run(tab).response["violations"]
    return [(rule["id"], rule["nodes"][0]["html"], rule["nodes"][0]["failureSummary"]) for rule in found]


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["wide", "dark phone"])
def test_every_view_and_panel_is_accessible_and_fits_the_screen(tab, server, size, scheme):
    tab.set_viewport_size(size)
    tab.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    tab.goto("")
    waiting = server.json("/api/v1/jobs", state="pending")["rows"][0]["id"]
    places = [f"{name}?{SETTINGS.get(name, '')}" for name, _ in views_of(tab).values()]
    places += f"queues?job={waiting}&in=demo-hpc", f"queues?node=a1&in=demo-hpc&at={MOMENT}"
    found = {}
    for place in places:
        tab.goto(f"#/{place}")
        found[place] = violations(tab)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), place
    assert {place: rules for place, rules in found.items() if rules} == {}
