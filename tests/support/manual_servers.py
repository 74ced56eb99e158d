"""The servers and stand-ins that the examples on some pages of the manual talk to.

A page asks for one with `<!-- run: source ~/.servers/NAME -->`. Each function here starts one, and yields the shell
lines that point the page's session at it.
"""

import re
import shlex
import tempfile
from contextlib import ExitStack, contextmanager

from tests.support import makers, nvidia, pbs_server
from tests.support.cli import PROGRAM
from tests.support.jointcloud_site import READY, Collector
from tests.support.mesos import Mesos
from tests.support.programs import TESTS, running, write_program
from tests.support.rabbitmq import rabbitmq
from tests.support.sshd import sshd
from tests.support.unifyops import unifyops


def _export(**variables):
    return "\n".join(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items())


def _add_cluster(name, address):
    table = f'[clusters.{name}]\nurl = "{address}"'
    return f'echo {shlex.quote(table)} >> "$CLUSTERTOP_CONFIG"'


@contextmanager
def _openpbs(folder):
    """Replays the recorded OpenPBS server, as the default server and as the cluster `hpc`."""
    server = pbs_server.FakeServer.recorded("openpbs")
    server.turn_scheduling_on()
    # The site's Unix socket needs a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory() as short_path, pbs_server.site(server.talk, short_path) as site:
        settings = folder / "pbs.conf"
        settings.write_text(f"PBS_SERVER=127.0.0.1\nPBS_BATCH_SERVICE_PORT={site.port}\nPBS_EXEC={short_path}\n")
        yield [_export(PBS_CONF_FILE=settings), _add_cluster("hpc", site.address)]


@contextmanager
def _login_node(folder):
    """A real sshd, behind which `qstat` and `pbsnodes` print what was recorded from OpenPBS."""
    recordings = shlex.quote(str(TESTS / "data/pbs/openpbs/cli"))
    qstat = f"""
        cd {recordings}
        case $1 in
            --version) echo 'pbs_version = 23.06.06' ;;
            -Bf) sed 's/scheduling = False/scheduling = True/' qstat-Bf.txt ;;
            -Qf) cat qstat-Qf.txt ;;
            *) cat qstat-fw.txt ;;
        esac
    """
    write_program(folder / "bin/qstat", qstat)
    write_program(folder / "bin/pbsnodes", f"cat {recordings}/pbsnodes-av.txt")
    with sshd(folder / "sshd") as server:
        server.set_path(folder / "bin")
        yield [_add_cluster("hpc", server.address("pbs+ssh"))]


@contextmanager
def _mesos(folder):
    with Mesos("master").serving() as master:
        yield [_export(MESOS_MASTER=master.address)]


@contextmanager
def _nvidia_smi(folder):
    """Four cards, of which one has a process."""
    busy = nvidia.Card(nvidia.process(4242), used="904 MiB", busy="97 %")
    nvidia.install(folder, busy, nvidia.Card(), nvidia.Card(), nvidia.Card())
    yield [f'export PATH={shlex.quote(str(folder))}:"$PATH"']


@contextmanager
def _npu_smi(folder):
    """Four chips, of which the first has a process."""
    makers.install(folder, "npu-smi", makers.Chip(20000, 97, (4242, "python")), *[makers.Chip(3300)] * 3)
    yield [f'export PATH={shlex.quote(str(folder))}:"$PATH"']


@contextmanager
def _unifyops(folder):
    with unifyops() as server:
        yield [_add_cluster("ops", server.address)]


@contextmanager
def _collector(folder):
    """A collector that answers for the stand-in UnifyOps, behind a real RabbitMQ."""
    log = folder / "collector.log"
    with rabbitmq(folder) as broker, unifyops() as server:
        command = [PROGRAM, "collector", "--broker", broker.url, "--from", server.address]
        with running(command, log) as process:
            Collector(process, log).wait(READY)
            yield [_export(CLUSTERTOP_BROKER=broker.url)]


SERVERS = {
    "openpbs": _openpbs,
    "login-node": _login_node,
    "mesos": _mesos,
    "nvidia-smi": _nvidia_smi,
    "npu-smi": _npu_smi,
    "unifyops": _unifyops,
    "collector": _collector,
}


@contextmanager
def servers_for(page, home):
    """Runs the servers that the text of a page asks for, and writes the files that its session sources."""
    with ExitStack() as stack:
        for name in re.findall(r"^<!-- run: source ~/\.servers/(\S+) -->$", page, re.MULTILINE):
            folder = home / ".servers" / f"{name}.files"
            folder.mkdir(parents=True)
            lines = stack.enter_context(SERVERS[name](folder))
            (home / ".servers" / name).write_text("\n".join(lines))
        yield
