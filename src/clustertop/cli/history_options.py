"""What `--history`, `--at`, `--max-gap` and `--keep` mean. It imports no database library until one is needed."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from clustertop.cli.help import PAST
from clustertop.cli.options import option_under, settings, stacked
from clustertop.cli.terminal import tell
from clustertop.config.file import Config, load_config
from clustertop.config.resolver import ConfiguredSource, Resolver
from clustertop.history.location import MAX_GAP_SECONDS, Location, locate
from clustertop.model import ConfigError
from clustertop.model.units import as_if_at, now
from clustertop.parsing.quantities import parse_duration

if TYPE_CHECKING:
    from clustertop.history.recorder import Recording

MIN_INTERVAL, MAX_INTERVAL = 0.1, 86_400
_DAY = 86_400

recording_options = stacked(
    option_under(
        PAST, "--max-gap", metavar="DURATION", help="Count a longer time between two reads as unknown.  [default: 15m]"
    ),
    option_under(
        PAST, "--keep", metavar="DURATION", help="Delete history that is older, such as 400d.  [default: keep all]"
    ),
)


def chosen_config() -> Config:
    """It is read once for the command, because it may be a pipe."""
    chosen = settings()
    chosen.loaded_config = chosen.loaded_config or load_config(chosen.config)
    return chosen.loaded_config


def history_location() -> Location:
    """The store that the flag names, or else the config, or else the user's own."""
    return locate(settings().history or chosen_config().history)


def reads_store_alone() -> bool:
    return bool(settings().history and not settings().addresses)


def entries_with_own_past() -> list[ConfiguredSource]:
    """The sources, if all of them can answer `--at` by themselves.

    Those that `--from` names do so unless a store is named too, and those of the config only if there is no store.
    """
    chosen, config = settings(), chosen_config()
    uses_config = config.clusters and not (chosen.context or chosen.kubeconfig or chosen.all_contexts)
    may_tell = not chosen.history if chosen.addresses else uses_config and history_location().is_unused_default
    entries = Resolver(config).entries(chosen.addresses) if may_tell else []
    return entries if all(entry.source.has_own_past for entry in entries) else []


def entries_at(at: str) -> list[ConfiguredSource]:
    """What to read for `--at`, whose moment from here on is the present for the rest of the command."""
    from clustertop.parsing.times import parse_past_moment, parse_zone

    chosen, context = settings(), click.get_current_context()
    repeating = {"--watch": chosen.watch, "--wait": context.params.get("wait") or context.params.get("max_wait")}
    for flag, value in repeating.items():
        if value:
            raise click.UsageError(f"--at shows one past moment, so {flag} has nothing to wait for; give one of them")
    moment = parse_past_moment(at, now(), parse_zone(chosen.timezone))
    own = [replace(entry, source=entry.source.as_at(moment)) for entry in entries_with_own_past()]
    context.with_resource(as_if_at(moment))
    if own:
        return own
    if chosen.addresses or chosen.context or chosen.kubeconfig or chosen.all_contexts:
        tell("warning: --at reads only the history, and no cluster itself; pick from it with --cluster", "warn")
    from clustertop.history.source import entry_at

    entry = entry_at(history_location(), moment)
    context.call_on_close(entry.source.close)
    return [entry]


def interval_seconds(text: str) -> float:
    if not MIN_INTERVAL <= (seconds := parse_duration(text)) <= MAX_INTERVAL:
        raise ConfigError(f"--interval cannot be {text!r}; give from {MIN_INTERVAL} seconds to a day")
    if seconds < (floor := chosen_config().min_interval):
        tell(f"Reading every {floor:g}s, as min_interval in the config allows no less.", "dim")
    return max(seconds, floor)


def chosen_recording(
    location: Location, max_gap: str | None, keep: str | None, interval: float | None, *, has_finished_jobs: bool
) -> "Recording":
    from clustertop.history.recorder import Recording

    max_gap_seconds = parse_duration(max_gap) if max_gap else MAX_GAP_SECONDS
    if not 1 <= max_gap_seconds <= 366 * _DAY:
        raise ConfigError(f"--max-gap cannot be {max_gap!r}; give from a second to a year")
    if interval and interval >= max_gap_seconds:
        raise ConfigError("every read would be followed by a gap; give a --max-gap that is longer than --interval")
    keep_seconds = parse_duration(keep) if keep else None
    # A bare 90 is 90 seconds, and 6m six minutes. Either would delete nearly everything.
    if keep_seconds is not None and not _DAY <= keep_seconds <= 36_500 * _DAY:
        raise ConfigError(f"--keep cannot be {keep!r}; give from one day to 36500, such as 400d")
    return Recording(
        location=location,
        max_gap_seconds=max_gap_seconds,
        keep_seconds=keep_seconds,
        has_finished_jobs=has_finished_jobs,
    )
