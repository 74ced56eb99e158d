"""Saved output of `qhost`, `qstat`, `qconf`, `qquota` and `qacct`. The files of a folder make one cluster."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clustertop.sources.accounting import RunReader
from clustertop.sources.gridengine.recognising import SAVE_HOSTS, SAVE_JOBS, kind_of
from clustertop.sources.saved_output import SavedOutput, Unusable, batch_script, too_little
from clustertop.transport.document import Document

if TYPE_CHECKING:  # Every scheduler's files pass through `recognises`, so the parsers load only for ours.
    from clustertop.sources.gridengine.wire import Records


def read(documents: Sequence[Document], unrecognised: Sequence[Document] = ()) -> "Records":
    from clustertop.sources.gridengine.wire.gathering import gather

    return gather(documents)


def accounting(documents: Sequence[Document]) -> RunReader | None:
    if not (past := [document for document in documents if kind_of(document) == "qacct"]):
        return None
    from clustertop.sources.gridengine.saved_accounting import SavedAccounting

    return SavedAccounting(past, [document for document in documents if kind_of(document) != "qacct"])


SAVED_OUTPUT = SavedOutput(
    command="qhost -F -q -xml",
    recognises=lambda document: kind_of(document) is not None,
    read=read,
    accounting=accounting,
    unusable=(
        batch_script(r"#\$"),
        too_little(r"^HOSTNAME +ARCH +NCPU", "qhost", SAVE_HOSTS),
        too_little(r"^job-ID +prior +|^queuename +qtype ", "qstat", SAVE_JOBS),
        too_little(r"<cluster_queue_summary|^CLUSTER QUEUE +CQLOAD", "qstat -g c", SAVE_JOBS),
        too_little(r"^resource quota rule +limit", "qquota", "save `qquota -u '*' -xml`"),
        Unusable(
            r"<detailed_job_info|^=+\njob_number: ",
            "the output of `qstat -j`, which holds the jobs' environments",
            f"do not pass it on, and {SAVE_JOBS}",
        ),
    ),
    programs={"qhost": SAVE_HOSTS},
)
