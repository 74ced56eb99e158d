"""The page's forms and panels say what the commands say, and old figures never pass for live ones."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from clustertop.model import Access, Notice
from clustertop.model.units import now
from clustertop.server.guard import Rules
from tests.support import slurm_campus
from tests.support.browser import PHONE, real_fleet, settle
from tests.support.serve import DEMO, TOKEN, changed, down, read, site, stale


@pytest.fixture(scope="module")
def rules():
    return Rules(hosts=())


@pytest.fixture(scope="module")
def server(rules):
    with site(rules=rules) as running:
        yield running


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return real_fleet(tmp_path_factory.mktemp("captures"))


@pytest.fixture
def page(tab, server, rules, real):
    rules.token = None
    server.show(*read(DEMO), *real)
    return tab


def test_a_jobs_panel_has_every_line_of_why(page, server):
    jobs = server.json("/api/v1/jobs", cluster="slurm,pbs,lab", state="pending,held,suspended")["rows"]
    for job in {(job["cluster"], job["state"], job["reason_code"]): job for job in jobs}.values():
        (why,) = server.json("/api/v1/why", cluster=job["cluster"], job=job["id"])["jobs"]
        panel = server.json("/page/job", cluster=job["cluster"], name=job["id"])["why"]
        printed = server.get("/api/v1/why", cluster=job["cluster"], job=job["id"], format="text").data.decode()
        assert panel["sentences"][0][0].startswith(why["explanation"])
        facts = printed.split("\n\n")[1] if panel["facts"] else ""
        assert [label for label, *_ in panel["facts"] if label] == re.findall(r"^([A-Z][a-z ]+): ", facts, re.M)
    suspended = next(job for job in jobs if job["state"] == "suspended")
    page.goto(f"#/queues?job={suspended['id']}&in={suspended['cluster']}")
    expect(page.locator(".why")).to_contain_text("suspended")
    expect(page.get_by_role("dialog")).not_to_contain_text("`")


def test_a_jobs_panel_gives_its_start_once_and_in_the_browsers_zone(page, server):
    waiting = server.json("/api/v1/jobs", cluster="demo-hpc", state="pending")["rows"][0]["id"]

    def with_a_forecast(route):
        panel = route.fetch().json()
        panel["why"]["facts"] += [["Forecast", "soon", []], ["Start", "2026-01-05T10:00:00Z, says the scheduler", []]]
        route.fulfill(json=panel)

    page.route("**/page/job?*", with_a_forecast)
    page.goto(f"#/queues?job={waiting}&in=demo-hpc")
    expect(page.get_by_role("dialog")).to_contain_text("5 Jan 2026, 15:30, says the scheduler")
    expect(page.get_by_role("dialog").get_by_text("Forecast", exact=True)).to_have_count(0)


def test_a_nodes_lines_add_up_to_what_is_free(page, server):
    for node in server.json("/api/v1/nodes", cluster="slurm,pbs,lab")["rows"]:
        *terms, free = server.json("/page/node", cluster=node["cluster"], name=node["name"])["terms"]
        for position, result in enumerate(free["figures"]):
            figures = [(term["label"][0], term["figures"][position] or "0") for term in terms]
            if "?" not in (result, *(text for _, text in figures)):
                total = sum(-float(text) if sign == "-" else float(text) for sign, text in figures)
                assert total == pytest.approx(float(result), abs=0.11), node["name"]
    page.goto("#/queues?node=gpu03&in=slurm")
    expect(page.get_by_role("row", name="in use by shares above")).to_contain_text("1")
    expect(page.get_by_role("dialog")).not_to_contain_text("not held by a job")
    expect(page.locator(".holders th:has(a)")).to_have_text(re.compile(r" job \d+ \("))
    expect(page.locator(".devices li").first).to_contain_text(re.compile(r"job \d+"))


def test_a_nodes_panel_tells_what_draining_would_hit(page, server):
    hit = server.json("/api/v1/if-drained", cluster="slurm", name="gpu01")["rows"]
    page.goto("#/queues?node=gpu01&in=slurm")
    page.get_by_text("What would draining it hit?").click()
    expect(page.locator(".drain tbody .lead")).to_have_text([row["id"] for row in hit])
    expect(page.locator(".drain")).to_contain_text("would be hit")
    assert hit


def test_a_panel_of_stale_figures_has_their_age_and_no_green(page, server):
    fresh = changed(read(DEMO)[1], observed_at=now() + timedelta(hours=1))
    name = next(node.name for node in fresh.snapshot.nodes if node.state == "ready")
    green, badge = "rgb(8, 122, 75)", page.get_by_role("dialog").locator(".badge")
    server.show(fresh)
    page.set_viewport_size(PHONE)
    page.goto(f"#/queues?node={name}&in={fresh.cluster}")
    expect(badge).to_have_css("color", green)
    server.show(stale(changed(fresh, observed_at=now() - timedelta(days=20))))
    expect(badge).not_to_have_css("color", green)
    page.get_by_role("heading", name="About").scroll_into_view_if_needed()
    expect(page.locator(".eyebrow")).to_contain_text("read 20d ago")
    expect(page.get_by_role("button", name="Close", exact=True)).to_be_in_viewport()


def test_queues_show_their_limits_and_tables_their_clusters_warnings(page, server, real):
    lab, slurm, *_ = real
    rules = {"access": Access(users=("ana",)), "job_limits": {"cpu": 4000}, "notes": (Notice("rule", "Only by day"),)}
    server.show(lab, changed(slurm, queues=[replace(queue, **rules) for queue in slurm.snapshot.queues]))
    page.goto("#/queues?cluster=slurm")
    expect(page.locator(".remarks").first).to_have_text(re.compile("Per job: .*4 cpu.*Access: users ana.*Only by day"))
    expect(page.get_by_role("columnheader", name="Held")).to_be_visible()
    for view in "usage", "jobs":
        page.goto(f"#/{view}?cluster=lab")
        expect(page.locator(".caveats")).to_contain_text("because the node is not listed")


def test_a_cluster_that_is_down_has_unknown_nodes_and_the_time_of_its_last_try(page, server):
    server.show(down(replace(read(DEMO)[0], attempted_at=now() - timedelta(days=20))), read(DEMO)[1])
    page.goto("#/nodes?cluster=dead&state=ready")
    expect(page.locator(".area")).to_contain_text("Its nodes are not known")
    expect(page.locator("main")).not_to_contain_text("No node passes")
    expect(page.locator(".tries")).to_contain_text(re.compile("last tried at .*, 20d ago"))


def test_the_form_drops_no_field_and_names_fields_in_place_of_flags(page, server):
    page.goto("#/fit?cluster=pbs")
    page.get_by_label("Accelerator").select_option("")
    page.get_by_label("How many").fill("4")
    page.get_by_label("CPU cores").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose an accelerator for those 4")
    advising = changed(read(DEMO)[1], warnings=[Notice("odd", "give --as USER, or run `sacct --time`")])
    server.show(replace(advising, cluster="pbs"))
    expect(page.locator("main")).to_contain_text("give “Your user name”, or run sacct --time")


def test_the_form_takes_a_family_other_models_and_copies(page, server):
    page.goto("#/fit?cluster=lab")
    page.get_by_label("Accelerator").select_option(label="Any A100")
    page.get_by_text("More options").click()
    page.get_by_label("Other models").fill("t4")
    page.get_by_label("Copies").fill("3")
    page.keyboard.press("Enter")
    printed = server.json("/page/fit", cluster="lab", gpu="a100,t4:1", copies="3")
    expect(page.locator(".verdict")).to_have_text(printed["headline"])
    expect(page.locator(".places").first).to_contain_text(f"starts {printed['answer']['places'][0]['copies']}")


def test_a_no_leads_to_when_it_would_start_and_so_does_a_waiting_job(page, server):
    asked = {"cluster": "demo-hpc", "gpu": "4", "nodes": "2", "time": "1h", "as": "user03"}
    page.goto("#/fit?cluster=demo-hpc&device=gpu&count=4&nodes=2&time=1h&as=user03")
    page.get_by_role("link", name="See the forecast").click()
    soonest = server.json("/api/v1/when", **asked)["rows"][0]
    expect(page.locator(".wait").first).to_contain_text(soonest["message"], ignore_case=True)
    waiting = server.json("/api/v1/jobs", cluster="demo-hpc", state="pending")["rows"][0]["id"]
    page.goto(f"#/queues?job={waiting}&in=demo-hpc")
    told = server.json("/api/v1/when", cluster="demo-hpc", job=waiting)["rows"][0]
    expect(page.locator(".start").first).to_contain_text(told["message"], ignore_case=True)


def test_me_has_only_my_jobs_and_fits_verdicts_and_remembers_me(page, server, real):
    server.show(*real)
    page.goto("#/me")
    page.get_by_label("Your user name").fill("alice")
    page.keyboard.press("Enter")
    own = server.json("/api/v1/jobs", user="alice")["rows"]
    own.sort(key=lambda job: job["state"] not in ("pending", "held"))
    expect(page.get_by_role("table", name="Your jobs").locator("tbody .lead")).to_have_text([job["id"] for job in own])
    expect(page.locator("main")).to_contain_text("lab: left out, because your namespace")
    verdict = server.json("/api/v1/fit", cluster="slurm", gpu="t4:1", **{"as": "alice"})["verdict"]
    expect(page.locator(".starts li", has_text="T4 on slurm").locator(".badge")).to_have_text(verdict)
    page.goto("#/queues")
    page.get_by_role("link", name="Where do I stand?").click()
    expect(page.get_by_label("Your user name")).to_have_value("alice")
    assert own
    page.goto("#/queues")
    page.get_by_role("link", name="Can I run?").click()
    expect(page.locator(".fit").get_by_label("Your user name")).to_have_value("alice")
    expect(page.locator(".outcome")).to_contain_text("Say what your job needs")


def test_a_command_in_a_remark_is_set_as_code(page, server):
    held = server.json("/api/v1/jobs", cluster="slurm", search="JobHeld")["rows"][0]
    page.goto(f"#/me?as={held['user']}")
    expect(page.locator(".remarks code").first).to_contain_text("scontrol release")


def test_a_job_of_an_incomplete_gang_says_so_and_leads_to_the_one_that_waits(page, server):
    problem = server.json("/api/v1/problems", cause="partial_gang")["rows"][0]
    page.goto(f"#/jobs?cluster={problem['cluster']}&node={problem['name']}&in={problem['cluster']}")
    panel = page.get_by_role("dialog")
    panel.locator(".holders").get_by_role("link", name="worker").click()
    expect(panel).to_contain_text("Its gang is incomplete: 3 of 4 jobs have a node")
    panel.get_by_role("link", name="Why does").press("Enter")
    expect(panel.locator(".badge").first).to_have_text("pending")
    expect(panel.locator(".panel-body")).to_be_focused()


def test_jobs_whose_ids_are_numbers_are_links_where_they_hold_a_limit(page, server, tmp_path):
    server.show(*read(slurm_campus.save(tmp_path)))
    page.goto("#/limits?as=chiyo")
    expect(page.locator('td[data-title="Held by"]')).to_contain_text(["job 13", "jobs 8_1, 8_2, 8_3 and 1 more"])
    (waiting,) = server.json("/api/v1/why", job="89")["jobs"]
    holder = waiting["holders"][0]
    page.goto("#/queues?job=89&in=campus")
    held_by = page.locator("dd", has_text=f"job {holder['id']} of {holder['user']}")
    expect(held_by.get_by_role("link")).to_have_text(holder["id"])


def test_usage_says_that_its_totals_count_a_stale_cluster_and_why_that_is_stale(page, server):
    first, second, _ = read(DEMO)
    server.show(first, stale(second))
    page.goto("#/usage")
    expect(page.locator(".caveats")).to_contain_text("demo-hpc: stale, so the holders' totals")
    expect(page.locator(".tries")).to_contain_text("did not answer")
    expect(page.get_by_role("columnheader").nth(1)).to_have_text("All cards")


def test_usage_folds_a_holder_and_keeps_them_open_after_back(page, server, real):
    server.show(*real)
    own = server.json("/api/v1/usage", owner="bob")["rows"]
    page.goto("#/usage")
    rows = page.get_by_role("row").filter(has=page.get_by_role("link", name="bob", exact=True))
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(re.compile(r"pbs, slurm.*4\s.\sA100"))
    page.get_by_role("button", name="Models and clusters of bob").press("Enter")
    expect(rows).to_have_count(1 + len(own))
    rows.first.locator('[data-title="Jobs"] a').click()
    expect(page).to_have_title(re.compile("^Jobs"))
    page.go_back()
    expect(rows).to_have_count(1 + len(own))
    page.get_by_role("button", name="Allocated").click()
    expect(rows).to_have_count(len(own))


def test_a_tile_shows_a_device_that_has_no_class(page, server, real):
    server.show(*real)
    page.goto("#/nodes?search=share-1")
    expect(page.locator(".tile .caption")).to_have_text(re.compile(r"gpu-mem\s*24 free"))


def test_idle_says_once_and_plainly_that_nothing_could_be_judged(page, server, real):
    server.show(*real)
    page.goto("#/idle")
    expect(page.locator(".caveats").get_by_text("nothing measures")).to_contain_text("lab, slurm, pbs, mesos:")
    expect(page.locator("main .empty")).to_contain_text("no cards that could be judged")


def test_no_table_of_four_schedulers_is_wider_than_a_laptops_screen(page, server, real):
    server.show(*real)
    for view in "jobs", "usage?open=all", "queues":
        page.goto(f"#/{view}")
        settle(page)
        assert page.locator(".table-card").evaluate("(card) => card.scrollWidth - card.clientWidth") == 0, view


def test_a_server_that_hangs_is_reported_also_in_a_panel(page):
    page.goto("#/queues?node=gpu01&in=slurm")
    settle(page)
    with page.expect_request("**/page/overview"):
        page.route("**/page/**", lambda route: None)
    page.evaluate("{ const real = Date.now; Date.now = () => real() + 6000; }")
    expect(page.get_by_role("dialog").locator(".contact")).to_contain_text(re.compile("hangs.*fetched at.*no reply"))
    expect(page.locator(".pulse")).to_have_text("No answer")


def test_a_pause_says_its_age_and_never_mixes_two_moments(page, server):
    report = read(DEMO)[1]
    server.show(report)
    page.goto("")
    page.get_by_role("button", name="Live").click()
    expect(page.locator(".contact")).to_contain_text(re.compile("Paused.*fetched at"))
    server.show(stale(report))
    page.get_by_role("navigation", name="Views").get_by_role("link", name="Nodes").click()
    expect(page.locator(".area.stale .tile").first).to_be_visible()
    expect(page.locator(".pulse")).to_have_text("Paused")


def test_back_and_a_reload_keep_the_scroll(page):
    page.goto("#/jobs")
    page.locator("tbody .lead a").nth(70).scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    page.get_by_role("link", name="What is free?").dispatch_event("click")
    expect(page.locator(".model").first).to_be_visible()
    assert page.evaluate("scrollY") == 0
    for move in page.go_back, page.reload:
        move()
        expect(page.locator("tbody .lead a").nth(70)).to_be_in_viewport()
    assert top > 1000


def test_a_phones_first_screen_has_a_model(page, server):
    server.show(*(changed(report, observed_at=now() + timedelta(hours=1)) for report in read(DEMO)))
    page.set_viewport_size(PHONE)
    page.goto("")
    expect(page.locator(".model .big").first).to_be_in_viewport()


def test_logging_in_tells_each_outcome_and_forgetting_holds_for_every_tab(page, rules):
    rules.token = TOKEN
    page.goto("#/queues")
    page.get_by_label("Token").fill(f"Bearer {TOKEN}")
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("could not be checked")
    page.context.set_offline(False)
    expect(page.locator("tbody tr").first).to_be_visible()
    with page.context.new_page() as other:
        other.goto("")
        other.get_by_label("Token").fill(TOKEN)
        other.keyboard.press("Enter")
        other.get_by_role("button", name="Forget the token").click()
    expect(page.get_by_role("button", name="Open")).to_be_visible()
