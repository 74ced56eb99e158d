"""What `scontrol show jobs` prints.

A job's name, comment and paths are printed as they are, line breaks included, so they can look like fields or like
whole jobs. But scontrol prints its figures in one block, after the name and before the rest. So each job is found by
the submit time in the middle of that block, and the block is read outwards from there. A live read also has scontrol
end every time with a random seal, which no user can know.

The id and the GPU request lie outside the block, between free texts. They count only if they can be read in one way.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from clustertop.parsing.host_lists import how_many
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.notation import count
from clustertop.sources.slurm.wire.shapes import shell_status
from clustertop.sources.slurm.wire.text_fields import CUT_OFF, WRAPPED, is_wrapped, minutes, seconds, value_of

HEADER = re.compile(
    r"\nJobId=(?P<id>[0-9]{1,19}) "
    r"(?:ArrayJobId=(?P<array>[0-9]{1,19}) ArrayTaskId=(?P<tasks>\S+) (?:ArrayTaskThrottle=[0-9]+ )?)?"
    r"(?:HetJobId=(?P<het>[0-9]{1,19}) HetJobOffset=(?P<offset>[0-9]{1,9}) )?JobName="
)
_TIMES = r"TimeLimit=(\S{{1,40}}) TimeMin=\S{{1,40}}{gap}SubmitTime=([^\n=]{{1,40}}){seal} EligibleTime="
_AFTER_NAME = re.compile(r"(?:\s{1,4}SLUID=\S+)?(?:\s{1,4}HetJobIdSet=\S+)?$")
# People who share their output may have taken the user's number out.
_OWNER = re.compile(r"UserId=([^\n(=]*)(?:\([^\s()]*\))? GroupId=")
_ACCOUNT = re.compile(r"Priority=([0-9]{1,19}) Nice=\S+ Account=(.{0,1024}?) QOS=(\S*)", re.DOTALL)
_STATE = re.compile(r"JobState=(\S+) Reason=(\S*) (?:FailedNode=\S+ )?Dependency=(\S*)")
_PERIOD = re.compile(r"StartTime=([^\n=]*) EndTime=([^\n=]*) Deadline=")
_RESIZED = re.compile(r"ResizeTime=([^\n=]*?)\s+$")
_PLACE = re.compile(
    r"Partition=([^ =]*) AllocNode:Sid=\S*\s+ReqNodeList=(\S*) ExcNodeList=(\S*)\s+NodeList=(\S*)"
    r"(?:\s+SchedNodeList=(\S*))?"
)
_SIZE = re.compile(
    r"NumNodes=([^\s=]+) NumCPUs=([^\s-]+)(?:-\S*)? NumTasks=(\S+) CPUs/Task=(\S+) (\S+)\s+"
    r"(?:Req)?TRES=(\S*)\s+(?:AllocTRES=(\S*)\s+)?"
    r"Socks/Node=(\S+) NtasksPerN:B:S:C=(\S+)"
)
_SHARE = re.compile(r"Nodes=([^\s=]+) CPU_IDs=(\S*) Mem=([0-9]{1,19}) GRES(?:_IDX)?=(\S*)")
_NEEDS = re.compile(r"MinCPUsNode=([0-9]+) MinMemory(\w+)=(\S+) MinTmpDiskNode=\S+(?: MemUpdate=\S+)?\s+Features=(\S*)")
_RESERVATION = re.compile(r"Reservation=([^\s=]+)\s+OverSubscribe=")
_SHARING = re.compile(r"OverSubscribe=(\w+)(?: Exclusive=(\w+))? Contiguous=([01]) Licenses=(\S*)")
_BAD_EXIT = re.compile(r" ExitCode=(?!0:0)([0-9]{1,3}):([0-9]{1,3})")
_RUN_TIME = re.compile(r"RunTime=(\S+) $")
_EXCLUSIVE: dict[str, wire.Exclusive] = {"NODE": "NODE", "USER": "USER", "MCS": "MCS", "TOPO": "TOPO"}
# Before 26.05, OverSubscribe alone said which kind of --exclusive a job has.
_EXCLUSIVE_IN_OVERSUBSCRIBE: dict[str, wire.Exclusive] = {**_EXCLUSIVE, "NO": "NODE"}
_IN_A_COMMENT = "it may be part of the comment of the job before it"

_TRES_FIELDS = "CpusPerTres", "MemPerTres", "TresPerJob", "TresPerNode", "TresPerSocket", "TresPerTask"
_GRES_FIELDS = frozenset({*_TRES_FIELDS, "NtasksPerTRES", "SegmentSize"})
# In the order in which scontrol prints them, each at most once.
_LAST_FIELDS = "StdOut", "SegmentSize", "Power", *_TRES_FIELDS, "MailUser", "NtasksPerTRES", "Container", "JobId"
# A path differs from job to job and is not needed, so leaving it out lets alike jobs share one result.
_LAST_VALUE = r"=(?:(?<=StdOut=)\S*|(\S*))"
_LAST_FIELD = re.compile(rf"\s({'|'.join(_LAST_FIELDS)}){_LAST_VALUE}")
_LAST_LINE = re.compile(rf"\n *({'|'.join(_LAST_FIELDS)}){_LAST_VALUE}")


class _Block(Struct, gc=False):
    """Where a job's figures are."""

    owner_at: int
    state_at: int
    times: re.Match[str]


def read_jobs(text: str, unreadable: list[wire.Unreadable], clock: Clock, seal: str = "") -> list[wire.Job]:
    text = f"\n{text}"
    # A wrapper around scontrol, such as `docker exec`, may not pass our environment on.
    seal = seal if seal in text else ""
    many_lines = bool(re.search(r"\n {0,80}SubmitTime=", text[: max(20_000, text.find(seal))]))
    record_ends = ("\n\n", " \n") if many_lines else ("\n",)
    blocks = list(_blocks(text, seal, many_lines))
    limits = [*(block.owner_at for block in blocks), len(text)]
    jobs = []
    comment_is_open = False
    following = list(HEADER.finditer(text, 0, limits[0]))
    for block, limit in zip(blocks, limits[1:], strict=True):
        # A job goes on at least to its last path, so whatever looks like a header before that is none.
        times_at, after_times = block.times.span()
        is_batch = text.find("BatchFlag=0", block.state_at, times_at) < 0
        path_at = text.find("StdOut=" if is_batch else "WorkDir=", after_times, limit)
        headers, following = following, list(HEADER.finditer(text, after_times if path_at < 0 else path_at, limit))
        in_a_comment = comment_is_open
        comment_is_open = path_at < 0 and not seal and text.find("Comment=", after_times, limit) >= 0
        try:
            if in_a_comment:
                raise ValueError(_IN_A_COMMENT)
            if len(headers) != 1:
                raise ValueError("a record is cut off, or a job's text imitates the start of one")
            if path_at < 0:
                raise ValueError(CUT_OFF)
            end = following[-1].start() if following and limit < len(text) else limit
            job = _job(text, headers[0], block, path_at, _gres_fields(text[path_at:end], many_lines), clock)
            is_open = end == len(text) and not text.rstrip(" ").endswith(record_ends)
            jobs.append(replace(job, may_be_cut=True) if is_open and not job.shares else job)
        except ValueError as error:
            names = [header["id"] for header in headers] or ["?"]
            unreadable += (wire.Unreadable("job", name, str(error)) for name in names)
    if not (seal and blocks):
        unreadable += (wire.Unreadable("job", header["id"], CUT_OFF) for header in following)
    return jobs if seal else _without_rivals(jobs, unreadable)


def _without_rivals(jobs: list[wire.Job], unreadable: list[wire.Unreadable]) -> list[wire.Job]:
    """Of two records that give one job different owners, one is an imitation, and nothing says which."""
    owners = {job.job_id: job.user_name for job in jobs}
    rivals = {job.job_id for job in jobs if job.user_name != owners[job.job_id]}
    unreadable += (wire.Unreadable("job", str(job_id), "a job's text imitates its record") for job_id in sorted(rivals))
    return [job for job in jobs if job.job_id not in rivals]


def _blocks(text: str, seal: str, many_lines: bool) -> Iterator[_Block]:
    start = 0
    for times in re.finditer(_TIMES.format(gap=r" *\n\s*" if many_lines else r"\s+", seal=re.escape(seal)), text):
        state_at = text.rfind("JobState=", start, times.start())
        owner_at = text.rfind("UserId=", start, state_at) if state_at >= 0 else -1
        start = times.end()
        if owner_at >= 0:
            yield _Block(owner_at, state_at, times)


def _job(
    text: str, header: re.Match[str], block: _Block, end: int, gres: tuple[tuple[str, str], ...] | None, clock: Clock
) -> wire.Job:
    owner_at, state_at, times = block.owner_at, block.state_at, block.times
    times_at, after_times = times.span()
    owner = _OWNER.match(text, owner_at, state_at)
    account = owner and _ACCOUNT.search(text, owner.end(), state_at)
    state = _STATE.match(text, state_at, times_at)
    period = _PERIOD.search(text, after_times, end)
    place = period and _PLACE.search(text, period.end(), end)
    size = place and _SIZE.search(text, place.end(), end)
    needs = size and _NEEDS.search(text, size.end(), end)
    if not (owner and account and state and period and place and size and needs):
        raise ValueError(WRAPPED if is_wrapped(text, state_at, end) else "its record lacks a line")
    needs_at, after_needs = needs.span()
    if is_wrapped(text, place.start(), after_needs):
        raise ValueError(WRAPPED)
    name = text[header.end() : owner_at].rstrip()
    # An MCS label and a WCKey are free text too, so of two such lines either may be the real one.
    if ") MCS_label=" in name or text.find(" Nice=", account.end(), state_at) >= 0:
        raise ValueError("its text imitates the lines that name its user and account")
    sharing = _SHARING.search(text, after_needs, end)
    job_id, array, tasks, het_job, offset = header.groups()
    partition, required_nodes, excluded_nodes, nodes, planned_nodes = place.groups()
    job_state, reason, dependency = state.groups()
    start, end_time = period.groups()
    is_waiting, nodes = job_state == "PENDING", value_of(nodes)
    if job_state == "RUNNING" and "T" in start:
        start_time = _running_since(text[state_at:times_at], start, clock)
    else:
        start_time = clock.past(start) if nodes and not is_waiting else clock.planned(start)
    job = replace(
        _alike_job(owner[1], account[2], account[3], partition, job_state, reason, times[1]),
        job_id=int(job_id),
        name=_AFTER_NAME.sub("", name) if "=" in name else name,
        dependency=value_of(dependency),
        priority=int(account[1]),
        submit_time=clock.past(times[2], None if is_waiting else start_time),
        start_time=start_time,
        end_time=clock.planned(end_time),
        nodes=nodes,
        request=_request(
            size.groups(""), needs.groups(), (required_nodes, excluded_nodes), sharing and sharing.groups(""), gres
        ),
    )
    # Most jobs of a long list wait, and have none of the rest.
    if shares := _SHARE.findall(text, size.end(), needs_at):
        job = replace(job, shares=tuple(map(_share, shares)))
    if not is_waiting and (status := _BAD_EXIT.search(text, state.end(), times_at)):
        job = replace(job, exit_code=shell_status(int(status[1]), int(status[2])))
    if not is_waiting and (resized := _RESIZED.search(text, after_times, period.start())):
        job = replace(job, resize_time=clock.past(resized[1]))
    if is_waiting and planned_nodes:
        job = replace(job, scheduled_nodes=value_of(planned_nodes))
    if sharing and (reservation := _RESERVATION.search(text, after_needs, sharing.start(1))):
        job = replace(job, resv_name=reservation[1])
    if array:
        has_run = not is_waiting or " Restarts=0" not in text[state_at:times_at]
        return _in_array(job, int(array), tasks, has_run)
    return replace(job, het_job_id=int(het_job), het_job_offset=int(offset)) if het_job else job


@lru_cache(maxsize=4096)
def _alike_job(user: str, account: str, qos: str, partition: str, state: str, reason: str, time_limit: str) -> wire.Job:
    """A job with only what many have in common. Copying it is quicker than making each, and they share its texts."""
    return wire.Job(
        job_id=0,
        user_name=user,
        account=value_of(account),
        qos=value_of(qos),
        partition=value_of(partition),
        job_state=(state,),
        state_reason=value_of(reason),
        time_limit=minutes(time_limit),
        request=wire.Request(),
    )


def _running_since(state_lines: str, start: str, clock: Clock) -> int | None:
    run_time = _RUN_TIME.search(state_lines)
    run_seconds = seconds(run_time[1]) if run_time else None
    return clock.past(start) if run_seconds is None else clock.running_since(start, run_seconds)


def _in_array(job: wire.Job, array: int, tasks: str, has_run: bool) -> wire.Job:
    """One task that has never started prints like one that has."""
    if tasks.isdecimal() and (has_run or job.job_id != array):
        return replace(job, array_job_id=array, array_task_id=int(tasks))
    return replace(job, array_job_id=array, array_task_string=tasks)


def _share(fields: tuple[str, str, str, str]) -> wire.Share:
    nodes, cpu_ids, memory, gres = fields
    return wire.Share(nodes=nodes, cpus=how_many(cpu_ids) if cpu_ids else 0, memory=int(memory), gres=gres)


def _gres_fields(tail: str, many_lines: bool) -> tuple[tuple[str, str], ...] | None:
    """From the job's last path on. `None` if its fields are out of order, for then some are a user's text."""
    if "Tres" not in tail and "PerTRES" not in tail and "SegmentSize" not in tail:
        return ()
    return _gres_if_in_order(tuple((_LAST_LINE if many_lines else _LAST_FIELD).findall(f"\n{tail}")))


@lru_cache(maxsize=4096)
def _gres_if_in_order(fields: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...] | None:
    gres = tuple(field for field in fields if field[0] in _GRES_FIELDS)
    places = (_LAST_FIELDS.index(key) for key, _ in fields)
    return gres if not gres or all(one < other for one, other in pairwise(places)) else None


@lru_cache(maxsize=8192)
def _request(
    size: tuple[str, ...],
    needs: tuple[str, ...],
    names: tuple[str, ...],
    sharing: tuple[str, ...] | None,
    gres: tuple[tuple[str, str], ...] | None,
) -> wire.Request:
    *counts, requested, allocated, sockets, tasks_per = size
    cpus_per_node, memory_unit, memory, features = needs
    return replace(
        _request_without_memory((*counts, sockets, tasks_per, cpus_per_node), features, names, sharing, gres),
        memory_per_node=count(memory, "M") if memory_unit == "Node" else None,
        memory_per_cpu=count(memory, "M") if memory_unit == "CPU" else None,
        tres_req_str=value_of(requested),
        # Up to 22.05 there is only TRES: the request until the job starts, then the allocation.
        tres_alloc_str=value_of(allocated or requested),
    )


@lru_cache(maxsize=4096)
def _request_without_memory(
    counts: tuple[str, ...],
    features: str,
    names: tuple[str, ...],
    sharing: tuple[str, ...] | None,
    gres: tuple[tuple[str, str], ...] | None,
) -> wire.Request:
    """People choose among few numbers of nodes, CPUs and GPUs, but among any amounts of memory."""
    node_range, cpus, tasks, cpus_per_task, least_hardware, sockets, tasks_per, cpus_per_node = counts
    tasks_per_node, _, tasks_per_socket, tasks_per_core = _four_counts(tasks_per)
    _, _, cores_per_socket, threads_per_core = _four_counts(least_hardware.partition("=")[2])
    oversubscribe, exclusive, contiguous, licenses = sharing or ("", "", "", "")
    nodes = node_range.partition(":")[0].replace(",", "-").split("-")
    request = wire.Request(
        cpus=count(cpus),
        node_count=count(nodes[0]),
        max_nodes=count(nodes[-1]) if len(nodes) > 1 else None,
        tasks=count(tasks),
        node_counts=node_range if "," in node_range or ":" in node_range else "",
        cpus_per_task=count(cpus_per_task) or None,
        tasks_per_node=tasks_per_node,
        tasks_per_socket=tasks_per_socket,
        tasks_per_core=tasks_per_core,
        cores_per_socket=cores_per_socket,
        threads_per_core=threads_per_core,
        sockets_per_node=count(sockets),
        minimum_cpus_per_node=count(cpus_per_node),
        features=value_of(features),
        required_nodes=value_of(names[0]),
        excluded_nodes=value_of(names[1]),
        exclusive=_EXCLUSIVE.get(exclusive, "") if exclusive else _EXCLUSIVE_IN_OVERSUBSCRIBE.get(oversubscribe, ""),
        contiguous=contiguous == "1",
        licenses=value_of(licenses),
        in_doubt=gres is None,
    )
    return _with_gres(request, dict(gres)) if gres else request


def _four_counts(text: str) -> list[int | None]:
    """Reads `2:0:*:*`, in which both 0 and * mean that the job does not say."""
    return [count(part) or None for part in [*text.split(":"), "", "", ""][:4]]


def _with_gres(request: wire.Request, per: Mapping[str, str]) -> wire.Request:
    return replace(
        request,
        tasks_per_tres=count(per.get("NtasksPerTRES", "")) or None,
        segment_size=count(per.get("SegmentSize", "")) or None,
        tres_per_job=per.get("TresPerJob", ""),
        tres_per_node=per.get("TresPerNode", ""),
        tres_per_socket=per.get("TresPerSocket", ""),
        tres_per_task=per.get("TresPerTask", ""),
        cpus_per_tres=per.get("CpusPerTres", ""),
        memory_per_tres=per.get("MemPerTres", ""),
    )
