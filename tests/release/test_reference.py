"""The manual's lists of keys, options and layers agree with the code."""

import re
import tomllib

import pytest

from tests.release import surface
from tests.release.reference import Reference, meaning
from tests.support.programs import ROOT
from tests.support.transcripts import assert_current

DOCS = ROOT / "docs"


def test_the_reference_is_current():
    assert_current(DOCS / "reference.md", Reference().text())


def test_every_key_has_a_meaning():
    """It is the docstring under the field."""
    reference = Reference()
    reference.text()
    assert [f"{record.__name__}.{key}" for record, key in reference.listed_keys if not meaning(record, key)] == []


def test_every_address_option_is_documented():
    """The reference does not count, because it has output keys of the same names."""
    pages = [page.read_text() for page in DOCS.glob("*.md") if page.name != "reference.md"]
    documented = {name for page in pages for name in re.findall(r"[`?&](\w+)[`=]", page)}
    assert {line.split()[-1] for line in surface.options()} - documented == set()


@pytest.fixture
def pictured_layers():
    picture = re.search(r"## Layers\n.*?```text\n(.*?)```", (DOCS / "architecture.md").read_text(), re.DOTALL)[1]
    return [set(row.split()) for row in re.findall(r"^│(.*)│", picture, re.MULTILINE)]


def test_the_picture_shows_the_layers_that_are_enforced(pictured_layers):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    [layers] = [contract["layers"] for contract in contracts if contract.get("containers") == ["clustertop"]]
    assert pictured_layers == [set(layer.split(" | ")) for layer in layers]


def test_the_architecture_describes_every_package():
    page = (DOCS / "architecture.md").read_text()
    packages = [path.parent.name for path in (ROOT / "src/clustertop").glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in page] == []
