"""docs/troubleshooting.md lists every code that the source can give, and no other."""

import ast
import re
from typing import get_args

from clustertop.model import ErrorCode, Gap
from clustertop.model.diagnosis import Outcome, StepName
from clustertop.server.edition import STARTING
from clustertop.sources.kubernetes.advice import ADVICE
from tests.support.programs import ROOT

PACKAGE = ROOT / "src/clustertop"
MANUAL = (ROOT / "docs/troubleshooting.md").read_text()
# Their Notices are the reasons and notes of nodes, jobs, queues and `fit`, not a snapshot's warnings.
REASONS = re.compile(
    r"analysis/(fit/|why)|/dialect|/job_file|model/(notice|request)"
    r"|convert/(nodes|pods|namespaces|agents|tasks|roles|queues|torque|openpbs|partitions|reasons)|pbs/convert/jobs"
)
OTHER_WORDS = {"unreadable", "not_found", "Dependency", "Resources", "job_history_enable"}
"""Beside a warning code in the source, but none themselves."""


def listed(heading):
    section = MANUAL.split(f"# {heading}\n")[1].split("\n#")[0]
    return {
        code for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE) for code in re.findall(r"`(\w+)`", cell)
    }


def texts(module):
    """Those in its functions, and the keys and values of its tables."""
    for statement in module.body:
        if isinstance(table := getattr(statement, "value", None), ast.Dict):
            nodes = *table.keys, *table.values
        else:
            nodes = ast.walk(statement) if isinstance(statement, ast.FunctionDef | ast.ClassDef) else ()
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))


def modules():
    paths = [path for path in PACKAGE.rglob("*.py") if not REASONS.search(path.as_posix())]
    return [ast.parse(text) for path in paths if "Notice(" in (text := path.read_text())]


def warning_codes():
    """Where a code is computed, every snake_case word in its module is taken for one."""
    for tree in modules():
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Notice":
                code = call.args[0] if call.args else call.keywords[0].value
                if isinstance(code, ast.Constant):
                    yield code.value
                else:
                    yield from (text for text in texts(tree) if re.fullmatch("[a-z]+(_[a-z]+)+", text))


def test_every_error_code_is_explained():
    assert listed("Error codes") == {*get_args(ErrorCode), STARTING}


def test_every_warning_code_is_explained():
    assert listed("Warning codes") == {*warning_codes(), *(gap.value for gap in Gap)} - OTHER_WORDS


def test_every_step_and_outcome_is_explained():
    assert (listed("Steps"), listed("Outcomes")) == (set(get_args(StepName)), set(get_args(Outcome)))


def test_the_role_is_the_one_that_doctor_prints():
    (role,) = {rule.snippet for rule in ADVICE.rules if rule.snippet}
    assert role in MANUAL
