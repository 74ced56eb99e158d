"""docs/troubleshooting.md lists every code that the source can give, and no other."""

from typing import get_args

from clustertop.history.moments import NOT_RECORDED
from clustertop.model import ErrorCode, Gap
from clustertop.model.errors import StepName
from clustertop.server.published import STARTING
from clustertop.sources.diagnosis import Outcome
from clustertop.sources.kubernetes.advice import ADVICE
from tests.support.manual import TROUBLESHOOTING, listed
from tests.support.programs import ROOT


def test_every_error_code_is_explained():
    assert listed("Error codes") == {*get_args(ErrorCode), STARTING, NOT_RECORDED}


def test_every_explained_warning_code_exists():
    """The reverse is checked of every snapshot that a test reads through `read_one`."""
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert {code for code in listed("Warning codes") if f'"{code}"' not in source} == set()
    assert {gap.value for gap in Gap} <= listed("Warning codes")


def test_every_step_and_outcome_is_explained():
    assert listed("Steps") == set(get_args(StepName))
    assert listed("Outcomes") == set(get_args(Outcome))


def test_the_role_is_the_one_that_doctor_prints():
    assert ADVICE.fixes["forbidden"].snippet in TROUBLESHOOTING
