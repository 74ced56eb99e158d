"""The catalog: every table and question that clustertop offers, for every front end to build itself from.

To add a table, write one module that declares a `Table` and add one line to `ENTRIES`. It then has a command, an API
route, a tab in the live view and a view on the page. A front end works like this:

    for name, table in tables("api").items():          # or questions("api")
        table.parameters_in("api")                     # its filters and own parameters, as `Parameter` records
        context = table.context(reports, {"state": ["pending"]}, sort=["-age"])    # parses and checks what was typed
        rows = table.rows(context)                     # filtered and sorted
        table.given(context.parameters).columns        # how people see them; see also `render.table.column_heads`
        Search.parse("a100 !debug").pick(table.search_texts(rows))                 # the positions that match
        table.incomplete(context)                      # the clusters whose rows may be missing
        table.why_empty(context)                       # what to say when there are no rows
        table.document(context, rows)                  # what programs get

A table with `measured_over` also needs `Context.measurements`, which `measurements.fetching` gets. One whose
`needs_past` gives something needs `Context.past`, which `history.past.read_past` gets.

`declarations` has the records, `topics` the groups in which front ends list the entries, `parameters` the filters, and
`search` the search language. This module imports no table until one is asked for, so that `clustertop --help`
stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from clustertop.answers.parameters import EVERYWHERE, FrontEnd

if TYPE_CHECKING:
    from clustertop.answers.declarations import Question, Table


class Entry(NamedTuple):
    name: str
    """The name of its command, of its API route and of its view."""
    home: str
    """Where it is declared, as `module:NAME`. A module that starts with a dot is in this package."""
    line: str
    """What it is, in one line, for lists of commands and routes."""
    front_ends: tuple[FrontEnd, ...] = EVERYWHERE
    command: str | None = None
    """The words after `clustertop` that show it, where they are not its name. It then gets no command of its own."""
    flags: tuple[str, ...] = ()
    """The spellings of a flag that chooses it, where it shares `command` and its parameters with another table.

    Any parameter that only it has chooses it too.
    """
    is_slow: bool = False
    """It takes seconds of CPU, so a server keeps it out of the other readers' way."""

    def load(self) -> "Table[Any] | Question[Any]":
        module, _, name = self.home.partition(":")
        declared: Table[Any] | Question[Any] = getattr(import_module(module, __package__), name)
        return declared

    def table(self) -> "Table[Any]":
        """`load`, for an entry that is known to be a table."""
        return cast("Table[Any]", self.load())


_NOT_LIVE: tuple[FrontEnd, ...] = "command", "api", "page"

ENTRIES = [
    Entry("summary", ".summary:SUMMARY", "A row for each resource of each cluster.", command=""),
    Entry("nodes", ".nodes:NODES", "What is free on each node."),
    Entry(
        "node-details",
        ".node_details:NODE_DETAILS",
        "Show the sum behind what is free, job by job.",
        front_ends=("command", "api"),
        command="nodes",
        flags=("-d", "--details"),
    ),
    Entry("jobs", ".jobs:JOBS", "The jobs that run and those that wait."),
    Entry("queues", ".queues:QUEUES", "Queues, partitions and namespaces, with their limits."),
    Entry("usage", ".usage:USAGE", "How much each user or team holds and waits for."),
    Entry(
        "problems",
        ".problems:PROBLEMS",
        "Show what is down, missing, stranded or overcommitted.",
        command="nodes",
        flags=("--problems",),
    ),
    Entry(
        "if-drained",
        ".drain:IF_DRAINED",
        "Show whether these nodes' jobs have room elsewhere.",
        front_ends=_NOT_LIVE,
        command="nodes",
        flags=("--if-drained",),
    ),
    Entry("fit", ".questions:FIT", "Where can this job start now?"),
    Entry("why", ".questions:WHY", "Why is this job waiting?"),
    Entry("when", ".when:WHEN", "When will it start, and where soonest?"),
    Entry(
        "backtest",
        ".when_backtest:BACKTEST",
        "Show how right the forecast has been so far.",
        front_ends=_NOT_LIVE,
        command="when --backtest",
        is_slow=True,
    ),
    Entry(
        "usually",
        ".when_usually:USUALLY",
        "Show at which hours of the week this request had room.",
        front_ends=_NOT_LIVE,
        command="when --usually",
        is_slow=True,
    ),
    Entry("idle", ".idle:IDLE", "Which held GPUs do nothing?"),
    Entry("limits", ".limits:LIMITS", "Your limits and quotas, and what is left of them."),
    Entry("me", ".me.question:ME", "Your jobs, where you could start, and your limits."),
    Entry("history", ".past.history:HISTORY", "Chart what was allocated, free and waited for.", _NOT_LIVE),
    Entry(
        "events",
        ".past.events:EVENTS",
        "Nodes that failed or came back, and lost cards.",
        _NOT_LIVE,
    ),
    Entry("report", ".past.report:REPORT", "GPU-hours, waits and lost hours of a period.", _NOT_LIVE),
    Entry(
        "runs",
        ".past.runs:RUNS",
        "List the jobs of a period, with what they used.",
        front_ends=_NOT_LIVE,
        command="jobs",
        flags=("--since",),
    ),
    Entry("top-node", ".top_node:TOP_NODE", "GPUs by node, as arena shows them.", ("command",), command="top node"),
    Entry("top-job", ".top_job:TOP_JOB", "GPUs by workload, as arena shows them.", ("command",), command="top job"),
]
"""In the order in which front ends list them."""


def entries(front_end: FrontEnd | None = None) -> dict[str, Entry]:
    """The entries that this front end offers, or all of them, by name. It imports no table."""
    return {entry.name: entry for entry in ENTRIES if front_end is None or front_end in entry.front_ends}


def tables(front_end: FrontEnd | None = None) -> "dict[str, Table[Any]]":
    from clustertop.answers.declarations import Table

    loaded = {name: entry.load() for name, entry in entries(front_end).items()}
    return {name: declared for name, declared in loaded.items() if isinstance(declared, Table)}


def questions(front_end: FrontEnd | None = None) -> "dict[str, Question[Any]]":
    from clustertop.answers.declarations import Question

    loaded = {name: entry.load() for name, entry in entries(front_end).items()}
    return {name: declared for name, declared in loaded.items() if isinstance(declared, Question)}
