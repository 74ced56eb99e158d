"""`fit`'s answer for people."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from clustertop.analysis.fit.answer import Alternative, FitAnswer, Miss, Place
from clustertop.analysis.judge.phrases import amount_text, noun, request_text
from clustertop.analysis.judge.wording import RULE_CODES, Restricted
from clustertop.answers.fit_outlook import forecast_outlook, start_outlook
from clustertop.model import Notice
from clustertop.render import cells
from clustertop.render.table import Column
from clustertop.render.text import Look, table_lines
from clustertop.text import counted, some_of

PLACES_SHOWN = 5
SWEEP_PLACES_SHOWN = 10
MISSES_SHOWN = 5
ALTERNATIVES_SHOWN = 3
NO_LIMITS_READ = "Room now; no limits were read."
_INDENT = "  "
_ON_EVERY_NODE = "limit", "queue", "not_now"


def _free(place: Place, in_bytes: Collection[str]) -> str:
    amounts = (
        f"? {noun(key)}" if amount is None else amount_text(key, amount, in_bytes) for key, amount in place.free.items()
    )
    return ", ".join(amounts) or cells.NONE


def _place_columns(in_bytes: Collection[str], *, is_sweep: bool) -> list[Column[Place]]:
    return [
        Column("cluster", "CLUSTER", lambda row: row.cluster, shrink_to=12),
        Column(
            "nodes", "NODES", lambda row: some_of(row.nodes), wide_cell=lambda row: ", ".join(row.nodes), shrink_to=16
        ),
        Column(
            "queue",
            "QUEUE",
            lambda row: row.queue or cells.NONE,
            needed=lambda rows: any(row.queue for row in rows),
            drop_order=3,
        ),
        Column("copies", "COPIES", lambda row: f"{row.copies:,}", right=True, needed=lambda rows: is_sweep),
        Column("free", "FREE", lambda row: _free(row, in_bytes), shrink_to=24),
        Column(
            "stranded",
            "STRANDS",
            lambda row: str(row.stranded),
            right=True,
            needed=lambda rows: any(row.stranded for row in rows),
            drop_order=2,
        ),
        Column(
            "waiting_jobs",
            "WAITING",
            lambda row: cells.amount("jobs", row.waiting_jobs),
            right=True,
            needed=lambda rows: any(row.waiting_jobs for row in rows),
            drop_order=1,
        ),
        Column(
            "preempts",
            "PREEMPTS",
            lambda row: some_of(row.preempts) if row.preempts else cells.NONE,
            needed=lambda rows: any(row.preempts for row in rows),
            shrink_to=12,
        ),
    ]


def headline(answer: FitAnswer) -> cells.Toned:
    """The opening sentences as one paragraph."""
    sentences = _headlines(answer)
    return cells.Toned(" ".join(sentence.text for sentence in sentences), sentences[0].tone)


def _headlines(answer: FitAnswer) -> list[cells.Toned]:
    wanted = request_text(answer.request, answer.in_bytes)
    if _is_sweep(answer):
        return _sweep_headlines(answer, wanted)
    if answer.verdict == "yes":
        found = f"Yes: there is room for {wanted}, in {counted(len(answer.places), 'place')}"
        if all(place.preempts for place in answer.places):
            found = f"Yes, by preempting other jobs: {wanted} can start in {counted(len(answer.places), 'place')}"
        first = [cells.Toned(NO_LIMITS_READ, "good")] if _read_no_limits(answer) else []
        return [*first, cells.Toned(f"{found}.", "good")]
    if answer.places:
        unknown = "; ".join(doubt.message for doubt in answer.doubts)
        return [cells.Toned(f"There is room, but this could decide and was not checked: {unknown}.", "warn")]
    if answer.verdict == "unknown":
        return [cells.Toned(f"Cannot tell: no room was found for {wanted}, but not everything is known.", "warn")]
    if _is_kept_from_room(answer):
        return [cells.Toned(f"No: a job with {wanted} cannot start now.", "bad")]
    return [cells.Toned(f"No: there is no room now for {wanted}.", "bad")]


def _is_sweep(answer: FitAnswer) -> bool:
    return (answer.request.copies or 1) > 1


def _copies_left(answer: FitAnswer) -> int:
    return (answer.request.copies or 0) - sum(place.copies for place in answer.places) if _is_sweep(answer) else 0


def _sweep_headlines(answer: FitAnswer, wanted: str) -> list[cells.Toned]:
    copies, array = answer.request.copies or 0, answer.request.array
    placed, each = copies - _copies_left(answer), f"each with {wanted}"
    unit = "copies" if array is None else "tasks" if array.size == copies else "tasks that may run at once"
    share = f"{placed:,} of the {copies:,} {unit}" if placed else f"none of the {copies:,} {unit}"
    if answer.verdict == "yes":
        first = [cells.Toned(NO_LIMITS_READ, "good")] if _read_no_limits(answer) else []
        return [*first, cells.Toned(f"Yes: there is room for all {copies:,} {unit}, {each}.", "good")]
    if answer.verdict == "no":
        found = cells.Toned(f"No: {'only ' if placed else ''}{share} can start now, {each}.", "bad")
    elif placed < copies:
        found = cells.Toned(f"Cannot tell: room was found for {share}, {each}, but not everything is known.", "warn")
    else:
        found = cells.Toned(f"There is room for all {copies:,} {unit}, {each}.", "warn")
    unknown = "; ".join(doubt.message for doubt in answer.doubts)
    but = cells.Toned(f"But this could decide and was not checked: {unknown}.", "warn")
    return [found, but] if unknown else [found]


def _is_kept_from_room(answer: FitAnswer) -> bool:
    return any(all(reason.code in RULE_CODES for reason in miss.reasons) for miss in answer.misses)


def _read_no_limits(answer: FitAnswer) -> bool:
    with_places = {place.cluster for place in answer.places} if answer.verdict == "yes" else ()
    deciding = [cluster for cluster in answer.clusters if cluster.cluster in with_places]
    return bool(deciding) and all(cluster.limits_read == "nobody" for cluster in deciding)


def further_notes(answer: FitAnswer) -> list[str]:
    """What was not checked, but for what the headlines have said."""
    said = {*(answer.doubts if answer.places else ())}
    return [
        note.message
        for note in answer.notes
        if note not in said and not (note.code == "quota" and _read_no_limits(answer))
    ]


def fit_lines(answer: FitAnswer, look: Look) -> list[str]:
    """Lays the answer out as text. A wide look has every place and every miss."""
    lines = [line for sentence in _headlines(answer) for line in look.wrap(*sentence)]
    if answer.places:
        lines += _sweep_places(answer, look) if _is_sweep(answer) else _places(answer, look)
    if not answer.places or _copies_left(answer):
        lines += _no_place(answer, look)
    lines += alternative_lines(answer.alternatives, look, "It", names_clusters=len(answer.clusters) > 1)
    if forecast := forecast_outlook(answer):
        lines += "", *look.wrap(forecast, "strong")
    if notes := [line for note in further_notes(answer) for line in _item(note, look)]:
        lines += "", look.paint("Not checked:", "dim"), *(look.paint(line, "dim") for line in notes)
    return lines


def alternative_lines(
    alternatives: Sequence[Alternative], look: Look, subject: str, *, names_clusters: bool
) -> Iterator[str]:
    shown = alternatives if look.wide else alternatives[:ALTERNATIVES_SHOWN]
    for alternative in shown:
        where = f" ({alternative.cluster})" if names_clusters else ""
        yield ""
        yield from look.wrap(f"{subject} {alternative.message}{where}{':' if alternative.lines else '.'}", "strong")
        yield from to_paste(alternative.lines, look)
    if rest := len(alternatives) - len(shown):
        yield from ("", look.paint(f"and {counted(rest, 'more alternative')} ({look.widen_with} lists all)", "dim"))


def is_settled(answer: FitAnswer) -> bool:
    """Whether looking again is of no use. It would not settle a doubt about a place that has room."""
    return (bool(answer.places) and not _copies_left(answer)) or answer.could_ever_fit is False


def joining_advice(answer: FitAnswer) -> str | None:
    """Room that is freed goes to the jobs that wait, so somebody who only watches may never see any."""
    for cluster in answer.clusters:
        if cluster.waiting_jobs and cluster.could_ever_fit:
            return (
                f"Submitting now is likely to be quicker: on {cluster.cluster}, room that is freed goes first to "
                f"what waits there ({counted(cluster.waiting_jobs, 'job')} now), and watching keeps no place in line."
            )
    return None


def to_paste(lines: Sequence[str], look: Look) -> Iterator[str]:
    """They are neither wrapped nor indented, so that they paste as they are. Several are a manifest, not a command."""
    return map(look.command if len(lines) == 1 else look.spell, lines)


def _places(answer: FitAnswer, look: Look) -> Iterator[str]:
    places = answer.places
    shown = places if look.wide else _best(places)
    yield ""
    yield from table_lines(_place_columns(answer.in_bytes, is_sweep=False), shown, look)
    if rest := len(places) - len(shown):
        yield look.paint(f"and {rest:,} more ({look.widen_with} lists all)", "dim")
    alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for place in shown:
        if place.lines:
            alike.setdefault((place.cluster, place.lines), []).extend(place.nodes)
    told = set()
    for (cluster, lines), nodes in alike.items():
        if look.wide or cluster not in told:
            told.add(cluster)
            yield ""
            yield from look.wrap(f"For {some_of(list(dict.fromkeys(nodes)))} on {cluster}:", "strong")
            yield from to_paste(lines, look)


def _sweep_places(answer: FitAnswer, look: Look) -> Iterator[str]:
    """These places are not choices, so the lines of each one that is shown are needed."""
    shown = answer.places if look.wide else answer.places[:SWEEP_PLACES_SHOWN]
    yield ""
    yield from table_lines(_place_columns(answer.in_bytes, is_sweep=True), shown, look)
    for place in shown:
        if place.lines:
            yield ""
            yield from look.wrap(f"For {place.copies:,} on {some_of(place.nodes)} on {place.cluster}:", "strong")
            yield from to_paste(place.lines, look)
    if rest := answer.places[len(shown) :]:
        copies = sum(place.copies for place in rest)
        more = f"and {copies:,} more in {counted(len(rest), 'further place')} ({look.widen_with} lists all)"
        yield from ("", look.paint(more, "warn"))


def nearest_misses(answer: FitAnswer) -> list[Miss]:
    """A node without the model is near only if no node has it, and one without any such device never is."""
    has_model = any(miss.node and not miss.lacks for miss in answer.misses)
    return [miss for miss in answer.misses if not miss.lacks or (miss.lacks == "model" and not has_model)]


def _best(places: Sequence[Place]) -> list[Place]:
    """Picks the best few places, and the best place of each further cluster."""
    shown = list(places[:PLACES_SHOWN])
    clusters = {place.cluster for place in shown}
    for place in places[PLACES_SHOWN:]:
        if place.cluster not in clusters and len(shown) < 2 * PLACES_SHOWN:
            clusters.add(place.cluster)
            shown.append(place)
    return shown


def _no_place(answer: FitAnswer, look: Look) -> Iterator[str]:
    several = len(answer.clusters) > 1
    alike: dict[Any, list[Miss]] = {}
    for miss in answer.misses if look.wide else nearest_misses(answer):
        alike.setdefault((miss.cluster, miss.reasons), []).append(miss)
    groups = list(alike.values())[: None if look.wide else MISSES_SHOWN]
    if groups:
        yield from ("", look.paint("With these started, for one more:" if answer.places else "Nearest:", "strong"))
    said: set[tuple[str, Notice]] = set()
    for group in groups:
        first, nodes = group[0], [miss.node for miss in group if miss.node]
        # A cluster's misses are cut off, so a count of them would be too low.
        names = ", ".join(nodes) if look.wide or len(nodes) < 4 else ", ".join(nodes[:3]) + " and others"
        where = (names + (f" on {first.cluster}" if several else "")) if nodes else first.cluster
        # A limit holds on every node, so it is told once.
        new = [reason for reason in first.reasons if (first.cluster, reason) not in said] or first.reasons
        said.update((first.cluster, reason) for reason in new if reason.code in _ON_EVERY_NODE)
        yield from _item(f"{where}: {'; '.join(reason.message for reason in new)}", look)
    if judged := [cluster for cluster in answer.clusters if cluster.obstacles]:
        yield from ("", look.paint("Nodes:", "strong"))
    for cluster in judged:
        counts = ", ".join(count.message for count in cluster.obstacles)
        yield from _item(f"{cluster.cluster}: {counts}" if several else counts, look)
    if outlook := outlook_text(answer):
        yield ""
        yield from look.wrap(outlook, "bad" if answer.could_ever_fit is False else None)
    if advice := tolerating_advice([group[0] for group in groups]):
        yield from look.wrap(advice)


def tolerating_advice(misses: Sequence[Miss]) -> str | None:
    is_only_restricted = any(all(isinstance(reason, Restricted) for reason in miss.reasons) for miss in misses)
    return "If you may use what is restricted, add --tolerate KEY." if is_only_restricted else None


def outlook_text(answer: FitAnswer) -> str | None:
    if answer.could_ever_fit is False:
        return "It can never fit as written, even if today's nodes were empty and in service."
    if outlook := start_outlook(answer):
        return outlook
    if answer.places:
        return None
    able = [cluster.cluster for cluster in answer.clusters if cluster.could_ever_fit and cluster.verdict == "no"]
    when = "later" if _is_kept_from_room(answer) else "when there is room"
    return f"It could fit on {some_of(able)} {when}." if able else None


def _item(text: str, look: Look) -> list[str]:
    return look.wrap(_INDENT + text, indent=2 * _INDENT)
