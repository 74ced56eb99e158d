"""`clustertop collector` and `clustertop collector ask`."""

import logging
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from clustertop import __version__
from clustertop.cli.exit_status import EXIT_NO
from clustertop.cli.fleet import resolve_entries
from clustertop.cli.help import Group
from clustertop.cli.options import output_option, settings, shared, source_options
from clustertop.cli.terminal import look_of, tell, write_data, write_lines
from clustertop.config.file import load_config, read_timeout
from clustertop.config.resolver import DEFAULT_TIMEOUT, ConfiguredSource, Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.jointcloud import messages
from clustertop.jointcloud.answers import Answers, Routes
from clustertop.jointcloud.ask import ask, resources_in
from clustertop.jointcloud.broker import Broker
from clustertop.jointcloud.logs import LEVELS, facts, logging_to
from clustertop.jointcloud.messages import Figure, ResourceData
from clustertop.jointcloud.original_config import OriginalConfig, load_original_config
from clustertop.jointcloud.service import Service
from clustertop.model import ConfigError
from clustertop.parsing.quantities import parse_duration
from clustertop.render.data import as_document
from clustertop.render.table import Column
from clustertop.render.text import table_lines
from clustertop.sources.schedulers import lists_centres
from clustertop.text import one_line, split_commas

log = logging.getLogger(__name__)

DEFAULT_QUEUE = "Collector"
_ASK_TIMEOUT = DEFAULT_TIMEOUT + 10
"""`ask` waits a little longer than a collector does, so that the collector's time-out, which it logs, comes first."""

_broker_option = click.option(
    "--broker",
    metavar="URL",
    envvar="CLUSTERTOP_BROKER",
    show_envvar=True,
    help="amqp(s)://USER@HOST[:PORT][/VHOST], with the options password_file, password_env, ca_file, cert_file and "
    "key_file in its query.",
)
_queue_option = click.option(
    "--queue", "amqp_queue", default=DEFAULT_QUEUE, show_default=True, metavar="NAME", help="The queue of requests."
)
_original_config_option = click.option(
    "--jointcloud-config",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Take what is not given here from the original's collector.config.json.",
)


@click.group(
    "collector",
    cls=Group,
    invoke_without_command=True,
    subcommand_metavar="[ask ID [TYPE]]",
    epilog="""\b
Examples:
  clustertop collector --jointcloud-config confs/collector.config.json
  clustertop collector --broker 'amqps://jc@mq?password_file=mq.txt' \\
      --from 'lab=k8s:?jointcloud_id=7' --from unifyops+http://ops:8080
  clustertop collector ask 7 GPU --broker amqp://localhost""",
)
@_broker_option
@_queue_option
@_original_config_option
@click.option(
    "--max-age",
    default="30",
    show_default=True,
    metavar="SECONDS",
    help="Read a cluster again if the last read is older.",
)
@click.option("--log-file", type=click.Path(dir_okay=False, path_type=Path), help="Log here, not to stderr.")
@click.option(
    "--log-level", type=click.Choice(LEVELS, case_sensitive=False), help="Log this and worse.  [default: info]"
)
@source_options
@click.pass_context
def command(
    context: click.Context, /, max_age: str, log_file: Path | None, log_level: str | None, **read_from_context: Any
) -> None:
    """Answer JointCloud's scheduler over RabbitMQ.

    A request's id picks the cluster with that jointcloud_id, else that centre of the UnifyOps source.
    """
    if context.invoked_subcommand:
        return
    broker, queue, original = _broker_settings(context)
    max_age_seconds = parse_duration(max_age)
    entries, chosen = _entries(original), settings()
    max_age_seconds = max([max_age_seconds, *(entry.min_interval for entry in entries)])
    routes = Routes.of(entries)
    level = log_level or ("debug" if chosen.debug else original.log_level or "info")
    with (
        logging_to(log_file or original.log_file, level, tracebacks=chosen.debug),
        Monitor(routes.entries, patterns=split_commas(chosen.clusters)) as monitor,
    ):
        started = facts(
            version=__version__,
            clusters={number: entry.name for number, entry in routes.own.items()},
            unifyops=routes.unifyops and routes.unifyops.address.shown,
            without_id=[entry.name for entry in entries if entry not in routes.entries] or None,
        )
        log.info("started", extra=started)
        Service(broker, queue, Answers(routes, monitor, max_age_seconds)).run_until_signal()
        log.info("stopped")


# Here --queue is the broker's. As a namespace it would be of no use: the scheduler asks about whole clusters.
command.params = [option for option in command.params if option.name != "queue"]


@command.command(
    "ask",
    epilog="Exit status: 0 it answered, 1 it answered with an error, 2 wrong usage, 3 no answer came.",
)
@click.argument("centre", metavar="ID", type=click.IntRange(-(2**63), 2**63 - 1))
@click.argument("kind", metavar="[TYPE]", required=False, type=click.Choice(messages.KINDS, case_sensitive=False))
@_broker_option
@_queue_option
@_original_config_option
@shared("--timeout", metavar="SECONDS", help=f"Wait no longer than this.  [default: {_ASK_TIMEOUT:g}]")
@output_option("table", "json", "yaml")
@shared("--debug", is_flag=True, help="Show tracebacks.")
@click.pass_context
def ask_command(context: click.Context, /, centre: int, kind: str | None, **read_from_context: Any) -> None:
    """Ask a running collector as the scheduler would.

    TYPE is CPU, NPU, GPU, MLU, STORAGE or MEMORY; without it, all are asked for. As JSON or YAML, it prints the reply's
    code, message and value as they were sent.
    """
    broker, queue, _ = _broker_settings(context)
    reply = ask(broker, queue, centre, kind, read_timeout(settings().timeout) or _ASK_TIMEOUT)
    code, message = reply.headers.get("responsecode"), reply.headers.get("responsemessage")
    if (output := settings().output) in ("json", "yaml"):
        write_data(as_document({"code": code, "message": message, "value": reply.value}, output))
    elif code == messages.OK:
        resources = resources_in(reply)
        write_lines(table_lines(_COLUMNS, resources, look_of(sys.stdout)) if resources else [])
        answered = {resource.name for resource in resources}
        unknown = [name for name in messages.KINDS if name not in answered]
        if unknown and not kind:
            tell(f"The reply leaves out {', '.join(unknown)}, so the scheduler counts on none.", "warn")
    if code != messages.OK:
        tell(f"error: the collector answered {one_line(f'{code} ({message})')}; its log has the cause", "bad")
        context.exit(EXIT_NO)


def _figure_text(figure: Figure) -> str:
    number = f"{figure.value:f}".rstrip("0").rstrip(".")
    return f"{number} {figure.unit}".strip()


_COLUMNS: list[Column[ResourceData]] = [
    Column("name", "TYPE", lambda row: row.name),
    Column("total", "TOTAL", lambda row: _figure_text(row.total), right=True),
    Column("available", "AVAILABLE", lambda row: _figure_text(row.available), right=True),
]


def _was_typed(context: click.Context, name: str) -> bool:
    return context.get_parameter_source(name) is ParameterSource.COMMANDLINE


def _broker_settings(context: click.Context) -> tuple[Broker, str, OriginalConfig]:
    """Returns the broker, the queue and the original collector's config. Their flags go before or after `ask`."""

    def given(name: str) -> Any:
        if context.parent and name in context.parent.params and not _was_typed(context, name):
            return context.parent.params[name]
        return context.params[name]

    path, queue = given("jointcloud_config"), given("amqp_queue")
    original = load_original_config(path) if path else OriginalConfig()
    if not 0 < len(queue.encode(errors="replace")) <= 255 or not queue.isprintable():
        raise ConfigError("--queue is no queue's name; give 1 to 255 bytes of text")
    if url := given("broker"):
        return Broker.parse(url), queue, original
    if original.broker is not None:
        return Broker.at(original.broker), queue, original
    if path:
        raise ConfigError(f"{path} has no rabbitMQ.address; add --broker amqp://USER@HOST")
    raise ConfigError("no broker is given; add --broker amqp://USER@HOST, or --jointcloud-config")


def _entries(original: OriginalConfig) -> list[ConfiguredSource]:
    """Returns the sources to answer from. The original config's UnifyOps is added unless one is given already."""
    chosen = settings()
    if original.unifyops is None:
        return resolve_entries()
    config = load_config(chosen.config)
    entries = resolve_entries() if chosen.addresses or config.clusters else []
    if not any(lists_centres(entry.address.scheme) for entry in entries):
        entries.append(Resolver(config, read_timeout(chosen.timeout)).given(original.unifyops))
    return entries
