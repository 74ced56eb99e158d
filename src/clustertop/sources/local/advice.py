"""What `doctor` says about plain machines."""

from collections.abc import Iterator

from clustertop.model import Fix, Notice
from clustertop.model.errors import StepName
from clustertop.sources.diagnosis import Advice
from clustertop.sources.local.convert.snapshot import failure_warning, hidden_processes_warning, host_down_warning
from clustertop.sources.local.makers import MAKERS
from clustertop.sources.local.wire import Records

_SHOW_PROCESSES = Fix(
    "run clustertop on the host, or give its container the host's processes (`docker run --pid=host`)"
)


def _explain_warnings(records: Records) -> Iterator[tuple[Notice, StepName, Fix | None]]:
    for host in records.hosts:
        if warning := host_down_warning(host):
            yield warning, "login" if host.error_code == "unauthorized" else "connection", None
        if warning := hidden_processes_warning(records, host):
            yield warning, "permissions", _SHOW_PROCESSES
        for failure in host.all_failures:
            fix = Fix(f"get `{MAKERS[failure.maker].command}` to work on that machine")
            yield failure_warning(records, host, failure), "data", fix


ADVICE = Advice(
    not_needed={"local": ["connection", "login", "version"], "local+ssh": ["version"]},
    explain_warnings=_explain_warnings,
)
