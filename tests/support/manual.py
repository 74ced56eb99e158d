"""The codes that the manual explains."""

import re
from functools import cache

from tests.support.programs import ROOT

TROUBLESHOOTING = (ROOT / "docs/troubleshooting.md").read_text()


@cache
def listed(heading):
    section = TROUBLESHOOTING.split(f"# {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {code for cell in cells for code in re.findall(r"`(\w+)`", cell)}
