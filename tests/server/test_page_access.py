"""The views that need a long history, which the demo has, and an accessibility check of every view with axe-core."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, settle, views_of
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
    expect(tab.locator(".score")).to_contain_text(f"held for {score['bound_held']:.0%}")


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
