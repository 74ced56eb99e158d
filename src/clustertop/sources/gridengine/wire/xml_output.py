"""The XML of `qhost`, `qstat`, `qquota` and `qrstat`."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from functools import cache
from html import unescape
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from clustertop.sources.gridengine.values import finite, ranges
from clustertop.sources.gridengine.wire.records import AdvanceReservation, Asked, Host, Instance, JobRow, QuotaUse

_END_OF_JOB = "</job_list>"
# Building a tree of 20,000 jobs costs more than all the rest of a read. So this pattern reads the start of a job as
# Son of Grid Engine prints it, and the rest, which alike jobs share, is parsed once. Other layouts go to the parser.
_USUAL_JOB = re.compile(
    r'<job_list state="\w++">\s*+<JB_job_number>([0-9]++)</JB_job_number>\s*+<JAT_prio>([0-9.]++)</JAT_prio>\s*+'
    r"<JB_name>([^<]*+)</JB_name>\s*+<JB_owner>([^<&]*+)</JB_owner>\s*+<state>(\w++)</state>\s*+"
    r"<J\w++>([0-9T:.-]++)</J\w++>\s*+<slots>([0-9]{1,9})</slots>\s*+(?:<tasks>([^<]++)</tasks>\s*+)?"
    r"<full_job_name>[^<]*+</full_job_name>"
)
_INSTANCE = re.compile(r"<name>\s*([^<\s]*)\s*</name>|<job_info\b")
_NUMBER, _PROJECT = re.compile(r"<JB_job_number>([0-9]+)<"), re.compile(r"<JB_project>([^<]+)<")
_PARALLEL = re.compile(r"<queue_name>([^<]+)</queue_name>[^/]*+(?:/jclass_name>\s*)?(?<!<slots>1<)/slots>")
_TASK = re.compile(r"<tasks>([0-9]+)<")


class JobList(NamedTuple):
    instances: list[Instance]
    jobs: list[JobRow]
    asked: list[Asked]


def tree(text: str, root: str) -> Element:
    """Like every parser here, it raises `ValueError` with what is wrong."""
    if "<!DOCTYPE" in text or "<!ENTITY" in text:
        raise ValueError("it is not Grid Engine's XML")
    try:
        element = fromstring(text.strip().replace(" xmlns=", " namespace=", 1))
    except ParseError:
        raise ValueError("its XML is broken or cut off") from None
    if element.tag != root:
        raise ValueError("it is not Grid Engine's XML")
    return element


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _named(element: Element, tag: str) -> dict[str, str]:
    return {child.get("name", ""): (child.text or "").strip() for child in element.findall(tag)}


def _count(text: str | None) -> int | None:
    return None if (value := finite(text)) is None or value < 0 else int(value)


def _clock(zone: tzinfo | None) -> Callable[[str], datetime | None]:
    """Looking up a zone's offset is slow, so it is done once for each minute."""

    @cache
    def offset_in(minute: str) -> timedelta:
        return datetime.fromisoformat(minute).replace(tzinfo=zone).astimezone(zone).utcoffset() or timedelta()

    def moment(text: str) -> datetime | None:
        return datetime.fromisoformat(f"{text}Z") - offset_in(text[:16]) if text else None

    return moment


def read_hosts(text: str) -> tuple[list[Host], list[Instance]]:
    hosts, instances = [], []
    for element in tree(text, "qhost").findall("host"):
        name = element.get("name", "")
        dominance = {value.get("name", ""): value.get("dominance", "") for value in element.findall("resourcevalue")}
        hosts.append(Host(name, _named(element, "hostvalue"), _named(element, "resourcevalue"), dominance))
        for queue in element.findall("queue"):
            values = _named(queue, "queuevalue")
            slots, used, reserved = (_count(values.get(key)) for key in ("slots", "slots_used", "slots_resv"))
            state = values.get("state_string", "?")
            instances.append(Instance(queue.get("name", ""), name, slots, used, reserved or 0, state))
    if len({host.name for host in hosts}) != len(hosts):
        raise ValueError("it lists a host twice")
    return hosts, instances


def read_jobs(text: str, zone: tzinfo | None) -> JobList:
    """Reads `qstat -f -r -xml`."""
    *pieces, end = text.split(_END_OF_JOB)
    moment, instance = _clock(zone), None
    jobs: list[JobRow] = []
    asked: list[Asked] = []
    places: dict[str, int] = {}
    outline = []
    for piece in pieces:
        match = _USUAL_JOB.search(piece)
        start = match.start() if match else piece.find("<job_list")
        if not (before := piece[:start]).isspace():
            outline.append(before)
            instance = (_INSTANCE.findall(before) or [instance])[-1] or None
        if match:
            number, priority, name, owner, state, at, slots, tasks = match.groups()
            name, rest = unescape(name) if "&" in name else name, piece[match.end() :]
        else:
            (number, priority, name, owner, state, at, slots, tasks), rest = _unusual_job(piece[start:])
        if (place := places.get(rest)) is None:
            place = places[rest] = len(asked)
            asked.append(_asked(tree(f"<job_list>{rest}{_END_OF_JOB}", "job_list")))
        if tasks and not tasks.isdecimal():
            ranges(tasks)
        jobs.append(JobRow(number, name, owner, state, float(priority), moment(at), int(slots), tasks, instance, place))
    root = tree("".join([*outline, end]), "job_info")
    return JobList([_instance(queue) for queue in root.iter("Queue-List")], jobs, asked)


def _unusual_job(text: str) -> tuple[tuple[str, ...], str]:
    job = tree(text + _END_OF_JOB, "job_list")
    number, name, owner, state = (_text(job, tag) for tag in ("JB_job_number", "JB_name", "JB_owner", "state"))
    at = _text(job, "JAT_start_time") or _text(job, "JB_submission_time")
    if not number.isdecimal() or not _text(job, "slots").isdecimal():
        raise ValueError("a job has no number or no slots")
    priority = str(finite(_text(job, "JAT_prio")) or 0)
    fields = number, priority, name, owner, state, at, _text(job, "slots"), _text(job, "tasks")
    return fields, text.partition("</full_job_name>")[2]


def _asked(job: Element) -> Asked:
    pe = _named(job, "granted_pe") or _named(job, "requested_pe")
    name, slots = next(iter(pe.items()), (None, None))
    return Asked(
        _named(job, "def_hard_request") | _named(job, "hard_request"),
        [(queue.text or "").strip() for queue in job.findall("hard_req_queue")],
        name,
        slots,
        predecessors=[(number.text or "").strip() for number in job.findall("predecessor_jobs")],
        has_master_queue=job.find("master_hard_req_queue") is not None,
    )


def _instance(element: Element) -> Instance:
    queue, _, host = _text(element, "name").partition("@")
    slots, used, reserved = (_count(_text(element, tag)) for tag in ("slots_total", "slots_used", "slots_resv"))
    return Instance(queue, host, slots, used, reserved or 0, _text(element, "state"))


def read_projects(text: str) -> tuple[dict[str, str], dict[str, str]]:
    """Reads `qstat -ext -xml`, which alone has the projects, and without `-f` the parallel jobs' master queues."""
    if not text.rstrip().endswith("</job_info>"):
        raise ValueError("its XML is broken or cut off")
    projects, masters = {}, {}
    for piece in text.split(_END_OF_JOB):
        if number := _NUMBER.search(piece):
            if project := _PROJECT.search(piece):
                projects[number[1]] = unescape(project[1])
            if master := _PARALLEL.search(piece):
                task = _TASK.search(piece)
                masters[f"{number[1]}_{task[1]}" if task else number[1]] = master[1]
    return projects, masters


def read_numbers(text: str) -> list[str]:
    return [(number.text or "").strip() for number in tree(text, "job_info").iter("JB_job_number")]


def read_quota_use(text: str) -> list[QuotaUse]:
    found = []
    for rule in tree(text, "qquota_result").findall("qquota_rule"):
        filters = {child.tag: (child.text or "").strip() for child in rule if child.tag != "limit"}
        used = {limit.get("resource", ""): limit.get("value", "") for limit in rule.findall("limit")}
        found.append(QuotaUse(rule.get("name", ""), filters, used))
    return found


def read_reservations(text: str, zone: tzinfo | None) -> list[AdvanceReservation]:
    moment = _clock(zone)
    return [
        AdvanceReservation(
            _text(found, "id"),
            _text(found, "state"),
            moment(_text(found, "start_time")),
            moment(_text(found, "end_time")),
            {part.get("queue_instance", ""): _count(part.get("slots")) or 0 for part in found.iter("granted_slots")},
        )
        for found in tree(text, "qrstat").findall("ar_summary")
    ]
