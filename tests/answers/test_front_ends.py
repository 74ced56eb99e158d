"""No front end knows less than the command.

For every table of the catalog, the API, the page and the live view must have the command's rows, figures and warnings,
and must say as it does where rows may be missing. The page is asked for what it draws; the browser's tests do the rest.
"""

from typing import NamedTuple

import msgspec
import pytest
from msgspec.structs import replace

from clustertop.answers import catalog
from clustertop.answers.past.common import PastTable
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import FORMAT, Gap, SnapshotFile
from clustertop.render.table import page_cells
from clustertop.server.past import ServedHistory
from clustertop.tui.pages.tabs import listings
from tests.support import serve
from tests.support.recording import at, reading
from tests.support.stored_day import READS, record_day
from tests.support.tui_driver import driven

TABLES = catalog.tables("api")
PAST = [name for name, table in TABLES.items() if isinstance(table, PastTable)]
PRESENT = [name for name in TABLES if name not in PAST]
TABS = list(listings())

NEEDS = {"if-drained": {"name": "a1"}, "limits": {"as": "user02"}, "usually": {"gpu": "1"}}
FILTERED = [
    ("summary", {"model": "gpu"}),
    ("nodes", {"state": "ready"}),
    ("jobs", {"state": "running,pending", "model": "gpu"}),
    ("jobs", {"user": "nobody"}),
    ("usage", {"by": "account"}),
    ("limits", {"as": "nobody"}),
]
GAPS = Gap.NODES_INCOMPLETE.notice("some nodes are hidden"), Gap.JOBS_INCOMPLETE.notice("some jobs are hidden")


def partial(report):
    snapshot = report.snapshot
    halved = serve.changed(report, warnings=GAPS, jobs=snapshot.jobs[::2], limits=None, limits_read="nobody")
    return replace(halved, status="partial")


TROUBLES = {
    "ok": lambda report: report,
    "partial": partial,
    "stale": serve.stale,
    "down": lambda report: serve.down(report, report.cluster),
}


class Told(NamedTuple):
    """What the command gives."""

    document: dict
    csv: str
    warnings: list[str]
    errors: list[str]
    why_empty: list[str]


def ask(cli, name, parameters, *source):
    entry = catalog.entries()[name]
    words = (name if entry.command is None else entry.command).split()
    words += [flag for flag in entry.flags[:1] if flag.strip("-") not in parameters]
    words += [*(f"--{key}={value}" for key, value in parameters.items()), *source]
    result = cli(*words, "-o", "json", status=None)
    assert result.exit_code != 2, result.stderr
    # The lines of progress depend on how busy the machine is. Each front end gives the age in its own way.
    said = [line for line in result.stderr.splitlines() if not (line.endswith(" ...") or "these figures are" in line)]
    return Told(
        msgspec.json.decode(result.stdout),
        cli(*words, "-o", "csv", status=None).stdout_bytes.decode(),
        [line.removeprefix("warning: ") for line in said if line.startswith("warning: ")],
        [line.removeprefix("error: ") for line in said if line.startswith("error: ")],
        [line for line in said if not line.startswith(("warning: ", "error: "))],
    )


def one_line(text):
    return " ".join(text.split())


def hold_api(site, name, parameters, told):
    reply = site.json(f"/api/v1/{name}", **parameters)
    assert {key: reply[key] for key in told.document} == told.document
    text = one_line(site.get(f"/api/v1/{name}", format="text", **parameters).data.decode())
    assert [sentence for sentence in (*told.warnings, *told.errors) if sentence not in text] == []


def hold_page(site, name, parameters, told):
    assert site.json(f"/page/files/{name}", **parameters)["text"] == told.csv
    drawn, table = site.json(f"/page/tables/{name}", wide="true", **parameters), TABLES[name]
    rows = msgspec.convert(told.document["rows"], list[table.row_type])
    columns = table.given(table.context((), {key: [text] for key, text in parameters.items()}).parameters).columns
    figures = [column for column in columns if column.right and not column.terminal_only]
    positions = {head["key"]: position for position, head in enumerate(drawn["columns"])}
    opened = [part for row in drawn["rows"] for part in row["parts"] or [row]]
    assert [[row["cells"][positions[column.key]].get("text", "") for column in figures] for row in opened] == [
        [cell.text for cell in page_cells(figures, row)] for row in rows
    ]
    assert [warning for warning in told.warnings if warning not in drawn["warnings"]] == []
    assert bool(drawn["empty"]) == (not rows)
    return drawn


@pytest.fixture(scope="module", params=TROUBLES)
def fleet(request, tmp_path_factory):
    """A saved fleet whose `demo-hpc` has this status, with a server and a live view of it. Nobody is its viewer."""
    reports = [serve.changed(report, viewer=None) for report in serve.read(serve.DEMO)]
    reports[1] = TROUBLES[request.param](reports[1])
    saved = tmp_path_factory.mktemp("fleet") / "fleet.json"
    saved.write_bytes(msgspec.json.encode(SnapshotFile(FORMAT, tuple(reports))))
    entries = Resolver(Config()).entries([str(saved)])
    with serve.site(*serve.read(str(saved))) as site, driven(entries, size=(160, 30)) as screen:
        screen.until(lambda: not screen.view.monitor.state().first_reads)
        yield request.param, saved, site, screen


def open_tab(screen, name, parameters):
    screen.press(str(TABS.index(name) + 1), "escape", "escape")
    if parameters:
        screen.press(":").paste(" ".join(f"{key}={value}" for key, value in parameters.items())).press("enter")


def live_rows(screen, name):
    """The first tab also has a row of unknowns for a cluster that gave no figures."""
    rows = msgspec.json.decode(msgspec.json.encode(screen.page.rows))
    fields = TABLES[name].row_type.__struct_fields__
    return [{field: row[field] for field in fields} for row in rows if row.get("resource") != "?"]


@pytest.mark.parametrize(("name", "parameters"), [*((name, NEEDS.get(name, {})) for name in PRESENT), *FILTERED])
def test_a_table_of_the_present(cli, fleet, name, parameters):
    status, saved, site, screen = fleet
    told = ask(cli, name, parameters, "--from", saved)
    assert [cluster["status"] for cluster in told.document["clusters"]] == ["ok", status, "ok"]
    hold_api(site, name, parameters, told)
    if name in catalog.entries("page"):
        drawn = hold_page(site, name, parameters, told)
        if drawn["empty"] and status in ("partial", "down"):
            assert "demo-hpc" in drawn["empty"]
    if name in TABS:
        open_tab(screen, name, parameters)
        assert live_rows(screen, name) == told.document["rows"]
        in_sight = screen.words
        assert (f"demo-hpc is {status}" in in_sight) == (status != "ok")
        # What has no room under the rows is one key away, and the screen says so.
        said = " ".join([in_sight, screen.press("i").words, screen.press("escape", "e").words])
        screen.press("escape")
        assert [warning for warning in told.warnings if warning.partition(": ")[2] not in said] == []
        context = TABLES[name].context(serve.read(str(saved)), {key: [text] for key, text in parameters.items()})
        if "demo-hpc" in TABLES[name].incomplete(context):
            assert "Rows may be missing for" in in_sight or "no complete list from" in in_sight


def test_the_page_has_each_clusters_status(cli, fleet):
    _, saved, site, _ = fleet
    told = ask(cli, "summary", {}, "--from", saved).document["clusters"]
    keys = "cluster", "status", "error", "observed_at", "warnings"
    cards = site.json("/page/overview")["clusters"]
    assert [[card[key] for key in keys] for card in cards] == [[cluster[key] for key in keys] for cluster in told]


def test_me(cli, fleet):
    _, saved, site, _ = fleet
    who = {"as": "user02", "queue": "nlp"}
    told = cli.json("me", "--as=user02", "-n", "nlp", "--from", saved, status=None)
    assert site.json("/api/v1/me", **who) == told
    drawn = site.json("/page/me", **who)
    assert drawn["starts"] == told["starts"]
    assert [row["cells"][0]["text"] for row in drawn["jobs"]["rows"]] == [job["id"] for job in told["jobs"]]
    assert drawn["limits"]["total"] == len(told["limits"])
    assert {*drawn["warnings"], *drawn["limits"]["warnings"], *drawn["limits"]["footnotes"]} == set(told["notes"])


@pytest.mark.parametrize("fleet", ["ok"], indirect=True)
@pytest.mark.parametrize(("name", "search"), [("nodes", "GPU !h100-1"), ("jobs", "!running"), ("usage", "gpu/")])
def test_a_search_which_the_command_lacks_finds_the_same_rows(fleet, name, search):
    _, _, site, screen = fleet
    open_tab(screen, name, {})
    screen.press("/").paste(search).press("enter")
    found = site.json(f"/api/v1/{name}", search=search)["rows"]
    assert live_rows(screen, name) == found
    assert 0 < len(found) < site.json(f"/api/v1/{name}")["total"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Reads cover minutes 0 to 30, and then there is a gap until minute 120."""
    path = tmp_path_factory.mktemp("past") / "history.db"
    with Store(locate(path), writes=True) as store:
        record_day(Writer(store))
    with serve.site(reading(READS[120]).report, history=ServedHistory(locate(path), is_shared=True)) as site:
        yield path, site


@pytest.mark.parametrize("minutes", [(0, 30), (0, 120), (50, 100)], ids=["whole", "partial", "unknown"])
@pytest.mark.parametrize("name", PAST)
def test_a_table_of_the_past(cli, recorded, name, minutes):
    path, site = recorded
    since, until = (at(minute).isoformat() for minute in minutes)
    parameters = {"since": since, "until": until, "timezone": "Europe/Oslo", **NEEDS.get(name, {})}
    told = ask(cli, name, parameters, "--history", path)
    hold_api(site, name, parameters, told)
    drawn = hold_page(site, name, parameters, told)
    assert list(filter(None, [drawn["empty"]])) == told.why_empty


def test_a_period_of_which_nothing_is_known_is_told_the_nearest_that_is(cli, recorded):
    told = ask(cli, "events", {"since": at(40).isoformat(), "until": at(50).isoformat()}, "--history", recorded[0])
    assert told.why_empty[0].endswith(f" from {at(-60):%Y-%m-%d %H:%M} UTC to {at(30):%Y-%m-%d %H:%M} UTC.")


def test_a_period_that_is_partly_known_is_told_its_gap(cli, recorded):
    told = ask(cli, "events", {"since": at(0).isoformat(), "until": at(120).isoformat()}, "--history", recorded[0])
    assert told.warnings[-1].endswith(f"the gap is {at(30):%Y-%m-%d %H:%M} UTC to {at(120):%Y-%m-%d %H:%M} UTC")
