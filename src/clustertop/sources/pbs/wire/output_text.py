"""The text forms: `pbsnodes -a`, `qstat -f`, `-Qf` and `-Bf`, and the table of plain `qstat`.

Values may hold newlines, so one can imitate other lines. A record therefore starts only after a blank line, the first
value of an attribute wins, and what PBS prints before a job's environment is not believed after it.
"""

import re
from collections.abc import Iterator
from datetime import tzinfo

from clustertop.pbs.records import Record
from clustertop.sources.pbs.wire.output import TIMES, Kind, Output, UselessOutputError, epoch, flavor_of

_TITLES: dict[str, Kind] = {"Job Id": "jobs", "Queue": "queues", "Server": "server"}
_NODE = r"\w[\w.:@#^/\\\[\]-]*"
_TITLE = re.compile(rf"(Job Id|Queue|Server): ?(\S+)|({_NODE})")
_ATTRIBUTE = re.compile(r" {1,8}([A-Za-z_][\w.:-]*) =(?: |$)")
_NODE_START = rf"{_NODE} *\n +(?:Mom|Host|ntype|state) = "
_HALF_A_START = re.compile(rf"\n\n(?:{_NODE}|Job I\S* ?)(?:\n *\w* ?=?)?\Z")
_LISTING = re.compile(rf"(?:\A|\n\n)(?:(?:Job Id|Queue|Server): ?\S+ *\n +\w[\w.]* = |{_NODE_START})")
_TABLE = re.compile(r"^Job [Ii][Dd] +Name +User +Time Use S Queue *\n-+( +)-[ -]*$", re.MULTILINE)
_ROW = re.compile(r"([0-9]\S*) +(\S.{0,255}?) +(\S+) +\S+ +([A-Z]) +(\S+)")
_USELESS = (
    (re.compile(r"^Queue +Memory +CPU Time +Walltime", re.MULTILINE), "qstat -q", "qstat -Qf"),
    (re.compile(r"^Queue +Max +Tot +Ena +Str", re.MULTILINE), "qstat -Q", "qstat -Qf"),
    (re.compile(r"^Job ID +Username +Queue +Jobname", re.MULTILINE), "qstat -a", "qstat -f -t"),
    (re.compile(r"^vnode +state +(?:njobs|OS) ", re.MULTILINE), "pbsnodes -S", "pbsnodes -av"),
)
_BEFORE_ENVIRONMENT = "Resource_List.", "resources_used.", "exec_", "Account_Name", "depend", "Execution_Time"
# Late attributes that every record of a list has, if any has.
_CLOSING = "ntype", "mom_manager_port", "sharing", "Rerunable", "Submit_Host", "submit_host", "project", "started"


def recognises(head: str) -> bool:
    return any(pattern.search(head) for pattern in (_LISTING, _TABLE, *(each for each, _, _ in _USELESS)))


def read(text: str, name: str, zone: tzinfo | None) -> Output:
    output = Output()
    last: Kind | None = None
    for last, record in _records(text, zone):
        output.records.setdefault(last, []).append(record)
    if last and _HALF_A_START.search(text[-300:]):
        output.cut = last
    elif last and not text.endswith("\n\n") and _is_cut(output.records[last], not text.endswith("\n")):
        output.records[last].pop()
        output.cut = last
    output.flavor = flavor_of(record for records in output.records.values() for record in records)
    if "jobs" not in output.records and (table := _TABLE.search(text)):
        output.records["jobs"], output.brief = list(_rows(text[table.end() :])), True
        output.flavor = output.flavor or ("torque" if table[1] == " " else "openpbs")
        last_line = text[text.rfind("\n") + 1 :].strip()
        output.cut = "jobs" if last_line[:1].isdigit() and not _ROW.fullmatch(last_line) else output.cut
    for pattern, command, better in () if output.records else _USELESS:
        if pattern.search(text):
            raise UselessOutputError(name, command, better)
    return output


def _records(text: str, zone: tzinfo | None) -> Iterator[tuple[Kind, Record]]:
    kind: Kind | None = None
    name, after_blank, in_environment, past_environment = "", True, False, False
    attributes: list[tuple[str, list[str]]] = []
    pieces: list[str] = []
    lines = text.split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if in_environment and pieces and _ends_in_escape(pieces[-1]) and not line.startswith("\t"):
            pieces.append(f"\n{line}")  # Torque's escape for a newline
        elif attribute := _ATTRIBUTE.match(line):
            key, pieces, after_blank = attribute[1], [line[attribute.end() :]], False
            if not (past_environment and key.startswith(_BEFORE_ENVIRONMENT)):
                attributes.append((key, pieces))
            in_environment = key == "Variable_List"
            past_environment |= in_environment
        elif line.startswith("\t"):
            pieces.append(line[1:])
        elif not line.strip():
            after_blank = True
        elif line.startswith("        "):  # a terminal turned the tab into spaces
            pieces.append(line[8:])
        elif after_blank and (started := _start(line, following)):
            if kind:
                yield kind, _record(name, attributes, zone)
            (kind, name), attributes, pieces = started, [], []
            after_blank = in_environment = past_environment = False
        elif in_environment or not after_blank:
            pieces.append(f"\n{line}")
    if kind:
        yield kind, _record(name, attributes, zone)


def _start(line: str, following: str) -> tuple[Kind, str] | None:
    if not (title := _TITLE.fullmatch(line.rstrip())):
        return None
    if title[1]:
        return _TITLES[title[1]], title[2]
    return ("nodes", title[3]) if re.match(_NODE_START, f"{line}\n{following}") else None


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _record(name: str, attributes: list[tuple[str, list[str]]], zone: tzinfo | None) -> Record:
    values = [(key, "".join(pieces).strip()) for key, pieces in attributes]
    return Record(
        name, [key for key, _ in values], [epoch(text, zone) if key in TIMES else text for key, text in values]
    )


def _is_cut(records: list[Record], within_a_line: bool) -> bool:
    *others, last = records
    cards, described = last.get("gpus", ""), last.get("gpu_status", "").count("gpu[")
    if within_a_line and described and cards != str(described):  # a node's last attribute, and its longest
        return True
    if not others:
        return not any(key in last for key in ("np", "resources_available.ncpus", "job_state", "state_count"))
    return any(key not in last and all(key in other for other in others[-20:]) for key in _CLOSING)


def _rows(text: str) -> Iterator[Record]:
    for line in text.split("\n"):
        if row := _ROW.fullmatch(line.rstrip()):
            yield Record(row[1], ("Job_Name", "Job_Owner", "job_state", "queue"), row.groups()[1:])
