"""The live view, the API and the command give the same rows for the same question."""

import msgspec
import pytest

from clustertop.answers import catalog
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.model import Gap
from clustertop.tui.pages.tabs import listings
from tests.support import serve
from tests.support.cli import Cli
from tests.support.tui_driver import driven

TABS = list(listings())


@pytest.fixture(scope="module", params=["whole", "partial"])
def front_ends(request, tmp_path_factory):
    """The address of a saved fleet, a live view of it, and a server of it."""
    document = Cli().json("snapshot", "--from", serve.DEMO)
    if request.param == "partial":
        first = document["reports"][0]
        gaps = [Gap.NODES_INCOMPLETE.notice("some are hidden"), Gap.JOBS_INCOMPLETE.notice("some are hidden")]
        first["status"] = "partial"
        first["snapshot"]["warnings"] = msgspec.to_builtins(gaps)
        first["snapshot"]["jobs"] = first["snapshot"]["jobs"][::2]
    saved = tmp_path_factory.mktemp("fleet") / "fleet.json"
    saved.write_bytes(msgspec.json.encode(document))
    address = str(saved)
    with serve.site(*serve.read(address)) as site, driven(Resolver(Config()).entries([address])) as screen:
        screen.until(lambda: not screen.view.monitor.state().first_reads)
        yield address, screen, site, request.param == "partial"


@pytest.mark.parametrize(
    ("name", "command", "filters", "search"),
    [
        ("summary", [], {"model": "gpu"}, "!h100"),
        ("nodes", ["nodes"], {"state": "ready"}, "GPU !h100-1"),
        ("jobs", ["jobs"], {}, "!running"),
        ("jobs", ["jobs"], {"state": "running,pending", "model": "gpu"}, "demo-train !pending"),
        ("queues", ["queues"], {"state": "open"}, "!demo-train"),
        ("usage", ["usage"], {"state": "running"}, "gpu/"),
        ("problems", ["nodes", "--problems"], {}, "!down"),
    ],
)
def test_the_live_view_the_api_and_the_command_give_the_same_rows(cli, front_ends, name, command, filters, search):
    address, screen, site, is_partial = front_ends
    fields = catalog.tables()[name].row_type.__struct_fields__

    def live_rows():
        rows = msgspec.json.decode(msgspec.json.encode(screen.page.rows))
        return [{field: row[field] for field in fields} for row in rows]

    flags = [f"--{key}={value}" for key, value in filters.items()]
    from_command = cli.rows(*command, *flags, "--from", address)
    screen.press(str(TABS.index(name) + 1), "escape", "escape", ":")
    screen.paste(" ".join(f"{key}={value}" for key, value in filters.items())).press("enter")
    assert live_rows() == from_command
    assert site.json(f"/api/v1/{name}", **filters)["rows"] == from_command
    if name != "queues":
        assert ("Rows may be missing for demo-train" in screen.text) == is_partial

    # The command has no search, so the other two are compared with each other.
    screen.press("/").paste(search).press("enter")
    assert live_rows() == site.json(f"/api/v1/{name}", search=search, **filters)["rows"]
    assert 0 < len(live_rows()) < len(from_command)
