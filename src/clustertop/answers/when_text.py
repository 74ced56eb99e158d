"""`when`'s answer for people."""

from collections.abc import Iterator, Sequence

from clustertop.analysis.judge.phrases import request_text
from clustertop.analysis.when.answer import Shortcut, Wait, WhenAnswer
from clustertop.answers.fit import alternative_lines, to_paste
from clustertop.render import cells
from clustertop.render.text import Look
from clustertop.text import counted, some_of

ROWS_SHOWN = 6
_TONES: dict[str, cells.Tone] = {"now": "good", "unknown": "warn", "held": "warn", "never": "bad"}
_RECORDING = "`clustertop record --backfill 30d` starts a history"


def when_lines(answer: WhenAnswer, look: Look) -> list[str]:
    if not answer.rows:
        return look.wrap(f"No job is called {answer.job}; `clustertop jobs` lists them.")
    # Beside a place where it can start, the many where it never can are only noise.
    possible = [row for row in answer.rows if row.outlook != "never" or row.id] or answer.rows
    shown = answer.rows if look.wide else possible[:ROWS_SHOWN]
    lines = []
    if answer.request:
        lines += [*look.wrap(f"A job with {request_text(answer.request, answer.in_bytes)} starts:", "strong"), ""]
    for position, row in enumerate(shown):
        lines += [""] if position else []
        lines += _row(row, answer, look)
    if rest := len(answer.rows) - len(shown):
        never = ", where it never can" if len(shown) == len(possible) else ""
        lines += "", look.paint(f"and {counted(rest, 'more place')}{never} ({look.widen_with} lists all)", "dim")
    for shortcut in answer.shortcuts:
        end = ":" if shortcut.wait.lines else "."
        lines += "", *look.wrap(shortcut_text(shortcut) + end, "strong")
        lines += to_paste(shortcut.wait.lines, look)
    lines += _alternatives(answer, look)
    if notes := [line for note in forecast_notes(shown) for line in look.wrap(note, "dim")]:
        lines += "", *notes
    return lines


def shortcut_text(shortcut: Shortcut) -> str:
    return f"{shortcut.message[0].upper()}{shortcut.message[1:]} ({where(shortcut.wait)})"


def forecast_notes(rows: Sequence[Wait]) -> Iterator[str]:
    """Says once for each cause where there is no forecast."""
    places = {row.no_forecast: dict[str, None]() for row in rows if row.no_forecast}
    for row in rows:
        if row.no_forecast:
            places[row.no_forecast][row.cluster if row.no_forecast.code == "no_history" else where(row)] = None
    for cause, names in places.items():
        advice = f"; {_RECORDING}" if cause.code == "no_history" else ""
        yield f"No forecast for {some_of(list(names))}: {cause.message}{advice}."


def where(row: Wait) -> str:
    return f"{row.queue} on {row.cluster}" if row.queue else row.cluster


def _alternatives(answer: WhenAnswer, look: Look) -> Iterator[str]:
    """The question is about the job as it is, so one way to start at once is enough."""
    shown = answer.alternatives if look.wide else answer.alternatives[:1]
    subject = "It" if answer.request else "If you submit it again, it"
    yield from alternative_lines(shown, look, subject, names_clusters=len(answer.clusters) > 1 and bool(answer.request))
    if rest := len(answer.alternatives) - len(shown):
        yield from ("", look.paint(f"and {counted(rest, 'more alternative')} ({look.widen_with} lists all)", "dim"))


def _row(row: Wait, answer: WhenAnswer, look: Look) -> Iterator[str]:
    job = f"{row.id}{' in' if row.queue else ' on'} " if row.id else ""
    yield from look.wrap(f"{job}{where(row)}: {row.message}.", _TONES.get(row.outlook, "strong"))
    for detail in details(row, answer):
        yield from look.wrap(f"  {detail}", "dim", indent="  ")
    yield from to_paste(row.lines, look)


def details(row: Wait, answer: WhenAnswer) -> Iterator[str]:
    now = next(cluster.observed_at for cluster in answer.clusters if cluster.cluster == row.cluster)
    if row.outlook not in ("later", "held") or now is None:
        return
    has_time = row.planned_start_at or row.likely_wait_seconds is not None
    standing = [f"has waited {cells.duration(row.waited_seconds)}"] if row.waited_seconds else []
    if row.place_in_line and has_time:
        standing.append(f"{'is' if row.id else 'would be'} number {row.place_in_line:,} in line")
    if standing:
        yield f"It {' and '.join(standing)}."
    if row.planned_start_at:
        planned = cells.time_from(row.planned_start_at, now)
        yield f"Planned for {planned}, if every job runs to its limit and no other comes."
    if row.expected_start_at and row.expected_start_at != row.planned_start_at:
        yield f"The scheduler says {cells.time_from(row.expected_start_at, now)}."
    if row.doubts:
        yield f"Not checked: {'; '.join(doubt.message for doubt in row.doubts)}."
