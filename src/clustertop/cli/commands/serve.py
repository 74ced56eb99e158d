"""`clustertop serve`."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from clustertop.cli.fleet import resolve_entries
from clustertop.cli.help import PAST, Command
from clustertop.cli.history_options import chosen_recording, history_location, interval_seconds, recording_options
from clustertop.cli.options import history_option, option_under, settings, whole_source_options
from clustertop.cli.terminal import tell
from clustertop.config.resolver import FALLBACK, ConfiguredSource, Resolver
from clustertop.model import ConfigError
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.text import split_commas

_FILE = click.Path(dir_okay=False, path_type=Path)
_ACCESS = "Who may read what"


@click.command(
    "serve",
    cls=Command,
    epilog="""\b
Examples:
  clustertop serve --from demo:        then open http://127.0.0.1:9780
  clustertop serve --listen :9780 --token-file token.txt \\
      --tls-cert site.crt --tls-key site.key
  clustertop --from clustertop+http://127.0.0.1:9780

SIGHUP reloads the config, the token and the certificate.""",
)
@click.option("--listen", default="127.0.0.1:9780", show_default=True, metavar="HOST:PORT", help="Where to listen.")
@click.option("--interval", default="30", show_default=True, metavar="SECONDS", help="How often to read each cluster.")
@click.option(
    "--idle-for",
    default=f"{DEFAULT_WINDOW // 60}m",
    show_default=True,
    metavar="TIME",
    help="How long a card must do nothing to count as idle.",
)
@option_under(_ACCESS, "--token-file", type=_FILE, help="Readers must send the bearer token in this file.")
@option_under(_ACCESS, "--no-token", is_flag=True, help="Let everybody who can connect read, without a token.")
@option_under(_ACCESS, "--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate chain.")
@option_under(_ACCESS, "--tls-key", type=_FILE, help="The certificate's key, unless the same file holds it.")
@option_under(
    _ACCESS, "--allow-host", multiple=True, metavar="NAME", help="Answer to this host name too, as a proxy sends it."
)
@click.option("--prefix", default="", metavar="PATH", help="Serve under this path too, for a proxy that keeps it.")
@option_under(_ACCESS, "--hide-names", is_flag=True, help="Hide the names of users, accounts, namespaces and jobs.")
@option_under(_ACCESS, "--user-metrics", is_flag=True, help="Add series for each user to /metrics.")
@click.option("--finished-jobs", is_flag=True, help="Read finished jobs from PBS and other hubs too, for `wait`.")
@history_option
@recording_options
@option_under(PAST, "--share-history", is_flag=True, help="Show the history even without a token or --hide-names.")
@whole_source_options
@click.pass_context
def command(
    context: click.Context,
    listen: str,
    interval: str,
    idle_for: str,
    token_file: Path | None,
    no_token: bool,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_host: tuple[str, ...],
    prefix: str,
    hide_names: bool,
    user_metrics: bool,
    finished_jobs: bool,
    max_gap: str | None,
    keep: str | None,
    share_history: bool,
) -> None:
    """Prometheus metrics, a JSON API and a web page for the whole fleet.

    Each cluster is read once per interval, however many people look.
    """
    from clustertop.answers.idle import WINDOW
    from clustertop.server.listening import Certificate, ListenAddress
    from clustertop.server.reloading import FleetOrigins
    from clustertop.server.service import Service, Settings

    if token_file and no_token:
        raise ConfigError("--token-file and --no-token contradict each other; give one")
    if tls_key and not tls_cert:
        raise ConfigError("--tls-key needs its certificate; add --tls-cert FILE")
    seconds, location, recording = interval_seconds(interval), history_location(), None
    if not location.is_default:
        recording = chosen_recording(location, max_gap, keep, seconds, has_finished_jobs=True)
    elif max_gap or keep or share_history:
        raise ConfigError("--max-gap, --keep and --share-history need a history; add --history FILE")
    chosen = Settings(
        address=ListenAddress.parse(listen),
        interval=seconds,
        window=WINDOW._replace(flags=("--idle-for",)).value([idle_for], as_flag=True),
        patterns=split_commas(settings().clusters),
        token_file=token_file,
        no_token=no_token,
        certificate=Certificate(tls_cert, tls_key) if tls_cert else None,
        allowed_hosts=[_host(host) for host in split_commas(allow_host)],
        prefix=_prefix(prefix),
        hidden_names=hide_names,
        per_user=user_metrics,
        all_finished_jobs=finished_jobs,
        recording=recording,
        shares_history=share_history,
    )

    origins = FleetOrigins()

    class CheckedResolver(Resolver):
        """Checks the very config that the entries come from, however the file changes in the meantime."""

        def entries(self, addresses: Sequence[str]) -> list[ConfiguredSource]:
            origins.refuse_emptied(self.config)
            return super().entries(addresses)

    def load_entries() -> list[ConfiguredSource]:
        with context.scope(cleanup=False):  # a reload runs on another thread
            entries = resolve_entries(CheckedResolver)
        origins.accept(entries)
        if entries[0].origin == FALLBACK:
            tell("No cluster is set up, so this serves the local machine. Name one with --from, or try --from demo:")
        return entries

    service = Service(chosen, load_entries, tell)
    if settings().queue:
        tell("warning: -n does not narrow what is served; it holds every namespace and queue that you may read", "warn")
    service.run_until_signal()


def _host(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?", text):
        raise ConfigError(f"--allow-host cannot be {text!r}; give one whole name, such as top.example.org or [fd00::1]")
    return text


def _prefix(text: str) -> str:
    prefix = f"/{text.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*", prefix):
        raise ConfigError(f"--prefix cannot be {text!r}; give a path of plain words, such as /clustertop")
    if prefix in ("/api", "/api/v1", "/static", "/page", "/metrics", "/healthz", "/openapi.json"):
        raise ConfigError(f"--prefix cannot be {prefix}, which is a route of its own; choose another")
    return prefix
