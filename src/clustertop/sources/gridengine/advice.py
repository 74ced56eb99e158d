"""What `doctor` says about Grid Engine."""

from collections.abc import Iterator

from clustertop.model import Fix, Snapshot
from clustertop.sources.diagnosis import Advice, Finding
from clustertop.sources.gridengine.settings import Settings
from clustertop.sources.gridengine.wire import Records


def _inspect(records: Records, snapshot: Snapshot) -> Iterator[Finding]:
    settings = Settings(snapshot.rules)
    for name in settings.unnamed_gpus:
        fix = Fix("if it counts GPUs, add this to the config", f'[resources]\n"{name}" = "gpu"')
        yield Finding("data", "unknown", f"the consumable {name} is not counted as GPUs", fix=fix)
    if settings.cluster.get("schedd_job_info", "").lower() == "false":
        fix = Fix("an administrator can set schedd_job_info to true with this", "qconf -msconf")
        yield Finding("data", "passed", "the scheduler records no reasons, so `why` goes by the figures alone", fix=fix)


ADVICE = Advice(
    fixes={
        "not_found": Fix(
            "load Grid Engine's settings in your login profile", '. "$SGE_ROOT/default/common/settings.sh"'
        ),
        "forbidden": Fix("read it from a submit host, or ask an administrator to make this one", "qconf -as HOST"),
    },
    permitted="may see all hosts, queues, jobs and quotas",
    not_needed={"gridengine": ("login",)},
    releases={"gridengine": ("8.1", "8.1")},
    inspect=_inspect,
)
