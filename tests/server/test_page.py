"""The page's views of the present, in a real Chromium."""

import re
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from clustertop.analysis.status import Measured
from clustertop.measurements.keeper import MeasuredSnapshot
from clustertop.model import FORMAT, Gap, Ledger, Node, Notice, ResourceInfo, SnapshotFile
from clustertop.model.measurement import Measurement
from clustertop.model.units import GIB, now
from clustertop.render import cells
from clustertop.server import guard
from clustertop.server.guard import Rules
from tests.support.browser import DESKTOP, PHONE, views_of
from tests.support.letters_table import letters_in_catalog
from tests.support.serve import DEMO, LAB, TOKEN, changed, down, read, site, stale

VIEWS = {
    "Overview": ".model",
    "Nodes": ".tile",
    "Jobs": "tbody tr",
    "Usage": "tbody tr",
    "Queues": "tbody tr",
    "Problems": "tbody tr",
    "Where can I run?": ".fit form",
    "Idle": ".empty.card, tbody tr",
}


@pytest.fixture(scope="module")
def prefix():
    return "/tools/top"


@pytest.fixture(scope="module")
def rules(prefix):
    return Rules(hosts=(), prefix=prefix)


@pytest.fixture(scope="module")
def server(rules):
    with site(rules=rules) as running:
        yield running


@pytest.fixture
def page(tab, server, rules):
    rules.token = None
    server.show(*read(DEMO, LAB))
    return tab


def open_view(page, title):
    page.get_by_role("navigation", name="Questions").get_by_role("link").nth(views_of(page)[title][1]).click()
    page.get_by_role("navigation", name="Views").get_by_role("link", name=title).click()
    expect(page).to_have_title(f"{title} · clustertop")
    expect(page.locator(VIEWS[title]).first).to_be_attached()


def ids_shown(page):
    return page.locator("tbody .lead a")


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_view_opens_fits_the_screen_and_marks_outages(page, server, size):
    first, second, third = read(DEMO)
    server.show(first, stale(second), down(third), *read(LAB))
    page.set_viewport_size(size)
    page.goto("")
    for title in VIEWS:
        open_view(page, title)
        expect(page.locator(".note").first).to_contain_text(re.compile("Down.*: dead.*Stale.*: demo-hpc"))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), title
        assert not re.search(r"undefined|NaN|null|\[object", page.locator("main").inner_text()), title


def test_the_first_screen_has_the_summarys_figures(page, server):
    page.goto("")
    rows = {row["resource"]: row for row in server.json("/api/v1/summary", cluster="demo-hpc")["rows"]}
    row, card = rows["gpu/v100-sxm2-32gb"], page.locator('.model[data-resource="gpu/v100-sxm2-32gb"]')
    expect(card.locator(".big")).to_have_text(f"{row['free']} free of {row['total']}")
    expect(card.locator(".waiting")).to_have_text(f"{row['waiting']} waiting")
    expect(card.locator(".bar").first).to_have_attribute("aria-label", re.compile(f"^{row['allocated']} allocated"))
    expect(page.locator(".ages time")).to_have_count(4)

    server.show(stale(read(DEMO)[1]), down(read(DEMO)[0]))
    expect(card.locator(".big")).to_have_text("? no fresh figures")
    expect(card.locator("li")).to_contain_text(f"stale{row['free']} free of {row['total']}")
    expect(page.locator('.cluster[data-cluster="dead"]')).to_contain_text("did not answer")


def test_a_cluster_with_only_totals_does_not_look_empty_nor_an_old_one_fresh(page, server):
    old = read(DEMO)[1]
    totals_only = changed(old, nodes=None, jobs=None, queues=None, observed_at=now() + timedelta(hours=1))
    server.show(changed(old, observed_at=now() - timedelta(hours=1)), replace(totals_only, cluster="north"))
    for view, kind in ("jobs", "jobs"), ("queues", "queues"), ("problems", "nodes"):
        page.goto(f"#/{view}?cluster=north")
        expect(page.locator(".empty")).to_have_text(f"The {kind} are not known.")
        expect(page.locator(".outages")).to_have_text(f"No list of {kind}: north")
    page.goto("#/nodes?cluster=north")
    expect(page.locator(".area")).to_contain_text("not known")
    expect(page.locator(".heading")).not_to_contain_text("0 nodes")
    page.goto("#/jobs?cluster=demo-hpc")
    expect(page.locator(".outages")).to_have_text(re.compile(r"^Old figures: demo-hpc \(1h(\d+m)? ago\)$"))


def test_a_partial_cluster_is_counted_as_on_the_command_line(page, server, cli, tmp_path):
    gaps = [Gap.NODES_INCOMPLETE.notice("cut off"), Gap.JOBS_INCOMPLETE.notice("cut off")]
    partial = replace(changed(read(DEMO)[1], warnings=gaps), status="partial")
    (saved := tmp_path / "partial.json").write_bytes(msgspec.json.encode(SnapshotFile(FORMAT, (partial,))))
    printed = cli("--from", saved, status=None).stdout
    nodes, running, pending = (re.search(rf"≥\d+ {word}", printed)[0] for word in ("nodes", "running", "pending"))
    server.show(partial)
    page.goto("")
    expect(page.locator(".cluster .dotted a")).to_contain_text([nodes, running, pending])
    page.goto("#/nodes")
    expect(page.locator(".area .line")).to_contain_text(nodes)


def test_a_table_that_is_added_to_the_catalog_is_in_the_api_and_on_the_page(browser):
    with letters_in_catalog(), site(*read(DEMO)) as server, browser.new_page() as page:
        answer = server.json("/api/v1/letters", cluster="demo-hpc", case="upper", search="A1 !A10")
        assert answer["rows"] == [{"cluster": "demo-hpc", "name": "a1", "spelled": "A1", "letters": 2}]
        assert "/api/v1/letters" in server.json("/openapi.json")["paths"]

        page.goto(server.url)
        page.get_by_role("navigation").get_by_role("link", name="More").click()
        expect(page.get_by_role("columnheader")).to_have_text(["Node", "Cluster", "Spelled", "Letters"])
        page.get_by_role("button", name="Upper").click()
        page.get_by_role("searchbox").fill("a1 !a10 hpc")
        expect(page.locator("tbody td")).to_have_text(["a1", "demo-hpc", "A1", "2"])
        page.get_by_role("link", name="a1").click()
        expect(page.get_by_role("dialog", name="a1").locator(".devices li").first).to_be_visible()


def test_cells_have_badges_units_gauges_and_the_names_of_models(page):
    page.goto("#/jobs?cluster=lab&search=wants-8")
    expect(page.locator("td .badge.warn")).to_have_text("pending")
    expect(page.locator('td[data-title="Accelerators"]')).to_have_text("8 \N{MULTIPLICATION SIGN} GPU")
    page.goto("#/usage?cluster=demo-hpc&model=v100&sort=-allocated")
    expect(page.locator('td[data-title="Accelerator"]').first).to_have_text("V100 SXM2 32GB")
    expect(page.locator('td[data-title="Memory"]').first).to_have_text(re.compile(r"\d\sGiB$"))
    expect(page.locator(".for-allocated i").first).to_be_visible()
    page.get_by_label("All columns").check()
    expect(page.get_by_role("columnheader", name="Waiting CPU")).to_be_visible()


def test_idle_says_that_nothing_is_measured_and_leads_to_the_job_once_something_is(page, server):
    report = read(DEMO)[0]
    server.show(report, measured={report.cluster: MeasuredSnapshot(report.snapshot, Measured(1800, error="it is off"))})
    page.goto("#/idle")
    expect(page.locator(".caveats")).to_contain_text("it is off")
    expect(page.locator("main")).not_to_contain_text("none is idle")

    held = [(node, device) for node in report.snapshot.nodes for device in node.devices or () if device.job_ids]
    node, device = held[0]
    card = Measurement(hosts=(node.name,), job_ids=device.job_ids, now=0, peak=0)
    server.show(report, measured={report.cluster: MeasuredSnapshot(report.snapshot, Measured(1800, [card]))})
    expect(page.locator(".warnings")).to_contain_text("Prometheus measures 1 card")
    ids_shown(page).click()
    expect(page.get_by_role("dialog", name=device.job_ids[0])).to_be_visible()


def test_amounts_read_as_on_the_command_line(page):
    cases = [("cpu", millicores) for millicores in (None, 0, 1, 57, 999, 1100, 82_450, 99_999, 1_344_500, -2300)]
    cases += [("memory", size) for size in (1, 64 * 2**20, GIB - 1, 2 * GIB - 1, 1100 * GIB, 35_328 * GIB + 1)]
    page.goto("")
    script = "cases => import('./static/format.js').then(format => cases.map(pair => format.bareAmount(...pair)))"
    shown = page.evaluate(script, [list(case) for case in cases])
    assert [text.replace(",", "") for text in shown] == [cells.amount(*case) for case in cases]


def test_what_could_not_be_read_is_not_said_to_have_gone_and_stale_rows_are_marked(page, server):
    first, second, third = read(DEMO)
    server.show(stale(first), second, down(third))
    page.goto("#/jobs?job=7&in=dead")
    expect(page.get_by_role("dialog").locator(".empty")).to_have_text("It is not among the jobs that could be read.")
    page.goto("#/queues?job=7&in=demo-hpc")
    expect(page.get_by_role("dialog").locator(".empty")).to_contain_text("It may have ended")
    expect(page.locator("tbody tr", has_text="stale")).to_have_count(len(first.snapshot.queues))


def test_a_tile_and_its_panel_say_what_is_free_and_for_whom(page, server):
    def ledger(total, allocated, **more):
        return Ledger.of(total=total, allocatable=total, allocated=allocated, usable=True, **more)

    resources = {"gpu/a100": ledger(2, 2), "gpu/v100": ledger(2, 1, restricted=True), "other/huge": ledger(4 * GIB, 0)}
    name, info = "pool-with-a-long-name-x7k2q.example.org", {"other/huge": ResourceInfo(unit="bytes", incidental=True)}
    server.show(changed(read(DEMO)[1], nodes=[Node(name=name, state="ready", resources=resources, resource_info=info)]))
    page.goto("#/nodes")
    expect(page.locator(".tile b")).to_have_text("pool-with-a-long-name-x7k2q")
    expect(page.locator(".tile .caption")).to_have_text("V100 +11 free")
    expect(page.locator(".tile .guarded")).to_have_text("1 free")
    page.locator(".tile").click()
    ledgers = page.get_by_role("group", name="Resources")
    expect(ledgers.get_by_role("row", name="V100").get_by_role("cell")).to_have_text(["2", "1", "0", "1", "1"])
    expect(ledgers.get_by_role("row", name="huge GiB").get_by_role("cell")).to_have_text(["4", "0", "0", "4", "0"])


def test_the_map_drills_down_to_a_node_and_its_job_and_back(page):
    page.goto("")
    page.get_by_role("link", name="H100 80GB HBM3").click()
    tile = page.get_by_role("link", name="h100-1:")
    expect(tile.locator(".cell")).to_have_count(8)
    expect(page.locator(".tile")).to_have_count(9)
    page.get_by_role("button", name="By owner").click()
    expect(tile.locator(".cell").first).to_have_text(re.compile("^[A-H]?$"))
    expect(page.get_by_role("list", name="Owners")).to_contain_text("vision")

    tile.click()
    panel = page.get_by_role("dialog")
    expect(panel.locator(".devices li")).to_have_count(8)
    job = panel.locator(".holders a").first.inner_text()
    panel.locator(".holders a").first.click()
    page.reload()
    expect(panel.get_by_role("heading", level=2)).to_have_text(job)
    page.go_back()
    expect(panel.get_by_role("heading", level=2)).to_have_text("h100-1")


def test_jobs_are_paged_sorted_and_searched_and_a_waiting_one_says_why(page, server):
    def expected(**query):
        return [row["id"] for row in server.json("/api/v1/jobs", limit=100, **query)["rows"]]

    page.goto("#/jobs")
    page.get_by_role("button", name="Next").click()
    expect(ids_shown(page)).to_have_text(expected(offset=100))
    page.get_by_role("button", name="Cores").click()
    expect(ids_shown(page)).to_have_text(expected(sort="-cpu"))
    expect(page.get_by_role("columnheader", name="Cores")).to_have_attribute("aria-sort", "descending")
    page.get_by_role("button", name="Pending").click()
    page.get_by_role("searchbox").fill("WANTS-8")
    expect(ids_shown(page)).to_have_text(["ml/wants-8-gpus"])
    page.get_by_role("link", name="Why?").click()
    (why,) = server.json("/api/v1/why", job="ml/wants-8-gpus")["jobs"]
    expect(page.locator(".why")).to_contain_text(why["explanation"])
    expect(page.get_by_role("dialog")).to_contain_text(why["obstacles"][0]["message"])


def test_usage_queues_and_problems_lead_to_their_jobs_and_nodes(page, server):
    page.goto("#/usage?cluster=demo-hpc")
    page.get_by_role("group", name="What to add up by").get_by_role("button", name="User").click()
    expect(page.get_by_role("columnheader", name="User")).to_be_visible()
    page.get_by_role("link", name="user1", exact=True).first.click()
    expect(page).to_have_title(re.compile("^Jobs"))
    rows = server.json("/api/v1/usage", cluster="demo-hpc", user="user1")["rows"]
    counts = [row[field] for row in rows for field in ("jobs", "waiting_jobs", "waiting_on_limits_jobs")]
    expect(ids_shown(page)).to_have_count(sum(counts))
    open_view(page, "Queues")
    page.get_by_role("link", name="v100", exact=True).click()
    expect(ids_shown(page)).to_have_count(server.json("/api/v1/jobs", cluster="demo-hpc", queue="v100")["total"])
    open_view(page, "Problems")
    page.get_by_label("Cluster").select_option("lab")
    page.get_by_role("link", name="v100-lost").click()
    expect(page.get_by_role("dialog").locator(".badge")).to_have_text("down")


def test_the_form_finds_a_place_with_lines_to_copy(page, server):
    page.goto("#/fit")
    page.get_by_label("Accelerator").select_option("gpu/h100-80gb-hbm3")
    page.get_by_label("CPU cores").fill("2")
    page.get_by_role("button", name="Find a place").click()
    expect(page.locator(".verdict")).to_contain_text("Yes")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    lines = server.json("/api/v1/fit", gpu="h100-80gb-hbm3:1", cpu="2")["places"][0]["lines"]
    assert page.evaluate("navigator.clipboard.readText()") == "\n".join(lines) != ""

    page.get_by_label("How many").fill("99")
    page.keyboard.press("Enter")
    expect(page.locator(".outcome")).to_contain_text("can never fit")
    page.get_by_label("Memory", exact=True).fill("lots")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("'lots'")


def test_the_form_answers_for_a_user_and_offers_what_starts(page, server):
    server.show(*read("demo:?at=2026-01-05T10:00:00Z"))
    page.goto("#/fit?cluster=demo-lab&device=gpu&count=4")
    page.get_by_label("Your user name").fill("user02")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text(re.compile("you hold 1 of the 4 GPUs", re.I))
    expect(page.locator(".alternative")).to_contain_text("starts now with 3 GPUs instead of 4")

    page.goto("#/jobs")
    page.get_by_role("searchbox").fill("182022")
    expect(ids_shown(page)).to_have_text(["182022"])
    page.get_by_role("link", name="Why?").click()
    expect(page.get_by_role("dialog")).to_contain_text("user02 holds 1 of the 4 GPUs")
    expect(page.get_by_role("dialog").locator(".alternative")).to_contain_text("ngpus=3")


def test_a_refresh_keeps_the_scroll_the_focus_and_what_was_typed(page, server):
    page.goto("#/jobs")
    ids_shown(page).nth(60).focus()
    job, top = ids_shown(page).nth(60).inner_text(), ids_shown(page).nth(60).bounding_box()["y"]
    later = [replace(report, duration_seconds=9) for report in read(DEMO)]
    server.show(*later)
    expect(page.locator(".pager")).to_contain_text(f"of {sum(len(report.snapshot.jobs) for report in later)}")
    assert page.evaluate("document.activeElement.innerText") == job
    assert page.locator(":focus").bounding_box()["y"] == pytest.approx(top, abs=1)
    assert page.evaluate("scrollY") > 0

    open_view(page, "Where can I run?")
    page.get_by_label("Accelerator").select_option("gpu/l4")
    page.get_by_label("CPU cores").fill("12")
    server.show(*later[:2], down(later[2]))
    expect(page.locator(".note")).to_contain_text("Down, so not shown: dead")
    expect(page.get_by_label("CPU cores")).to_have_value("12")
    expect(page.get_by_label("Accelerator")).to_have_value("gpu/l4")


def test_a_lost_server_is_said_and_its_figures_stay(page):
    page.goto("#/nodes")
    expect(page.locator(".tile").first).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("alert").first).to_contain_text("not being updated")
    expect(page.locator(".tile").first).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_keyboard_is_enough(page):
    page.goto("")
    expect(page.locator(".model").first).to_be_visible()
    page.keyboard.press("1")
    expect(page.locator(".tile").first).to_be_visible()
    expect(page.locator("main")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).not_to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("l4-")
    expect(page.locator(".tile")).to_have_count(4)
    for key in ["Tab"] * 6 + ["ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="l4-2")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="l4-2:")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    light, dark, body = "rgb(244, 245, 248)", "rgb(13, 16, 23)", page.locator("body")
    page.goto("")
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_names_stay_text(page, server):
    name, hpc = '<b class="planted">&amp;</b> #?=%[1]', read(DEMO)[1]
    jobs = [
        replace(job, id=name + job.id, name=name, user=name, queues=(name,), reason=Notice(name, name))
        for job in hpc.snapshot.jobs
    ]
    server.show(replace(changed(hpc, jobs=jobs, warnings=[Notice("odd", name)]), cluster=name))
    page.goto("")
    for title in VIEWS:
        open_view(page, title)
        expect(page.locator(".planted")).to_have_count(0)
    open_view(page, "Jobs")
    page.get_by_role("link", name="Why?").first.click()
    expect(page.locator(".why")).to_contain_text(name)
    expect(page.locator(".planted")).to_have_count(0)


def test_the_page_asks_for_the_token(page, rules):
    rules.token = TOKEN
    page.goto("#/jobs")
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(ids_shown(page).first).to_be_visible()
    page.reload()
    expect(ids_shown(page).first).to_be_visible()
    assert TOKEN not in page.url
    assert page.evaluate("localStorage.length") == 0
    page.get_by_role("button", name="Forget the token").click()
    expect(page.get_by_role("button", name="Open")).to_be_visible()


def test_the_page_tells_another_user_why_it_shows_nothing(page, monkeypatch):
    monkeypatch.setattr(guard, "is_own_user", lambda client, server: False)
    page.goto("#/jobs")
    expect(page.get_by_role("alert")).to_contain_text("only to the user who runs it")
    expect(page.get_by_role("alert")).to_contain_text("--token-file")
    monkeypatch.undo()
    expect(ids_shown(page).first).to_be_visible()


def test_a_big_map_draws_only_what_is_near_the_screen(page, server):
    server.show(*read(f"{DEMO}&nodes=5000&clusters=1"))
    page.goto("#/nodes")
    expect(page.get_by_role("link", name="a100-1:")).to_be_visible()
    assert page.locator(".tile").count() < 1500
    last = server.json("/page/map")["clusters"][0]["nodes"][-1]["name"]
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator(f'.tile[title^="{last}:"]')).to_be_in_viewport()
    expect(page.locator('.tile[title^="a100-1:"]')).to_have_count(0)


def test_limits_are_those_of_the_user_who_is_typed_in(page, server):
    page.goto("#/limits?cluster=demo-lab")
    expect(page.locator("main")).to_contain_text("not known who you are")
    page.get_by_label("Your user name").fill("newcomer")
    page.get_by_label("Your user name").press("Enter")
    expect(page.locator("main")).to_contain_text("user newcomer")
    expect(page.locator("main")).not_to_contain_text("not known who you are")
