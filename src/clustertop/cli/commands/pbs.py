"""`clustertop pbs`."""

import re
from functools import partial
from typing import Any

import click

from clustertop.analysis.status import LISTS, ClusterStatus
from clustertop.answers.pbs import AttributeRow, RecordRow, record_lines
from clustertop.cli.exit_status import EXIT_DOWN, EXIT_NO
from clustertop.cli.fleet import resolve_entries
from clustertop.cli.help import Command
from clustertop.cli.options import output_option, settings, source_options
from clustertop.cli.output import show_answer
from clustertop.cli.terminal import tell
from clustertop.fleet.naming import is_wanted, unique_names
from clustertop.model import ConfigError, SourceError
from clustertop.model.units import now
from clustertop.render.data import TableDocument
from clustertop.sources.pbs.client.asking import Answer, AskedServer, ShownRecord, ask_all, is_pbs
from clustertop.sources.pbs.client.raw import NoSuchObjectError, Query
from clustertop.text import split_commas, valid_unicode


@click.command(
    "pbs",
    cls=Command,
    epilog="""\b
Examples:
  clustertop pbs server
  clustertop pbs nodes gpu01 --from pbs://head.example.org
  clustertop pbs jobs 2.head --environment
  clustertop pbs jobs --attributes job_state,Resource_List.walltime -o json""",
)
@click.argument("kind", type=click.Choice(["server", "queues", "nodes", "jobs", "reservations"], case_sensitive=False))
@click.argument("name", metavar="[ID]", required=False)
@click.option("--attributes", multiple=True, metavar="NAMES", help="Only these, as NAME or NAME.RESOURCE.")
@click.option("-a", "--all", "finished", is_flag=True, help="OpenPBS's finished jobs too.")
@click.option("--environment", is_flag=True, help="Also print jobs' environments, which can hold secrets.")
@output_option("text", "json", "yaml")
@source_options
def command(kind: Any, name: str | None, attributes: tuple[str, ...], finished: bool, environment: bool) -> None:
    """Raw attributes from a Torque or OpenPBS server.

    ID is the name of one queue, node or reservation. For jobs it is a job's id, or a queue.
    """
    chosen = settings()
    if chosen.queue and (name or kind not in ("jobs", "queues")):
        raise click.UsageError("--queue stands for the ID of jobs or queues here; leave it out")
    wanted = tuple(split_commas(attributes))
    query = Query(kind, name or chosen.queue, wanted, finished=finished, environment=environment)
    _check(query)
    servers = _servers()
    answers = dict(zip([server.name for server in servers], ask_all(servers, query), strict=True))
    statuses = [_status(cluster, answer) for cluster, answer in answers.items()]
    rows = [
        _row(cluster, record)
        for cluster, answer in answers.items()
        if isinstance(answer, Answer)
        for record in answer.records
    ]
    show_answer(TableDocument(statuses, rows), partial(record_lines, rows))

    for cluster, answer in answers.items():
        _tell_problems(cluster, answer)
    if any(status.error for status in statuses):
        click.get_current_context().exit(EXIT_DOWN)
    if not rows:
        absent = [answer for answer in answers.values() if isinstance(answer, NoSuchObjectError)]
        tell(str(absent[0]) if absent else "The server lists none.")
        click.get_current_context().exit(EXIT_NO if absent else 0)


def _check(query: Query) -> None:
    if query.name and query.kind == "server":
        raise click.UsageError("server takes no ID; name a server with --from pbs://HOST")
    if query.name and not re.fullmatch(r"\w\S*", query.name):
        raise click.UsageError(f"{valid_unicode(query.name)!r} is not a PBS name; give one such as 2.head or node01")
    if "Variable_List" in query.attributes and not query.environment:
        raise click.UsageError("Variable_List can hold secrets; add --environment to print it")
    if query.kind != "jobs" and (query.finished or query.environment):
        raise click.UsageError(
            f"{'--environment' if query.environment else '--all'} applies only to jobs; leave it out"
        )


def _servers() -> list[AskedServer]:
    patterns = split_commas(settings().clusters)
    entries = [entry for entry in resolve_entries() if is_pbs(entry.address) and is_wanted(entry, entry.name, patterns)]
    if not entries:
        raise ConfigError("no PBS server is among the clusters; add --from pbs://HOST or --from pbs+ssh://HOST")
    names = unique_names([(entry.name, entry.name) for entry in entries])
    return [AskedServer(name, entry.source, entry.timeout) for name, entry in zip(names, entries, strict=True)]


def _status(cluster: str, answer: Answer | SourceError) -> ClusterStatus:
    if isinstance(answer, Answer):
        return ClusterStatus(cluster, "ok", None, now(), answer.notices)
    if isinstance(answer, NoSuchObjectError):
        return ClusterStatus(cluster, "ok", None, now(), ())
    return ClusterStatus(cluster, "down", str(answer), None, (), LISTS)


def _tell_problems(cluster: str, answer: Answer | SourceError) -> None:
    if isinstance(answer, Answer):
        for warning in answer.notices:
            tell(f"warning: {cluster}: {warning.message}", "warn")
    elif not isinstance(answer, NoSuchObjectError):
        tell(f"error: {cluster} is down: {answer}", "bad")
        if answer.output:
            tell(f"{cluster}: the program that failed printed: {answer.output}", "dim")


def _row(cluster: str, record: ShownRecord) -> RecordRow:
    attributes = [
        AttributeRow(
            name=valid_unicode(attribute.name),
            resource=attribute.resource and valid_unicode(attribute.resource),
            value=valid_unicode(attribute.value),
            op=attribute.op,
        )
        for attribute in record.attributes
    ]
    return RecordRow(cluster, valid_unicode(record.name), attributes)
