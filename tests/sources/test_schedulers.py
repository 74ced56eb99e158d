"""What holds for every built-in scheduler. A new one is covered as soon as its folder exists."""

import subprocess
import sys
from importlib import import_module

import pytest

from clustertop.sources.registry import BY_SCHEME, SOURCE_TYPES
from clustertop.sources.schedulers import BY_NAME, BY_SCHEDULER, SCHEDULER_TYPES
from tests.support.programs import TESTS

for_every_scheduler = pytest.mark.parametrize("scheduler", SCHEDULER_TYPES, ids=lambda scheduler: scheduler.name)


def test_every_declaration_is_listed():
    folders = {path.parent.name for path in (TESTS.parent / "src/clustertop/sources").glob("*/source_type.py")}
    assert folders == set(BY_NAME), "list the folder in sources/schedulers.py"


def test_the_names_in_released_captures_remain():
    assert {"kubernetes", "pbs", "slurm", "mesos", "unifyops", "local"} <= set(BY_NAME)


def test_no_two_sources_share_a_scheme():
    assert [scheme for source_type in SOURCE_TYPES for scheme in source_type.schemes] == list(BY_SCHEME)


@for_every_scheduler
def test_its_records_lead_back_to_it(scheduler):
    assert scheduler.records().records_type.source_name == scheduler.name


@pytest.mark.parametrize("name", [scheduler.name for scheduler in SCHEDULER_TYPES if scheduler.policies])
def test_it_has_a_policy_for_each_of_its_schedulers(name):
    assert set(BY_NAME[name].policies()) == set(BY_NAME[name].schedulers)


@for_every_scheduler
def test_the_manual_names_its_addresses(scheduler):
    manual = "".join(page.read_text() for page in (TESTS.parent / "docs").glob("*.md"))
    assert [scheme for scheme in scheduler.schemes if scheme not in manual] == [], "describe them in docs/"


@for_every_scheduler
def test_its_schemes_and_schedulers_lead_to_it(scheduler):
    found = [*map(BY_SCHEME.get, scheduler.schemes), *map(BY_SCHEDULER.get, scheduler.schedulers)]
    assert set(map(id, found)) == {id(scheduler)}, "add their first words to its line in sources/schedulers.py"


@pytest.mark.parametrize("name", [*BY_NAME, "relays.hub", "relays.demo", "relays.files"])
def test_every_part_that_it_names_exists(name):
    folder = import_module(f"clustertop.sources.{name}.source_type").FOLDER
    assert all(folder.load(part) is not None for part in folder.named)


def imported_by(code):
    code = f"import sys, clustertop.sources.registry as registry; {code}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    return {
        module for module in imported if module.startswith(tuple(f"clustertop.sources.{name}." for name in BY_NAME))
    }


def test_an_address_imports_no_other_schedulers_declaration():
    assert imported_by("registry.BY_SCHEME['slurm+ssh']") == {"clustertop.sources.slurm.source_type"}


def test_a_declaration_imports_nothing_else_of_its_scheduler():
    assert {module.rpartition(".")[2] for module in imported_by("list(registry.BY_SCHEME)")} == {"source_type"}
