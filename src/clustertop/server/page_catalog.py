"""The catalog as a JavaScript module, from which the page makes its navigation and filters. It names no cluster."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, json

from clustertop.analysis.judge.phrases import noun
from clustertop.analysis.past.report import GROUPINGS
from clustertop.analysis.problems import CAUSES
from clustertop.answers import catalog, problems, topics
from clustertop.answers.declarations import Table
from clustertop.answers.drain import IF_DRAINED
from clustertop.answers.idle import WINDOW
from clustertop.answers.parameters import AS, FREE, MODEL, NAME, QUEUE, RESOURCE, STATE, TIMEZONE, USER, Parameter
from clustertop.answers.past import events, report
from clustertop.answers.past.common import DURING, SINCE, UNTIL, PastTable
from clustertop.model.event import EVENT_KINDS
from clustertop.model.keys import ACCELERATORS, BYTES, WHOLE_DEVICES
from clustertop.server.api import served_states
from clustertop.server.page_tables import download_forms

_ICONS = {
    topics.FREE: "overview",
    topics.RUN: "fit",
    topics.JOBS: "jobs",
    topics.TROUBLE: "problems",
    topics.PAST: "history",
    topics.ME: "me",
}
_NOT_CONTROLS = {parameter.name for parameter in (WINDOW, SINCE, UNTIL, DURING, TIMEZONE)}
"""The window is the operator's to choose, since each one costs its own queries. A period has a picker of its own."""
_SUGGESTED: list[tuple[Parameter, Sequence[str], str]] = [
    (events.KIND, [kind for kind in EVENT_KINDS if kind != "job_state"], "All"),
    (report.BY, GROUPINGS, "Owner"),
    (problems.CAUSE, CAUSES, "All"),
]
"""Parameters that take more than a list of choices, each with those worth offering and what its absence means."""
_LABELS = {
    "as": "Your user name",
    "as_group": "Your groups",
    "queue": "Namespace or queue",
    "namespace": "Namespace or queue",
    "cpu": "CPU cores",
    "mem": "Memory",
    "nodes": "Nodes",
    "time": "Time limit",
    "other_models": "Other models that will do, in order",
    "copies": "Copies of the job",
    "gpu_mem": "Memory of each GPU",
    "tolerate": "Taint or reservation that you may use",
    "label": "Labels",
    "qos": "QOS",
    "account": "Account",
    "local_queue": "LocalQueue",
    "cluster": "Cluster",
    "holder": "Jobs of",
    "counted": "Counted under",
    "below": "Always less busy than, in %",
}
"""What the page calls its fields. Where advice names a flag, the page names the field in its place."""
_OTHER_CLASSES = {"cpu": "CPU core", "memory": "Memory", "storage": "Scratch disk"}


class Control(Struct):
    """How the page offers one of a table's parameters."""

    name: str
    label: str
    help: str
    kind: Literal["choice", "switch", "model", "field", "from_link"]
    """A filter that is `from_link` shows only while a link has set it, so that the reader can clear it."""
    choices: list[str]
    default: str | None
    without: str = "All"
    """What to call the choice of leaving it out."""


class View(Struct, kw_only=True):
    name: str
    title: str
    about: str
    lists: str | None = None
    """The list that a table's rows are made from. A question has none."""
    states: list[str] = []
    controls: list[Control] = []
    has_more_columns: bool = False
    downloads: list[str] = []
    is_past: bool = False
    usual_period: str | None = None


class Section(Struct):
    question: str
    short: str
    icon: str
    views: list[View]


class ResourceClass(Struct):
    name: str
    is_accelerator: bool
    is_whole_device: bool
    is_bytes: bool


def catalog_module() -> bytes:
    names = {kind: noun(kind, plural=False) for kind in ACCELERATORS} | _OTHER_CLASSES
    classes = {
        kind: ResourceClass(name, kind in ACCELERATORS, kind in WHOLE_DEVICES, kind in BYTES)
        for kind, name in names.items()
    }
    constants = {"SECTIONS": _sections(), "CLASSES": classes, "LABELS": _LABELS}
    return b"".join(
        b"export const %s = %s;\n" % (name.encode(), json.encode(value)) for name, value in constants.items()
    )


def _sections() -> list[Section]:
    return [
        Section(topic.question, topic.short, _ICONS.get(topic, "table"), [_view(entry) for entry in entries])
        for topic, entries in topics.entries_by_topic("page").items()
    ]


def _view(entry: catalog.Entry) -> View:
    declared = entry.load()
    view = View(name=entry.name, title=declared.title, about=declared.about)
    if isinstance(declared, Table):
        view.lists, view.states = declared.lists, served_states(declared)
        view.downloads, view.is_past = download_forms(declared), isinstance(declared, PastTable)
        view.usual_period = next(
            (since.default_help for since in declared.parameters if since.name == SINCE.name), None
        )
        offered = [parameter for parameter in declared.parameters_in("page") if parameter.name not in _NOT_CONTROLS]
        view.controls = [_control(declared, parameter) for parameter in offered]
        view.has_more_columns = any(column.wide_only and not column.page.is_usual for column in declared.columns)
    return view


def _control(table: Table[Any], parameter: Parameter) -> Control:
    label = _LABELS.get(parameter.name, parameter.name.capitalize())
    help = parameter.help.removesuffix(".")
    control = Control(parameter.name, label, help, "field", list(parameter.choices), parameter.default)
    is_past = isinstance(table, PastTable)
    if suggested := [(choices, without) for own, choices, without in _SUGGESTED if own is parameter]:
        control.kind, control.choices, control.without = "choice", list(suggested[0][0]), suggested[0][1]
    elif parameter.name == STATE.name and (is_past or any(column.key == STATE.name for column in table.columns)):
        control.kind, control.choices = "choice", served_states(table)
    elif parameter.choices:
        control.kind = "choice"
    elif parameter.switch and parameter is not FREE:
        control.kind = "switch"
    elif parameter is (RESOURCE if RESOURCE in table.parameters else MODEL):
        control.kind = "model"
    elif parameter is QUEUE and AS in table.parameters:
        control.kind = "field"  # On Kubernetes it is the namespace that says who the reader is.
    elif is_past and parameter in (USER, QUEUE):
        control.kind = "field"
    elif parameter is NAME and table is IF_DRAINED:
        control.kind, control.label = "field", "Nodes to drain"
    elif parameter.field:
        control.kind = "from_link"
    return control
