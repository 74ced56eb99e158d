"""The catalog's entries, grouped by the question that they answer. `--help` and the page's navigation show these."""

from typing import NamedTuple

from clustertop.answers import catalog
from clustertop.answers.parameters import FrontEnd


class Topic(NamedTuple):
    question: str
    short: str
    """One word, for a narrow screen."""
    names: tuple[str, ...]


FREE = Topic("What is free?", "Free", ("summary", "nodes", "node-details", "queues"))
RUN = Topic("Can I run?", "Run", ("fit", "why", "when", "usually", "limits", "backtest"))
JOBS = Topic("Who runs?", "Jobs", ("jobs", "usage", "top-node", "top-job"))
TROUBLE = Topic("What is wrong?", "Trouble", ("problems", "idle", "if-drained"))
PAST = Topic("What happened?", "Past", ("history", "report", "events", "runs"))
ME = Topic("Where do I stand?", "Me", ("me",))
TOPICS = FREE, RUN, JOBS, TROUBLE, PAST, ME
MORE = Topic("More", "More", ())
"""It takes the entries that no other topic names."""


def entries_by_topic(front_end: FrontEnd) -> dict[Topic, list[catalog.Entry]]:
    """Every entry that the front end offers, once. A topic may have none."""
    entries = catalog.entries(front_end)
    grouped = {topic: [entries.pop(name) for name in topic.names if name in entries] for topic in TOPICS}
    return grouped | {MORE: list(entries.values())}
