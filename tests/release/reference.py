"""Writes docs/reference.md from the catalog and from the records that clustertop prints."""

import ast
import inspect
import re
from functools import cache
from itertools import pairwise

from msgspec import inspect as types

from clustertop.analysis.status import ClusterStatus
from clustertop.analysis.summary import SummaryRow
from clustertop.analysis.why.answer import Explanation
from clustertop.answers import catalog
from clustertop.answers.clusters import CLUSTERS
from clustertop.answers.declarations import Table
from clustertop.answers.jobs import JobRow
from clustertop.answers.nodes import NodeRow
from clustertop.answers.parameters import EVERYWHERE
from clustertop.answers.queues import QueueRow
from clustertop.answers.top_node import TopNodeRow
from clustertop.doctor.records import Diagnoses
from clustertop.model import Job, Node, Queue, Report, Total
from clustertop.model.report import SnapshotFile
from clustertop.render.data import TableDocument
from clustertop.sources.kubernetes.manifest import Manifest

INTRODUCTION = """\
# Reference

<!-- `make docs` writes this page. Change the catalog or a field's docstring instead. -->

These are the parameters, sort keys and output keys of every table and question, and the keys of a snapshot. Amounts are
[millicores, bytes and devices](model.md#units-and-unknowns), and null is unknown.

{contents}

A table's `-o json` and `-o yaml` have `clusters`, with a [ClusterStatus](#clusterstatus) for each, and `rows`. `-o csv`
has only the rows. Any key of a row can be given to `--sort`. A parameter has its flag on the command line, and its name
in the [API](api.md) and the [live view](live-view.md#searching-and-filtering).
"""
COPIES_FIELDS_OF = {
    SummaryRow: Total,
    NodeRow: Node,
    TopNodeRow: Node,
    JobRow: Job,
    Explanation: Job,
    QueueRow: Queue,
    ClusterStatus: Report,
}
"""A field without a docstring of its own means the same as the field of that name in the other record."""

_FRONT_END_WORDS = {"command": "the command", "api": "the API", "live": "the live view", "page": "the page"}
_TYPE_WORDS = {
    types.StrType: "text",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.DateTimeType: "time",
    types.NoneType: "null",
}


@cache
def _docstrings(record):
    """The docstring under each field of a class, which Python itself does not keep."""
    body = ast.parse(inspect.getsource(record)).body[0].body
    return {
        field.target.id: _one_line(following.value.value)
        for field, following in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def _one_line(text):
    return " ".join(text.split()).replace("`None`", "null")


def meaning(record, key):
    """What a key means, or an empty text if nothing says."""
    if key == "cluster":
        return "The cluster's name."
    for owner in record.__mro__:
        if owner.__module__.startswith("clustertop.") and key in _docstrings(owner):
            return _docstrings(owner)[key]
    copied = [COPIES_FIELDS_OF[owner] for owner in record.__mro__ if owner in COPIES_FIELDS_OF]
    return meaning(copied[0], key) if copied else ""


def _escaped(cell):
    """Between backticks a star is plain already, and a backslash before it would show."""
    return re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", cell).replace("|", r"\|")


def _markdown_table(headings, rows):
    lines = [" | ".join(map(_escaped, row)) for row in [headings, *rows]]
    return "\n".join([f"| {lines[0]} |", "|" + "---|" * len(headings), *(f"| {line} |" for line in lines[1:])])


def _quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def _parameter_row(parameter):
    text = _one_line(parameter.help)
    if parameter.choices:
        text += f" One of {_quoted(parameter.choices)}."
    if parameter.default is not None:
        text += f" The default is {parameter.default_help or parameter.default}."
    if set(parameter.front_ends) != set(EVERYWHERE):
        text += f" Only in {' and '.join(_FRONT_END_WORDS[name] for name in parameter.front_ends)}."
    flags = " ".join(filter(None, [", ".join(parameter.flags), parameter.metavar]))
    return f"`{parameter.name}`", f"`{flags}`" if parameter.flags else "an argument", text


class Reference:
    def __init__(self):
        self.records = []
        """Every record that the page has linked to so far, each of which needs a section."""
        self.listed_keys = []
        """Each key on the page, with its record."""

    def text(self):
        sections = {}
        for name, entry in catalog.entries().items():
            words = ["clustertop", name if entry.command is None else entry.command, *entry.flags[:1]]
            sections[name] = self._declaration(" ".join(filter(None, words)), entry.load())
        sections["clusters"] = self._declaration("clustertop clusters", CLUSTERS)
        sections["doctor"] = ["`clustertop doctor -o json` prints this.", self._keys(Diagnoses)]
        sections["The snapshot"] = [
            "`clustertop snapshot` prints this. [The model](model.md) explains how its records fit together.",
            self._keys(SnapshotFile),
        ]
        self._link(ClusterStatus)
        self._link(Manifest)  # A request declares only its base, JobFile.
        sections["Records"] = self._record_sections()
        contents = ", ".join(f"[{name.lower()}](#{name.lower().replace(' ', '-')})" for name in sections)
        parts = [part for name, paragraphs in sections.items() for part in [f"## {name}", *paragraphs]]
        return INTRODUCTION.format(contents=f"Go to {contents}.") + "\n" + "\n\n".join(parts) + "\n"

    def _declaration(self, command, declared):
        paragraphs = [f"`{command}`: {_one_line(declared.about)}"]
        if declared.parameters:
            rows = map(_parameter_row, declared.parameters)
            paragraphs.append(_markdown_table(["Parameter", "Flag", "Meaning"], rows))
        if not isinstance(declared, Table):
            return [*paragraphs, self._keys(declared.answer_type)]
        lists = {
            "States": declared.states,
            "Further sort keys": [key for key in declared.sort_values() if not hasattr(declared.row_type, key)],
            "A search looks in": ["cluster", *declared.searched],
        }
        paragraphs.append("\n".join(f"- {title}: {_quoted(names)}" for title, names in lists.items() if names))
        paragraphs.append(self._keys(declared.row_type, "Key of a row"))
        if declared.document_class is not TableDocument:
            common = TableDocument.__struct_fields__
            paragraphs.append(self._keys(declared.document_class, "Key beside `rows`", without=common))
        return paragraphs

    def _record_sections(self):
        sections = {}
        # Describing a record can link to further ones, which this loop then reaches too.
        for record in self.records:
            about = [_one_line(record.__doc__)] if record.__doc__ else []
            sections[record.__name__] = [f"### {record.__name__}", *about, self._keys(record)]
        return [paragraph for name in sorted(sections) for paragraph in sections[name]]

    def _keys(self, record, heading="Key", without=()):
        fields = [field for field in types.type_info(record).fields if field.name not in without]
        self.listed_keys += [(record, field.name) for field in fields]
        rows = [(f"`{field.encode_name}`", self._type(field.type), meaning(record, field.name)) for field in fields]
        return _markdown_table([heading, "Type", "Meaning"], rows)

    def _link(self, record):
        if record not in self.records:
            self.records.append(record)
        return f"[{record.__name__}](#{record.__name__.lower()})"

    def _type(self, kind):
        match kind:
            case types.StructType():
                return self._link(kind.cls)
            case types.UnionType():
                return " or ".join(map(self._type, kind.types))
            case types.LiteralType():
                return _quoted(kind.values)
            case types.EnumType():
                return _quoted(member.value for member in kind.cls)
            case types.CollectionType():
                return f"list of {self._type(kind.item_type)}"
            case types.TupleType():
                return f"list of {' and '.join(map(self._type, kind.item_types))}"
            case types.DictType():
                values = self._type(kind.value_type)
                return f"map of ({values})" if isinstance(kind.value_type, types.UnionType) else f"map of {values}"
        return _TYPE_WORDS[type(kind)]
