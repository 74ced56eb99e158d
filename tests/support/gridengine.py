"""A private, real Grid Engine: a qmaster and five execds, in namespaces whose only network device is loopback.

    with gridengine_cluster() as cluster:
        job = cluster.submit("-q", "gpu.q", "-l", "gpu=1", user="alice")
        cluster.wait_for_state(job, "r")

Debian's packages are only unpacked (`.ci/unpack-gridengine`), so no service starts on the machine. It needs root.
`cluster.bin` holds the client commands, each of which enters the namespaces.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import ROOT, require, running, wait_for, write_program

PACKAGES = (ROOT / ".tools/gridengine").resolve()
PROGRAMS, SHARE = PACKAGES / "usr/lib/gridengine", PACKAGES / "usr/share/gridengine"
INSTALL = "run .ci/unpack-gridengine, and the tests, as root on Debian"

USERS = {"alice": (2001, "ml"), "bob": (2002, "physics"), "carol": (2003, "ml"), "dave": (2004, "physics")}
GROUPS = {"ml": 3001, "physics": 3002}
HOSTS = {
    "cpu01": (12, "slots=12,h_vmem=48G,exclusive=true"),
    "cpu02": (12, "slots=12,h_vmem=48G"),
    "gpu01": (16, "slots=16,h_vmem=128G,gpu=4,gpu_type=a100,exclusive=true"),
    "gpu02": (16, "slots=16,h_vmem=128G,gpu=4,gpu_type=v100"),
    "gpu03": (8, "slots=8,h_vmem=64G,gpu_card=2"),
}
_COMPLEXES = """\
gpu g INT <= YES YES 0 0
gpu_card gc INT <= YES JOB 0 0
gpu_type gt RESTRING == YES NO NONE 0
exclusive excl BOOL EXCL YES YES 0 1000
matlab ml INT <= YES JOB 0 0
h_vmem h_vmem MEMORY <= YES YES 1G 0
"""
_ACCESS_LISTS = {"gpu_users": "bob,@ml", "guests": "dave"}
_HOST_GROUPS = {"@cpuhosts": "cpu01 cpu02", "@gpuhosts": "gpu01 gpu02 gpu03", "@allhosts": "@cpuhosts @gpuhosts"}
_PARALLEL = {"smp": ("$pe_slots", 999), "mpi": ("$fill_up", 24), "pairs": ("2", 999)}
_QUEUES = {
    "all.q": {"hostlist": "@allhosts", "slots": "12,[@gpuhosts=6]", "seq_no": 10, "pe_list": "smp mpi pairs"},
    "gpu.q": {
        "hostlist": "@gpuhosts",
        "slots": "16,[gpu03=8]",
        "seq_no": 20,
        "pe_list": "smp mpi",
        "h_rt": "48:00:00",
        "user_lists": "gpu_users",
    },
    "short.q": {
        "hostlist": "@cpuhosts",
        "slots": 4,
        "seq_no": 30,
        "pe_list": "smp",
        "h_rt": "1:00:00,[cpu02=2:00:00]",
        "h_vmem": "4G",
        "xuser_lists": "guests",
    },
}
QUOTAS = """\
{
name gpus
enabled TRUE
limit users bob to gpu=2
limit users {*} to gpu=4
}
{
name slots
enabled TRUE
limit projects vision to slots=10
limit users {@guests} queues all.q to slots=6
limit users {*} hosts {@cpuhosts} to slots=8
}
"""


class GridEngine:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}"}

    def attempt(self, *command, user=None, stdin=""):
        env = self.env | ({"GRIDENGINE_USER": user} if user else {})
        words = [str(word) for word in command]
        return subprocess.run(words, capture_output=True, text=True, env=env, cwd="/", input=stdin, timeout=120)

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def try_submit(self, *options, user="alice", script="sleep 3600\n"):
        """Returns the job's number, or `None` if qsub refuses it."""
        quiet = "-terse", "-o", "/dev/null", "-j", "y", "-wd", "/", "-S", "/bin/sh"
        done = self.attempt("qsub", *quiet, *options, user=user, stdin=script)
        return done.stdout.split()[-1].partition(".")[0] if done.returncode == 0 else None

    def submit(self, *options, **keywords):
        job = self.try_submit(*options, **keywords)
        assert job, f"qsub refused {options}"
        return job

    def states(self):
        """By job number, the state of its first record."""
        rows = [line.split() for line in self.run("qstat", "-u", "*").splitlines()[2:]]
        return {row[0]: row[4] for row in reversed(rows)}

    def wait_for_state(self, job, state, seconds=60):
        self.run("qconf", "-tsm")  # It makes the scheduler run now.
        wait_for(f"job {job} to be in the state {state}", lambda: self.states().get(job) == state, seconds)

    def delete(self, *jobs):
        if jobs:
            self.attempt("qdel", "-f", *jobs)
            wait_for("the jobs to go", lambda: self.states().keys().isdisjoint(jobs))

    def configure(self, flag, text):
        """Gives qconf an object from a file, as with -Aq."""
        (path := self.folder / "object").write_text(text)
        self.run("qconf", flag, path)


def _settings(text, **changes):
    settings = dict(line.split(None, 1) for line in text.replace("\\\n", "").splitlines() if re.match(r"\w+\s", line))
    return "".join(f"{name} {value}\n" for name, value in (settings | changes).items())


def _address(host):
    return "192.0.2.1" if host == "head" else f"192.0.2.{11 + list(HOSTS).index(host)}"


def _write_etc(folder):
    (etc := folder / "etc").mkdir()
    for name in "services", "protocols", "ld.so.cache", "localtime":
        if Path("/etc", name).exists():
            shutil.copy(Path("/etc", name), etc)
    shutil.copytree("/etc/alternatives", etc / "alternatives", symlinks=True)
    (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    users = [f"{name}:x:{uid}:{GROUPS[group]}::/:/bin/sh\n" for name, (uid, group) in USERS.items()]
    (etc / "passwd").write_text("root:x:0:0::/:/bin/sh\n" + "".join(users))
    (etc / "group").write_text("root:x:0:\n" + "".join(f"{name}:x:{gid}:\n" for name, gid in GROUPS.items()))
    for own in "head", *HOSTS:
        # A worker swaps its address with the head's, so that its calls come from the address that the master knows.
        swapped = {own: "head", "head": own}
        lines = [f"{_address(swapped.get(host, host))} {host}\n" for host in ("head", *HOSTS)]
        (etc / ("hosts" if own == "head" else f"hosts.{own}")).write_text("127.0.0.1 localhost\n" + "".join(lines))


def _write_cell(folder):
    for name in "sge/default/common", "spooldb", "qmaster/job_scripts", "execd":
        (folder / name).mkdir(parents=True)
    for name in "bin", "utilbin", "lib":
        (folder / "sge" / name).mkdir()
        (folder / "sge" / name / "lx-amd64").symlink_to(PROGRAMS)
    (folder / "sge/util").symlink_to(SHARE / "util")
    (folder / "sge/default/common/act_qmaster").write_text("head\n")
    paths = {"spooling_params": folder / "spooldb", "qmaster_spool_dir": folder / "qmaster"}
    bootstrap = _settings(
        (SHARE / "default-bootstrap").read_text(), admin_user="none", binary_path=folder / "sge/bin", **paths
    )
    (folder / "sge/default/common/bootstrap").write_text(bootstrap)
    cpus = "".join(f"{host}) cpus={count};; " for host, (count, _) in HOSTS.items())
    sensor = f"""host=$(hostname); case $host in {cpus}esac
        while read -r line && [ "$line" != quit ]; do
            printf '%s\\n' begin $host:num_proc:$cpus $host:mem_total:128G $host:np_load_avg:0.01 end
        done"""
    configuration = _settings(
        (SHARE / "default-configuration").read_text(),
        execd_spool_dir=folder / "execd",
        mailer="/bin/true",
        load_sensor=write_program(folder / "sensor", sensor),
        load_report_time="00:00:02",
        reporting_params="accounting=true reporting=false flush_time=00:00:01 accounting_flush_time=00:00:00",
    )
    (folder / "configuration").write_text(configuration)


def _start_script(folder):
    addresses = "\n".join(f"ip address add {_address(host)}/32 dev lo" for host in ("head", *HOSTS))
    workers = "\n".join(
        f"SGE_EXECD_PORT={6445 + number} unshare --uts --mount sh -c "
        f"'hostname {host}; mount --bind /etc/hosts.{host} /etc/hosts; exec sge_execd' &"
        for number, host in enumerate(HOSTS)
    )
    return f"""set -e
        ip link set lo up
        {addresses}
        hostname head
        mount --bind {folder}/etc /etc
        # The path of the spooling library is built in.
        mount -t overlay overlay -o ro,lowerdir={PACKAGES}/usr/lib:/usr/lib /usr/lib
        . {folder}/environment
        spoolinit berkeleydb libspoolb {folder}/spooldb init
        LD_LIBRARY_PATH=/usr/lib/gridengine spooldefaults.bin configuration {folder}/configuration
        LD_LIBRARY_PATH=/usr/lib/gridengine spooldefaults.bin complexes {SHARE}/util/resources/centry
        LD_LIBRARY_PATH=/usr/lib/gridengine spooldefaults.bin usersets {SHARE}/util/resources/usersets
        LD_LIBRARY_PATH=/usr/lib/gridengine spooldefaults.bin managers root
        sge_qmaster
        touch {folder}/started
        until [ -e {folder}/configured ]; do sleep 0.1; done
        {workers}
        while :; do sleep 60 & wait; done"""


def _write_clients(folder, holder):
    # The holder itself stays outside the namespace of processes, but is in the three that a client needs.
    users = "".join(
        f"{name}) become='setpriv --reuid {uid} --regid {GROUPS[group]} --clear-groups';; "
        for name, (uid, group) in USERS.items()
    )
    for program in "qacct", "qconf", "qdel", "qhost", "qmod", "qquota", "qrdel", "qrstat", "qrsub", "qstat", "qsub":
        script = f""". {folder}/environment
            become=; case $GRIDENGINE_USER in {users}esac
            exec nsenter --target {holder} --net --uts --mount $become /usr/lib/gridengine/{program} "$@" """
        write_program(folder / "bin" / program, script)


def _configure(cluster):
    configure = cluster.configure
    cluster.run("qconf", "-as", "head")
    built_in = [line for line in cluster.run("qconf", "-sc").splitlines(True) if not line.startswith("h_vmem")]
    configure("-Mc", "".join(built_in) + _COMPLEXES)
    for name, entries in _ACCESS_LISTS.items():
        cluster.run("qconf", "-au", entries, name)
    configure("-Aprj", "name vision\noticket 0\nfshare 0\nacl gpu_users\nxacl NONE\n")
    plain = dict.fromkeys(["load_scaling", "user_lists", "xuser_lists", "projects", "xprojects"], "NONE")
    plain |= {"usage_scaling": "NONE", "report_variables": "NONE"}
    configure("-Me", _settings("", hostname="global", complex_values="matlab=3", **plain))
    for number, (host, (_, values)) in enumerate(HOSTS.items()):
        configure("-Ae", _settings("", hostname=host, complex_values=values, **plain))
        # A job's processes are found by an extra group id. With one range, ending a job would kill other hosts' jobs.
        (path := cluster.folder / host).write_text(f"gid_range {20_000 + number * 100}-{20_099 + number * 100}\n")
        cluster.run("qconf", "-Aconf", path)
    cluster.run("qconf", "-ah", ",".join(HOSTS))
    for name, hosts in _HOST_GROUPS.items():
        configure("-Ahgrp", f"group_name {name}\nhostlist {hosts}\n")
    for name, (rule, slots) in _PARALLEL.items():
        unset = dict.fromkeys(["user_lists", "xuser_lists", "start_proc_args", "stop_proc_args", "qsort_args"], "NONE")
        usual = "control_slaves FALSE\njob_is_first_task TRUE\nurgency_slots min\naccounting_summary TRUE\n"
        configure("-Ap", _settings(usual, pe_name=name, slots=slots, allocation_rule=rule, **unset))
    template = cluster.run("qconf", "-sq")
    for name, settings in _QUEUES.items():
        configure("-Aq", _settings(template, qname=name, load_thresholds="NONE", **settings))
    configure("-Arqs", QUOTAS)
    quick = {"schedule_interval": "0:0:1", "job_load_adjustments": "NONE", "schedd_job_info": "true"}
    # Jobs start in the order in which they came, and where they go does not depend on this machine's load.
    quick |= {"weight_urgency": 0, "weight_ticket": 0, "queue_sort_method": "seqno", "load_formula": "slots"}
    configure("-Msconf", _settings(cluster.run("qconf", "-ssconf"), **quick))


def _is_up(cluster):
    rows = [line.split() for line in cluster.run("qhost").splitlines()]
    has_load = {row[0] for row in rows if row[0] in HOSTS and row[2] == str(HOSTS[row[0]][0])}
    return has_load == set(HOSTS) and not cluster.run("qstat", "-f", "-qs", "u").strip()


@contextmanager
def gridengine_cluster():
    require("ip", "apt-get install iproute2")
    if os.getuid() != 0 or not (PROGRAMS / "sge_qmaster").exists():
        pytest.skip(f"needs Grid Engine: {INSTALL}")
    with tempfile.TemporaryDirectory(prefix="gridengine-") as name:
        (folder := Path(name)).chmod(0o755)
        _write_etc(folder)
        _write_cell(folder)
        variables = {"SGE_ROOT": folder / "sge", "SGE_CELL": "default", "SGE_QMASTER_PORT": 6444}
        variables |= {"SGE_EXECD_PORT": 6445, "PATH": "/usr/lib/gridengine:/usr/sbin:/usr/bin:/sbin:/bin"}
        exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
        (folder / "environment").write_text(exports)
        isolated = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        # When the first process of the namespace is killed, the kernel ends all the others.
        with running([*isolated, "sh", "-c", _start_script(folder)], folder / "log", cwd="/") as holder:
            _write_clients(folder, holder.pid)
            wait_for("qmaster to start", lambda: (folder / "started").exists() or holder.poll() is not None)
            assert holder.poll() is None, (folder / "log").read_text()
            cluster = GridEngine(folder)
            wait_for("qmaster to answer", lambda: cluster.attempt("qconf", "-sh").returncode == 0)
            _configure(cluster)
            (folder / "configured").touch()
            wait_for("the execds to report", lambda: _is_up(cluster), 120)
            yield cluster
