"""What users can say to a table or a question. Flags and the API's parameters are both made from these records.

A filter is a parameter that several tables share. To add one, declare it here and list it in `COMMON_FILTERS` or in
the tables that take it; then give `analysis.selection.Filters` a field of that name, and use it there.

`clustertop --help` imports this module, so whatever a parser needs is imported only when the parser runs.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

FrontEnd = Literal["command", "api", "live", "page"]
EVERYWHERE: tuple[FrontEnd, ...] = "command", "api", "live", "page"

Typed = Mapping[str, Sequence[str]]
"""What the user typed, by parameter name: one text for each time that the parameter was given."""


class UnusableValueError(Exception):
    """Raised by a parser with the advice alone. `Parameter.value` adds the parameter and what was typed."""


class Parameter(NamedTuple):
    name: str
    """Its name in the API, and its key in `Typed` and in `Context.parameters`."""
    help: str
    flags: tuple[str, ...] = ()
    """Its spellings on the command line. Without any, it is a positional argument there."""
    metavar: str | None = None
    parse: Callable[[Sequence[str]], Any] | None = None
    """Makes the value from every text that was given. Without a parser, the value is the text itself."""
    field: str | None = None
    """For a filter, the field of `Filters` that gets its value."""
    many: bool = False
    switch: bool = False
    """Whether it is simply on or off. In `Typed`, on is the text `true`."""
    required: bool = False
    choices: tuple[str, ...] = ()
    synonyms: Mapping[str, str] = {}
    """Other words for some of the choices."""
    default: str | None = None
    """The text that is parsed when none is given."""
    default_help: str | None = None
    """How the help describes the default, where its text alone says too little."""
    if_repeated: str = "give it once"
    """The advice for a parameter that is given twice although it is not `many`."""
    front_ends: tuple[FrontEnd, ...] = EVERYWHERE
    heading: str | None = None
    """Where it stands in a command's help. Without one, it is among the filters or the command's own options."""

    def value(self, texts: Sequence[str], as_flag: bool = False) -> Any:
        """Parses what was typed, or else the default. With `as_flag`, an error names the flag instead of the name."""
        from clustertop.model import ConfigError
        from clustertop.text import one_line

        if not texts and self.default is not None:
            texts = [self.default]
        try:
            return self._parsed(texts)
        except UnusableValueError as advice:
            spelling = self.flags[-1] if as_flag and self.flags else self.name
            raise ConfigError(f"{spelling} is {one_line(' '.join(texts), 60)!r}; {advice}") from None

    def _parsed(self, texts: Sequence[str]) -> Any:
        if self.parse:
            return self.parse(texts)
        if self.many:
            return tuple(texts)
        if self.switch:
            return bool(texts) and _chosen(texts[-1], ("true", "false")) == "true"
        if texts and self.choices:
            return _chosen(self.synonyms.get(texts[-1].lower(), texts[-1]), self.choices)
        return texts[-1] if texts else None


def _chosen(text: str, choices: Sequence[str]) -> str:
    from clustertop.text import suggestion

    if text.lower() not in choices:
        raise UnusableValueError(suggestion(text, choices))
    return text.lower()


def comma_list(texts: Sequence[str]) -> tuple[str, ...]:
    from clustertop.text import split_commas

    return tuple(split_commas(texts))


def some_choices(choices: Sequence[str]) -> Callable[[Sequence[str]], tuple[str, ...]]:
    """Makes the parser of a comma list of `choices`, in which `-` may stand for `_`."""
    return lambda texts: tuple(_chosen(word.lower().replace("-", "_"), choices) for word in comma_list(texts))


def _one_name(texts: Sequence[str]) -> str | None:
    names = set(comma_list(texts))
    if len(names) > 1:
        raise UnusableValueError("give one name")
    return names.pop() if names else None


def _states(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(state.lower() for state in comma_list(texts))


def _selectors(texts: Sequence[str]) -> tuple[object, ...]:
    from clustertop.analysis.constraints import parse_selector

    return tuple(constraint for text in texts for constraint in parse_selector(text))


def grouping(choices: Sequence[str], texts: Sequence[str]) -> str | None:
    """Parses what to add up by: one of the choices, or `label:KEY`."""
    from clustertop.text import suggestion

    if not texts:
        return None
    word, _, key = (part.strip() for part in texts[-1].partition(":"))
    if word.lower() == "label" and key:
        return f"label:{key}"
    if key or (by := _QUEUE_WORDS.get(word.lower(), word.lower())) not in choices:
        raise UnusableValueError(suggestion(texts[-1], [*choices, "label:KEY"]))
    return by


def _holder(texts: Sequence[str]) -> tuple[str, str | None] | None:
    if not texts:
        return None
    by, equals, name = texts[-1].partition("=")
    if not equals:
        raise UnusableValueError("write it as in account=chem, or account= for the jobs that have none")
    return grouping(USAGE_GROUPINGS, [by]) or by, name or None


def _resource_keys(texts: Sequence[str]) -> tuple[str, ...]:
    from clustertop.model.keys import is_key

    keys = comma_list(texts)
    if not all(key == "none" or is_key(key) for key in keys):
        raise UnusableValueError("give a whole key as the summary shows it, such as gpu/t4; `model` takes part of one")
    return keys


def _figures(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(_chosen(text, ("allocated", "cards", "placed", "waiting", "limited")) for text in comma_list(texts))


def _exact(name: str, help: str, field: str, parse: Callable[[Sequence[str]], Any] = comma_list) -> Parameter:
    return Parameter(name, help, (f"--{name}",), field.upper(), parse, field=field, many=True)


_QUEUE_WORDS = {"namespace": "queue", "partition": "queue"}
USAGE_GROUPINGS = "owner", "user", "account", "queue", "group", "model"

NAME = Parameter("name", "Only these names; * and ? are wildcards.", ("--name",), "PATTERN", field="names", many=True)
STATE = Parameter("state", "Only these states.", ("--state",), "STATES", _states, field="states", many=True)
LABEL = Parameter(
    "label",
    "Only these labels: KEY=VALUE, KEY, !KEY.",
    ("-l", "--label"),
    "SELECTOR",
    _selectors,
    field="labels",
    many=True,
)
MODEL = Parameter(
    "model",
    "Only these accelerators, such as a100 or npu.",
    ("--model",),
    "MODELS",
    comma_list,
    field="models",
    many=True,
)
QUEUE = Parameter("queue", "Only this namespace or queue.", ("-n", "--namespace", "--queue"), "NAME", field="queue")
USER = Parameter("user", "Only these users' jobs.", ("-u", "--user"), "USERS", comma_list, field="users", many=True)
# A server does not know who its reader is on any cluster.
MINE = Parameter("mine", "Only your jobs.", ("--mine",), field="mine", switch=True, front_ends=("command", "live"))

RESOURCE = _exact(
    "resource", "Only exactly these, such as gpu/t4; plain gpu is GPUs of unknown model.", "resources", _resource_keys
)
FREE = Parameter(
    "free",
    "Only nodes with a free accelerator (of a model that you named, if any).",
    ("--free",),
    field="free",
    switch=True,
)
OWNED_BY = _exact("owner", "Only these users' jobs, or these namespaces' where jobs have no user.", "owners")
ACCOUNT = _exact("account", "Only these accounts' jobs.", "accounts")
GROUP = _exact("group", "Only these workloads' jobs.", "groups")
HOLDERS = OWNED_BY, ACCOUNT, GROUP
NODES_OF_HOLDERS = tuple(
    holder._replace(help=f"Only nodes where jobs of these {holder.field} run.") for holder in HOLDERS
)
HOLDER = Parameter(
    "holder", "Only the jobs behind a row of usage, such as account=chem.", ("--holder",), "BY=NAME", _holder, "holder"
)
COUNTED = _exact(
    "counted", "Only the jobs behind a figure: allocated, cards, placed, waiting or limited.", "counted", _figures
)

AS = Parameter("as", "Answer for this user, without acting as them.", ("--as",), "USER", _one_name)
AS_GROUP = Parameter(
    "as_group", "The user's groups, the primary one first. Repeatable.", ("--as-group",), "GROUP", comma_list, many=True
)
VIEWER = AS, AS_GROUP
"""A declaration that takes these gets its reports with that viewer in them."""
MINE_AS = AS._replace(help="With --mine, this user's jobs.", front_ends=("command",))

TIMEZONE = Parameter(
    "timezone", "The zone of times, such as Europe/Oslo.", ("--timezone",), "ZONE", default_help="local"
)

# The command has options of its own for these. The API, the library and the MCP tools add them to a declaration's.
CLUSTER = Parameter("cluster", "Only clusters with such a name; * and ? are wildcards.", many=True)
AT = Parameter("at", "Answer from the history as of this past time, such as 2h or 2026-11-05T03:00:00Z.")
SEARCH = Parameter("search", "Only rows that have every word, in any letter case, and no word that follows a !.")
SORT = Parameter("sort", "Sort by these keys; -KEY puts the largest first.", parse=comma_list, many=True)

COMMON_FILTERS = NAME, STATE, LABEL, MODEL, QUEUE
"""The filters that a table takes unless it says otherwise. On the command line they may precede the command too."""
