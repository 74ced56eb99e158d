"""Measures a Linux machine, this one or another, from its /proc and with its own small tools."""

import errno
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from clustertop.model import SourceError, Viewer
from clustertop.model.units import KIB, MIB
from clustertop.sources.identity import digest, has_uuid
from clustertop.sources.local.client import accelerators, cgroups, gauges
from clustertop.sources.local.client.cgroups import Cgroups
from clustertop.sources.local.wire import Gauge, Host
from clustertop.transport.deadline import Deadline
from clustertop.transport.process import Finished
from clustertop.transport.runner import Batch, Command, Runner

MAX_OUTPUT_BYTES = 64 * MIB
_SYSTEM_PATH = ("/usr/bin", "/bin", *accelerators.TOOL_FOLDERS)

Files = Mapping[str, str]
"""The text of the files that were sampled, by their paths."""
Result = Callable[[], Finished]

# Prints `PATH:LINE` for each line of what the gauges need.
_SAMPLE = f"""
set -- /proc/uptime /proc/stat /proc/meminfo /proc/self/status {cgroups.MEMBERSHIP}
while IFS=: read -r _ controllers group; do
  for controller in "" cpu cpuacct memory; do
    case ",$controllers," in *",$controller,"*) ;; *) continue ;; esac
    folder=${{group%/}}
    while :; do
      for file in {" ".join(cgroups.FILES)}; do
        set -- "$@" "{cgroups.MOUNT}${{controller:+/$controller}}$folder/$file"
      done
      case $folder in */*) folder=${{folder%/*}} ;; *) break ;; esac
    done
  done
done <{cgroups.MEMBERSHIP}
grep -asH '' "$@"
"""
# The kernel draws its boot id at random. Containers share it, but have namespaces of their own, and virtual machines
# that were cloned while running share it, but are given other names.
_RUNNING_SYSTEM = """
cat /proc/sys/kernel/random/boot_id /proc/sys/kernel/hostname &&
  readlink /proc/self/ns/pid && readlink /proc/self/ns/uts && { readlink /proc/self/ns/cgroup || :; }
"""
_FIRST_PID_NAMESPACE = b"pid:[4026531836]"
"""Linux gives the machine's own namespace this fixed number. Only from there does the driver list every process."""
_SAMPLED = re.compile(r"^(/proc/[^:\n]+|/sys/.*?/(?:cpu|cpuacct|memory)\.\w+):(.*\n)", re.MULTILINE)
_DISK = re.compile(r" ([0-9]{1,18}) +([0-9]{1,18}) +([0-9]{1,18}) +(?:[0-9]+%|-) ")


@dataclass(frozen=True)
class Measurement:
    host: Host
    viewer: Viewer
    fingerprint: str | None
    """It is the same for two measurements of one machine, by whichever name it was reached."""


def measure(runner: Runner, name: str, disk: str | None, deadline: Deadline) -> Measurement:
    """The commands run in order, so that the sample of the CPUs does not count the makers' tools."""
    commands = [
        Command("grep", script=_SAMPLE),
        Command("grep", script=f"sleep {gauges.SAMPLE_SECONDS} || sleep 1\n{_SAMPLE}"),
        Command("readlink", script=_RUNNING_SYSTEM),
        Command("df", script=f"df -Pk -- {_shell_path(disk)}"),
        *accelerators.commands(deadline.left),
    ]
    batch = Batch(commands, env={"LC_ALL": "C"}, extra_path=_SYSTEM_PATH, limit=MAX_OUTPUT_BYTES)
    reply = runner.run(batch, deadline)
    first_sample, second_sample, running_system, df, surveyed, probed = reply.results
    before, after = _files(first_sample()), _files(second_sample())
    if not after.get("/proc/stat"):
        if runner.host:
            raise SourceError("refused", f"{runner.host} has no /proc to read", "local+ssh:// works with Linux hosts")
        advice = "local: works only on Linux, so name a cluster with --from, such as local+ssh://HOST"
        raise SourceError("refused", "this machine has no /proc to read", advice)
    host = Host(name=name, login=runner.login_command, sees_all_processes=_is_outside_containers(running_system))
    accelerators.add_devices(host, surveyed, probed, booted_at=_number(after, "/proc/stat", "btime"))
    host.cpu, host.memory = _cpu(before, after), _memory(after)
    host.storage, host.storage_error = _storage(df)
    return Measurement(host, reply.viewer, _fingerprint(host, running_system))


def _fingerprint(host: Host, running_system: Result) -> str | None:
    """A machine is known by its cards, which two containers may share, and otherwise by its running system."""
    uuids = sorted(gpu.uuid or "" for gpu in host.gpus or ())
    if uuids and all(map(has_uuid, uuids)):
        return digest("cards", uuids)
    try:
        done = running_system()
    except SourceError:
        return None
    facts = done.stdout.decode(errors="replace")
    return digest("running system", facts, uuids) if done.status == 0 and has_uuid(facts) else None


def _is_outside_containers(running_system: Result) -> bool:
    try:
        return _FIRST_PID_NAMESPACE in running_system().stdout
    except SourceError:
        return False


def _storage(result: Result) -> tuple[Gauge, str | None]:
    """Returns the disk's figures, and why they are unknown if they are."""
    try:
        df = result()
    except SourceError as error:
        return Gauge(), error.what
    if not (sizes := _DISK.search(df.stdout.decode(errors="replace"))):
        return Gauge(), _disk_problem(df)
    total, used, available = (int(size) * KIB for size in sizes.groups())
    return Gauge(total=total, used=used, available=available), None


def _disk_problem(df: Finished) -> str:
    """Returns one of the system's own phrases, and nothing else of what df printed."""
    phrases = map(os.strerror, (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ESTALE, errno.EIO))
    return next((phrase for phrase in phrases if phrase in df.stderr), "df gave no figures")


def _shell_path(path: str | None) -> str:
    if not path:
        return '"${TMPDIR:-/tmp}"'
    home, _, rest = path.partition("/")
    if re.fullmatch(r"~[\w.-]*", home):  # the shell expands `~` and `~user` only outside quotes
        return f"{home}/{shlex.quote(rest)}"
    return shlex.quote(path)


def _files(sample: Finished) -> Files:
    files: defaultdict[str, str] = defaultdict(str)
    for path, line in _SAMPLED.findall(sample.stdout.decode(errors="replace")):
        files[path] += line
    return dict(files)


def _cgroups(files: Files) -> Cgroups:
    return Cgroups(lambda path: files.get(path, ""))


def _cpu(before: Files, after: Files) -> Gauge:
    earlier, shares = _ticks(before), {}
    for number, (busy, total) in _ticks(after).items():
        busy_before, total_before = earlier.get(number, (busy, total))
        shares[number] = min(1.0, max(0, busy - busy_before) / max(1, total - total_before))
    limit = _cgroups(after).cpu_limit()
    seconds = _uptime(after) - _uptime(before)
    spent = gauges.rate(_cgroups(before).cpu_seconds(limit), _cgroups(after).cpu_seconds(limit), seconds)
    return gauges.cpu(shares, _allowed_cpus(after), limit.amount if limit else None, spent)


def _ticks(files: Files) -> dict[int, tuple[int, int]]:
    """Returns each CPU's busy and total time. The guests' columns, after the eighth, are part of the first two."""
    ticks = {}
    for number, columns in re.findall(r"^cpu([0-9]+)((?: [0-9]+){4,8})", files.get("/proc/stat", ""), re.MULTILINE):
        times = [int(column) for column in columns.split()]
        ticks[int(number)] = sum(times) - sum(times[3:5]), sum(times)
    return ticks


def _allowed_cpus(files: Files) -> set[int]:
    listed = re.search(r"^Cpus_allowed_list:(.*)", files.get("/proc/self/status", ""), re.MULTILINE)
    ranges = re.findall(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", listed[1] if listed else "")
    allowed = {number for first, last in ranges for number in range(int(first), int(last or first) + 1)}
    online = _ticks(files).keys()
    # The list can name CPUs that are offline, or that a virtual machine could be given later.
    return allowed & online if len(allowed) > len(online) else allowed


def _uptime(files: Files) -> float:
    seconds = re.match(r"[0-9]+\.[0-9]+", files.get("/proc/uptime", ""))
    return float(seconds[0]) if seconds else 0.0


def _memory(files: Files) -> Gauge:
    total, available = (_number(files, "/proc/meminfo", name, KIB) for name in ("MemTotal:", "MemAvailable:"))
    return gauges.memory(total, available, _cgroups(files))


def _number(files: Files, path: str, name: str, unit: int = 1) -> int | None:
    found = re.search(rf"^{name}\s+([0-9]{{1,18}})", files.get(path, ""), re.MULTILINE)
    return int(found[1]) * unit if found else None
