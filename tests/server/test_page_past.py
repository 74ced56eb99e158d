"""The page's views of the past. The browser is in Asia/Kolkata, five and a half hours from UTC."""

import re
from datetime import datetime, timedelta
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.server.past import ServedHistory
from tests.support.browser import counts_and_their_rows, settle
from tests.support.recording import at, job, node, reading, record, snapshot
from tests.support.serve import site
from tests.support.stored_day import record_day

PRESENT = reading(snapshot(600, job("9"), nodes=[node("newest")])).report


def iso(minute):
    return f"{at(minute):%Y-%m-%dT%H:%M:%SZ}"


PERIOD = f"since={iso(0)}&until={iso(150)}"
"""Reads cover minutes 0 to 30 and 120 to 150. Between them is a gap."""


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    location = locate(tmp_path_factory.mktemp("past") / "history.db")
    with Store(location, writes=True) as store:
        record_day(writer := Writer(store))
        record(writer, *(snapshot(minute, nodes=[node(gpus=5)]) for minute in (135, 150)))
    return location


@pytest.fixture(scope="module")
def server(location):
    with site(PRESENT, history=ServedHistory(location, is_shared=True)) as running:
        yield running


def settings(page):
    return dict(parse_qsl(page.url.partition("?")[2]))


def point(page, minute):
    box = page.locator(".u-over").first.bounding_box()
    return box["x"] + box["width"] * minute / 150, box["y"] + box["height"] / 2


def has_line(page, minute):
    """Whether the upper pane has any coloured pixel at that time. Its grid and the shade of a gap are grey."""
    script = """(x) => {
      const canvas = document.querySelector('canvas'), left = x - canvas.getBoundingClientRect().x;
      const copy = new OffscreenCanvas(1, canvas.height).getContext('2d');
      copy.drawImage(canvas, -Math.round(left), 0);
      const { data } = copy.getImageData(0, 0, 1, canvas.height);
      return data.some((red, index) => index % 4 === 0 && data[index + 3] > 200 && data[index + 2] - red > 60);
    }"""
    return page.evaluate(script, point(page, minute)[0])


def test_a_gap_is_drawn_as_a_gap_and_read_as_unknown(tab):
    tab.goto(f"#/history?{PERIOD}")
    settle(tab)
    assert [has_line(tab, minute) for minute in (10, 29, 33, 80, 117, 122)] == [True, True, False, False, False, True]
    tab.mouse.move(*point(tab, 80))
    expect(tab.locator(".readout b")).to_have_text(["?"] * 4)
    tab.mouse.move(*point(tab, 140))
    expect(tab.locator(".readout b")).to_have_text(["8", "5", "3", "0"])


def test_the_table_has_the_apis_figures_and_leads_to_each_moment(tab, server):
    tab.goto(f"#/history?{PERIOD}")
    tab.get_by_text("As a table").press("Enter")
    rows = server.json("/api/v1/history", since=iso(0), until=iso(150), step="1m", model="l4")["rows"]
    allocated = ["?" if row["allocated"] is None else str(row["allocated"]) for row in rows]
    expect(tab.locator(".steps tbody td:nth-child(3)")).to_have_text(allocated)
    tab.locator(".steps a").nth(15).press("Enter")
    expect(tab.locator(".past-banner")).to_be_visible()
    assert settings(tab)["at"] == iso(15)


def test_dragging_zooms_to_finer_steps_and_back_undoes_it(tab):
    tab.goto(f"#/history?since={iso(-1350)}&until={iso(150)}")
    expect(tab.locator(".step")).to_contain_text("Steps of 10m")
    tab.mouse.move(*point(tab, 135))
    tab.mouse.down()
    tab.mouse.move(*point(tab, 149), steps=3)
    tab.mouse.up()
    expect(tab.locator(".step")).to_contain_text("Steps of 1m")
    assert abs(datetime.fromisoformat(settings(tab)["since"]) - at(0)) < timedelta(minutes=5)
    tab.go_back()
    expect(tab.locator(".step")).to_contain_text("Steps of 10m")
    tab.get_by_role("button", name="Zoom out").press("Enter")
    expect(tab.locator(".step")).to_contain_text("Steps of 15m")


def test_a_click_opens_the_past_which_stays_marked_until_it_is_left(tab):
    tab.goto(f"#/history?{PERIOD}")
    settle(tab)
    tab.mouse.click(*point(tab, 10))
    expect(tab.locator(".tile b")).to_have_text(["g1", "g2"])
    tab.get_by_role("link", name="Who runs?").click()
    tab.reload()
    expect(tab).to_have_title("Past: Jobs · clustertop")
    expect(tab.locator("tbody .lead")).to_have_text(["1", "2"])
    expect(tab.locator(".pulse")).to_have_count(0)
    tab.get_by_role("link", name="1", exact=True).click()
    expect(tab.get_by_role("dialog").locator(".past-banner")).to_contain_text("You are looking at the past")
    tab.get_by_role("dialog").get_by_role("link", name="Back to now").click()
    expect(tab.locator("tbody .lead")).to_have_text(["9"])
    expect(tab.locator(".past-banner")).to_have_count(0)


def test_a_moment_is_typed_in_the_browsers_zone_and_one_in_a_gap_is_stale(tab):
    tab.goto("#/nodes")
    tab.get_by_label("Look at the past").click()
    field = tab.get_by_label("Show this view as it was at")
    expect(field).not_to_have_value("")
    field.fill(f"{at(80 + 330):%Y-%m-%dT%H:%M}")
    tab.get_by_role("button", name="Go back").click()
    expect(tab.locator(".outages")).to_contain_text(re.compile(r"Stale.*lab \(50m before\)"))
    assert settings(tab)["at"] == iso(80)


def test_the_figures_of_now_are_never_shown_under_the_banner(tab):
    tab.goto("#/nodes")
    expect(tab.locator(".tile b")).to_have_text("newest")
    tab.route("**/page/map?*", lambda route: None)
    tab.goto(f"#/nodes?at={iso(10)}")
    expect(tab.locator(".past-banner")).to_be_visible()
    expect(tab.locator(".tile")).to_have_count(0)


@pytest.mark.parametrize("form", ["csv", "html"])
def test_the_report_is_saved_as_the_command_writes_it(tab, cli, location, form):
    tab.goto(f"#/report?{PERIOD}")
    expect(tab.locator(".total").first).to_contain_text("GPU-hours")
    with tab.expect_download() as saving:
        tab.get_by_role("button", name=f"Download {form.upper()}").click()
    period = "--since", iso(0), "--until", iso(150), "--timezone", "Asia/Calcutta"
    written = cli("report", "--history", location, *period, "-o", form, status=None).stdout
    assert saving.value.path().read_text().replace("Kolkata", "Calcutta") == written


@pytest.mark.parametrize("by", ["user", "model", "label:team"])
def test_the_reports_counts_lead_to_their_jobs_and_not_to_one_that_only_waited(tab, by):
    tab.goto(f"#/report?since={iso(-120)}&until={iso(150)}&by={by}")
    settle(tab)
    counts = counts_and_their_rows(tab)
    assert [shown for shown, _ in counts] == [listed for _, listed in counts]
    assert counts[0] == (2, 2)


def test_a_chart_that_is_mostly_blank_offers_what_was_recorded(tab):
    tab.goto(f"#/history?since={iso(-1350)}&until={iso(150)}")
    tab.get_by_role("button", name="Show only what was recorded").click()
    expect(tab.locator(".step")).not_to_contain_text("Show only")
    assert (settings(tab)["since"], settings(tab)["until"]) == (iso(-60), iso(150))


def test_events_lead_to_their_moment_and_past_jobs_are_listed(tab):
    tab.goto(f"#/events?{PERIOD}&kind=node_state")
    expect(tab.locator(".note")).to_contain_text("of the period is known")
    tab.get_by_role("row", name="ready \N{RIGHTWARDS ARROW} draining").get_by_role(
        "link", name=f"{at(30 + 330):%H:%M}"
    ).click()
    expect(tab.locator(".tile.draining b")).to_have_text("g2")
    tab.goto(f"#/runs?since={iso(-120)}&until={iso(150)}&state=failed")
    expect(tab.locator("tbody .lead")).to_have_text(["0"])


@pytest.mark.parametrize(("is_kept", "advice"), [(False, "--history FILE"), (True, "--share-history")])
def test_without_a_history_to_show_it_says_what_to_do(browser, location, is_kept, advice):
    with site(PRESENT, history=ServedHistory(location if is_kept else None)) as server, browser.new_page() as page:
        for view in "history", "report", "events", "runs", f"nodes?at={iso(10)}":
            page.goto(f"{server.url}/#/{view}")
            expect(page.locator(".empty.card")).to_contain_text(advice)
        page.get_by_role("link", name="Back to now").click()
        expect(page.locator(".tile")).to_have_count(1)
