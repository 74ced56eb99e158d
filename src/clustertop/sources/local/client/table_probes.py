"""The probes of the makers whose tool prints one boxed table: Ascend, Cambricon and Gaudi."""

from collections.abc import Callable
from contextlib import suppress

from clustertop.model import SourceError
from clustertop.sources.local.client.probe import KILLED, Answers, Probe, asking, failed, no_tool
from clustertop.sources.local.makers import MAKERS
from clustertop.sources.local.wire import Gpu, Host, MakerName, ascend_table, cambricon_table, gaudi_table, text_table

_COMPLAINTS = {
    "because the device is used": "another container holds the devices",
    "dcmi module initialize failed": "the driver's library did not start",
    "error while loading shared libraries": "the driver's library is missing",
    "driver not loaded": "the driver is not loaded",
    "ermission denied": "you may not use the cards",
}


def _probe(
    maker: MakerName, title: str, parse: Callable[[str, str], list[Gpu]], process_id: str, **numbering: str
) -> Probe:
    """`numbering` is the command, if there is one, that tells how the runtime numbers the devices."""
    command = MAKERS[maker].command
    program = command.split()[0]

    def read(answers: Answers, is_installed: bool) -> Host:
        if "table" not in answers:
            if is_installed:
                raise no_tool(MAKERS[maker].title, program)
            return Host(name="")
        table = answers["table"]
        numbers = "".join(answers[label].text for label in numbering if label in answers)
        for report in text_table.reports_in(table.text, title) if table.status != KILLED else ():
            with suppress(SourceError):
                return Host(name="", gpus=parse(f"{report}\n{numbers}", program))
        raise failed(program, table, _COMPLAINTS)

    return Probe(maker, (program,), asking(table=command, **numbering), (process_id,), read)


ASCEND = _probe(
    "ascend",
    ascend_table.TITLE,
    ascend_table.parse,
    r"^| *[0-9][0-9 ]*| *\([0-9][0-9]*\) *|.*",
    mapping="npu-smi info -m",
)
CAMBRICON = _probe(
    "cambricon", cambricon_table.TITLE, cambricon_table.parse, r"^| *[0-9][0-9]*  *[^ ][^ ]*  *\([0-9][0-9]*\) .*"
)
GAUDI = _probe(
    "gaudi",
    gaudi_table.TITLE,
    gaudi_table.parse,
    r"^| *[0-9][0-9]*  *\([0-9][0-9]*\) .*",
    modules="hl-smi -Q index,module_id -f csv",
)
