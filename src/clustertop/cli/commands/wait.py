"""`clustertop wait`."""

import click

from clustertop.analysis.wait.answer import Goal, WaitAnswer
from clustertop.analysis.wait.follower import Follower
from clustertop.answers.wait import wait_for_job
from clustertop.cli import completing
from clustertop.cli.exit_status import EXIT_BY_VERDICT
from clustertop.cli.fleet import resolve_entries
from clustertop.cli.help import Command
from clustertop.cli.options import output_option, settings, source_options
from clustertop.cli.output import show_answer
from clustertop.cli.terminal import tell
from clustertop.model.units import now
from clustertop.parsing.quantities import parse_duration
from clustertop.text import split_commas
from clustertop.transport.process import terminal_is_free


@click.command(
    "wait",
    cls=Command,
    epilog="""\b
Examples:
  clustertop wait 48213
  clustertop wait ml/train --for started

Exit status: 0 it has started, or ended well; 1 it failed, was cancelled, can never start or does not exist; 3 that
cannot be told in time.""",
)
@click.argument("job", shell_complete=completing.for_parameter("job"))
@click.option(
    "--for",
    "goal",
    type=click.Choice(["started", "ended"]),
    default="ended",
    show_default=True,
    help="What to wait for.",
)
@click.option("--max-wait", metavar="DURATION", help="Give up after this long.  [default: 30d]")
@output_option("table", "json", "yaml")
@source_options
def command(job: str, goal: Goal, max_wait: str | None) -> None:
    """Wait until a job has started or ended. JOB is an id, or the name of a job, array or workload."""
    chosen = settings()
    patience = None if max_wait is None else parse_duration(max_wait)
    follower = Follower(job, goal, chosen.queue, now())
    terminal_is_free.set()
    answer = wait_for_job(follower, resolve_entries(), split_commas(chosen.clusters), patience, _tell_progress)
    text = _sentence(answer) if answer.is_final else f"Stopped waiting: {_sentence(answer)}"
    show_answer(answer, lambda look: look.wrap(text))
    click.get_current_context().exit(EXIT_BY_VERDICT[answer.verdict])


def _sentence(answer: WaitAnswer) -> str:
    return f"{answer.cluster}: {answer.message}." if answer.cluster else f"{answer.message}."


def _tell_progress(answer: WaitAnswer) -> None:
    tell(
        f"{_sentence(answer)} Waiting until it has {answer.goal}.", "warn" if answer.standing == "unreadable" else "dim"
    )
