"""What the users of a login node cost a real Slurm's controller, by `sdiag`, with and without the site's hub.

Each user has the live view's engine running, and runs one command meanwhile, or with `--large` every command. They
share this process, but no source, connection or snapshot.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.measure import heading, verdict
from clustertop.config import file as config_file
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from tests.support import serve
from tests.support.cli import Cli
from tests.support.login_node import COMMANDS, questions_asked, site_config
from tests.support.slurm import Slurm, slurm_cluster

USERS = 300
VIEW_SECONDS, HUB_SECONDS, LEAST_SECONDS = 10, 2, 10


def visit(slurm: Slurm, job: str, users: int, seconds: float) -> tuple[int, float]:
    """Returns the calls to the controller while the users were there, and for how long they were."""
    before, began = questions_asked(slurm), time.monotonic()
    with ExitStack() as views:
        for user in range(users):
            view = views.enter_context(Monitor(Resolver(config_file.load_config()).entries([]), VIEW_SECONDS))
            if not all(report.snapshot for report in view.wait().reports):
                raise SystemExit(f"user {user} could not read the cluster")
            for line in COMMANDS if "--large" in sys.argv else [COMMANDS[user % len(COMMANDS)]]:
                if Cli()(*line.format(job=job).split(), status=None).exit_code not in (0, 1, 3):
                    raise SystemExit(f"{line} failed")
        time.sleep(max(0, began + seconds - time.monotonic()))
    calls, took = questions_asked(slurm) - before, time.monotonic() - began
    way = "through the hub" if config_file.SYSTEM_PATH.exists() else "without a hub"
    print(f"  {users:3} {way:16} {calls:4} calls in {took:3.0f} s, {60 * calls / took:5.0f} a minute")
    return calls, took


def main() -> None:
    try:
        with slurm_cluster() as slurm, tempfile.TemporaryDirectory() as home:
            heading(f"Slurm {slurm.release}: users of a login node, and calls to the controller")
            for name in [
                name
                for name in os.environ
                if name.startswith(("CLUSTERTOP_", "XDG_", "KUBE", "PBS_", "SGE_", "MESOS_"))
            ]:
                del os.environ[name]
            os.environ |= {"HOME": home, "SLURM_CONF": str(slurm.conf)}
            config_file.SYSTEM_PATH = Path(home, "site.toml")
            own = config_file.user_path()
            own.parent.mkdir(parents=True)
            own.write_text(f'[clusters.direct]\nurl = "{slurm.address}"\n')
            job = slurm.submit("--hold")
            visit(slurm, job, 10, LEAST_SECONDS)
            own.unlink()
            with serve.program(Path(home), "--from", slurm.address, "--interval", str(HUB_SECONDS)) as hub:
                hub.wait_for_reads()
                config_file.SYSTEM_PATH.write_text(site_config(hub.url))
                many, seconds = visit(slurm, job, USERS, LEAST_SECONDS)
                one, _ = visit(slurm, job, 1, seconds)
    except pytest.skip.Exception as missing:
        print(f"  skipped: {missing}", file=sys.stderr)
    else:
        verdict(f"calls for {USERS} users over calls for one", many / one, at_most=1.25)


if __name__ == "__main__":
    main()
