"""What `scontrol show jobs` prints.

A job's name, comment and paths are printed as they are, line breaks included, so they can look like fields or like
whole jobs. But scontrol prints its figures in one block, after the name and before the rest. So each job is found by
the submit time in the middle of that block, and the block is read outwards from there. A live read also has scontrol
end every time with a random seal, which no user can know.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire.notation import count, how_many
from clustertop.sources.slurm.wire.text import minutes, moment, value_of

HEADER = re.compile(
    r"\nJobId=(?P<id>[0-9]{1,19}) "
    r"(?:ArrayJobId=(?P<array>[0-9]{1,19}) ArrayTaskId=(?P<tasks>\S+) (?:ArrayTaskThrottle=[0-9]+ )?)?"
    r"(?:HetJobId=(?P<het>[0-9]{1,19}) HetJobOffset=(?P<offset>[0-9]{1,9}) )?JobName="
)
_TIMES = r"TimeLimit=(\S+) TimeMin=\S+{gap}SubmitTime=([^\n=]{{1,40}}{seal}) EligibleTime="
_AFTER_NAME = re.compile(r"(?:\s+SLUID=\S+)?(?:\s+HetJobIdSet=\S+)?$")
_OWNER = re.compile(
    r"UserId=([^\n(]*)\([0-9]+\) GroupId=.*?\sPriority=([0-9]{1,19}) Nice=\S+ Account=(.*?) QOS=(\S*)", re.DOTALL
)
_STATE = re.compile(r"JobState=(\S+) Reason=(\S*) (?:FailedNode=\S+ )?Dependency=(\S*)")
_PERIOD = re.compile(r"StartTime=([^\n=]*) EndTime=([^\n=]*) Deadline=")
_PLACE = re.compile(r"Partition=(\S*) AllocNode:Sid=.*?\sReqNodeList=(\S*) ExcNodeList=(\S*)\s+NodeList=(\S*)", re.S)
_SHARE = re.compile(r"Nodes=(\S+) CPU_IDs=(\S*) Mem=([0-9]{1,19}) GRES(?:_IDX)?=(\S*)")
_SIZE = re.compile(
    r"NumNodes=(\S+) NumCPUs=([^\s-]+)\S* NumTasks=(\S+) CPUs/Task=\S+ \S+\s+"
    r"(?:Req)?TRES=(\S*)\s+(?:AllocTRES=(\S*)\s+)?"
    r"Socks/Node=(\S+) NtasksPerN:B:S:C=([^\s:]+)"
)
_NEEDS = re.compile(
    r"MinCPUsNode=\S+ MinMemory(\w+)=(\S+) .*?\sFeatures=(\S*) .*?(?:\sReservation=(\S+)\s+)?OverSubscribe=", re.DOTALL
)
_LAST_FIELD = re.compile(
    r"(CpusPerTres|MemPerTres|NtasksPerTRES|TresPer(?:Job|Node|Socket|Task))=(\S+)"
    r"|(?:Tres\w+|Mail\w+|Runtime|Container\w*|SELinuxContext|ResvPorts)=\S*"
)


class _Landmarks(NamedTuple):
    header: re.Match[str]
    owner_at: int
    state_at: int
    times: re.Match[str]


def read_jobs(text: str, unreadable: list[wire.Unreadable], seal: str = "") -> list[wire.Job]:
    text = f"\n{text}"
    # A wrapper around scontrol, such as `docker exec`, may not pass our environment on.
    found = list(_landmarks(text, seal if seal in text else "", unreadable))
    ends = [*(each.header.start() for each in found[1:]), len(text)]
    jobs = []
    for marks, end in zip(found, ends, strict=False):
        try:
            jobs.append(_job(text, marks, end))
        except ValueError as error:
            unreadable.append(wire.Unreadable("job", marks.header["id"], str(error)))
    return jobs


def _landmarks(text: str, seal: str, unreadable: list[wire.Unreadable]) -> Iterator[_Landmarks]:
    gap = r" *\n\s*" if re.search(r"\n\s*SubmitTime=", text[:20_000]) else r"\s+"
    headers: list[re.Match[str]] = []
    previous: _Landmarks | None = None
    start = 0
    for times in re.finditer(_TIMES.format(gap=gap, seal=re.escape(seal)), text):
        state_at = text.rfind("JobState=", start, times.start())
        owner_at = text.rfind("UserId=", start, max(0, state_at))
        headers += HEADER.finditer(text, start, times.start())
        start = times.end()
        if headers and headers[0].end() <= owner_at:
            if len(headers) > 1:
                headers = _real_first(text, headers, previous, None if seal else unreadable)
            yield (previous := _Landmarks(headers[0], owner_at, state_at, times))
            headers = []
    if not seal and (rest := headers or list(HEADER.finditer(text, start))):
        unreadable.extend(_cut_off(each) for each in rest if text.find("StdOut=", each.end()) < 0 or not previous)


def _real_first(
    text: str, headers: list[re.Match[str]], previous: _Landmarks | None, unreadable: list[wire.Unreadable] | None
) -> list[re.Match[str]]:
    """A false header is either in the job before, ahead of its last path, or in this job's name."""
    if previous and text.find("BatchFlag=0", previous.state_at, previous.times.start()) < 0:
        last_path = text.find("StdOut=", previous.times.end(), headers[-1].start())
        headers = [each for each in headers if each.start() > last_path]
    first = 0
    while unreadable is not None and first + 1 < len(headers):
        if text.find("JobState=", headers[first].end(), headers[first + 1].start()) < 0:
            break
        unreadable.append(_cut_off(headers[first]))
        first += 1
    return headers[first:]


def _cut_off(header: re.Match[str]) -> wire.Unreadable:
    return wire.Unreadable("job", header["id"], "its record is cut off")


def _job(text: str, marks: _Landmarks, end: int) -> wire.Job:
    header, owner_at, state_at, times = marks
    free_text_at = text.find(" Command=", times.end(), end)
    if free_text_at < 0:
        free_text_at = text.find("Command=", times.end(), end)
    if free_text_at < 0:
        raise ValueError("its record is cut off")
    owner = _OWNER.match(text, owner_at, state_at)
    state = _STATE.match(text, state_at, times.start())
    period = _PERIOD.search(text, times.end(), free_text_at)
    place = _PLACE.search(text, times.end(), free_text_at)
    size = _SIZE.search(text, times.end(), free_text_at)
    needs = size and _NEEDS.search(text, size.end(), free_text_at)
    if not (owner and state and period and place and size and needs):
        raise ValueError("its record lacks a line")
    shares = [_share(*each) for each in _SHARE.findall(text, size.end(), needs.start())]
    request = _request(size.groups(""), needs.group(1, 2, 3), place.group(2, 3), _last_fields(text, free_text_at, end))

    name, tasks = text[header.end() : owner_at].rstrip(), header["tasks"] or ""
    # One task that has never started prints like one that has.
    is_task = tasks.isdecimal() and not (
        header["id"] == header["array"] and state[1] == "PENDING" and " Restarts=0" in text[state_at : times.start()]
    )
    return wire.Job(
        job_id=int(header["id"]),
        array_job_id=int(header["array"]) if header["array"] else None,
        array_task_id=int(tasks) if is_task else None,
        array_task_string="" if is_task else tasks,
        het_job_id=int(header["het"]) if header["het"] else None,
        het_job_offset=int(header["offset"]) if header["het"] else None,
        name=_AFTER_NAME.sub("", name) if "=" in name else name,
        user_name=owner[1],
        account=value_of(owner[3]),
        qos=value_of(owner[4]),
        partition=value_of(place[1]),
        resv_name=needs[4] or "",
        job_state=(state[1],),
        state_reason=value_of(state[2]),
        dependency=value_of(state[3]),
        priority=int(owner[2]),
        time_limit=minutes(times[1]),
        submit_time=moment(times[2]),
        start_time=moment(period[1]),
        end_time=moment(period[2]),
        nodes=value_of(place[4]),
        request=request,
        shares=tuple(shares),
    )


def _share(nodes: str, cpu_ids: str, memory: str, gres: str) -> wire.Share:
    return wire.Share(nodes=nodes, cpus=how_many(cpu_ids) if cpu_ids else 0, memory=int(memory), gres=gres)


def _last_fields(text: str, start: int, end: int) -> tuple[tuple[str, str], ...]:
    """The GPU request, which follows the free text: read backwards, up to the first thing that is no such field."""
    if text.find("Tres", start, end) < 0 and text.find("PerTRES", start, end) < 0:
        return ()
    fields: dict[str, str] = {}
    lines = text[start:end].strip().split("\n")
    for part in reversed(lines if len(lines) > 1 else lines[0].split()):
        if not (field := _LAST_FIELD.match(part.strip())):
            break
        if field[1]:
            fields.setdefault(field[1], field[2])
    return tuple(fields.items())


@lru_cache(maxsize=8192)
def _request(
    size: tuple[str, ...], needs: tuple[str, ...], names: tuple[str, ...], last: tuple[tuple[str, str], ...]
) -> wire.Request:
    node_range, cpus, tasks, requested, allocated, sockets, tasks_per_node = size
    memory_unit, memory, features = needs
    nodes, per = node_range.partition(":")[0].replace(",", "-").split("-"), dict(last)
    return wire.Request(
        cpus=count(cpus),
        node_count=count(nodes[0]),
        max_nodes=count(nodes[-1]) if len(nodes) > 1 else None,
        tasks=count(tasks),
        tasks_per_node=count(tasks_per_node) or None,
        tasks_per_tres=count(per.get("NtasksPerTRES", "")) or None,
        sockets_per_node=count(sockets),
        memory_per_node=count(memory, "M") if memory_unit == "Node" else None,
        memory_per_cpu=count(memory, "M") if memory_unit == "CPU" else None,
        tres_req_str=value_of(requested),
        # Up to 22.05 there is only TRES: the request until the job starts, then the allocation.
        tres_alloc_str=value_of(allocated or requested),
        tres_per_job=per.get("TresPerJob", ""),
        tres_per_node=per.get("TresPerNode", ""),
        tres_per_socket=per.get("TresPerSocket", ""),
        tres_per_task=per.get("TresPerTask", ""),
        cpus_per_tres=per.get("CpusPerTres", ""),
        memory_per_tres=per.get("MemPerTres", ""),
        features=value_of(features),
        required_nodes=value_of(names[0]),
        excluded_nodes=value_of(names[1]),
    )
