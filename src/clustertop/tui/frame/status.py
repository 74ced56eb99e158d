"""The lines that say which moment is on show, how old its figures are and what is wrong."""

from datetime import datetime

from rich.text import Text

from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading
from clustertop.fleet.refreshing import Refresher
from clustertop.parsing.times import local_text
from clustertop.render import cells
from clustertop.render.cells import Toned
from clustertop.render.freshness import oldness, troubles
from clustertop.render.text import Look
from clustertop.text import counted, some_of
from clustertop.tui.styles import glyphs, padded, spread, toned
from clustertop.tui.timeline import Timeline

_LEGEND = {"alloc": "■", "unavail": "✕", "free": "·"}
_SLOW_SECONDS = 1
_LONGEST_PACE = 30


class Status:
    def __init__(self, monitor: Monitor, refresher: Refresher, timeline: Timeline) -> None:
        self._monitor, self._refresher, self._timeline = monitor, refresher, timeline

    @property
    def now(self) -> datetime:
        return self._timeline.shown.moment or self._monitor.clock.wall()

    def title(self, look: Look, *, with_legend: bool) -> Text:
        if moment := self._timeline.shown.moment:
            return self._banner(moment, look)
        state = self._timeline.shown.state
        count = len(state.reports) + len(state.first_reads)
        current = sum(report.status in ("ok", "partial") for report in state.reports)
        fleet = counted(count, "cluster") if current == count else f"{current} of {counted(count, 'cluster')}"
        left = Text.assemble((" clustertop  ", "bold"), fleet)
        if warnings := sum(len(report.snapshot.warnings) for report in state.reports if report.snapshot):
            left += toned(f", {counted(warnings, 'warning')} (e)", "warn", look)
        old = oldness(state.reports, self.now, self._monitor.interval)
        right = Text.assemble(" ", toned(old and f"{old}  ", "warn", look), self._pace(look), " ")
        legend = Text().join(glyphs(sign) + toned(f" {word}  ", "dim", look) for word, sign in _LEGEND.items())
        has_room = with_legend and left.cell_len + legend.cell_len + right.cell_len + 2 <= look.width
        return spread(left, legend + right if has_room else right, look.width)

    def notices(self, most: int, look: Look) -> list[Text]:
        """Says what is wrong in at most `most` lines, and then which clusters have yet to answer."""
        fleet = self._timeline.shown
        tries = {
            reading.report.cluster: self.tries(reading) for reading in fleet.state.readings if reading.report.error
        }
        troubled = [report for report in fleet.reports() if report.status != "ok"]
        troubled.sort(key=lambda report: ("down", "stale", "partial").index(report.status))
        notices = [(troubles([report], self.now)[0], tries.get(report.cluster, "")) for report in troubled]
        if fleet.history.error:
            notices.append((Toned(fleet.history.error, "warn"), ""))
        lines: list[Text] = []
        spare = most - len(notices)
        for number, ((text, tone), tried) in enumerate(notices[:most], start=1):
            more = f"(and {-spare} more: press e) " if number == most and spare < 0 else ""
            sentence, times = toned(f" {more}{text}", tone, look), toned(tried and f"  {tried} ", "dim", look)
            if tried and spare > 0 and sentence.cell_len + times.cell_len > look.width:
                hint = toned("(e shows all)" if sentence.cell_len > look.width else "", "dim", look)
                lines += padded(sentence, look.width), Text(" ") + times + hint
                spare -= 1
            else:
                lines.append(spread(sentence, times if times.cell_len < look.width // 2 else Text(), look.width))
        for line in lines:
            line.apply_meta({"cover": "status"})
        if unread := fleet.state.first_reads:
            progress = dict(self._monitor.underway())
            names = [f"{name} ({progress[name]})" if progress.get(name) else name for name in unread]
            lines.append(padded(toned(f" Reading {some_of(names)}…", "dim", look), look.width))
        return lines

    def tries(self, reading: Reading) -> str:
        """When a cluster was last tried, and when it will be next."""
        if self._timeline.shown.moment:
            return ""
        last = f"tried {cells.duration(cells.seconds_between(reading.report.attempted_at, self.now))} ago"
        seconds = self._monitor.seconds_to_next_try(reading)
        if seconds == 0 and self._monitor.underway():
            return f"{last}, trying now"
        if seconds is None or self._refresher.paused:
            return f"{last}, r tries again"
        return f"{last}, next in {cells.duration(max(seconds, self._refresher.rest))}"

    def _banner(self, moment: datetime, look: Look) -> Text:
        """The past takes the whole title, in reverse video, so that it stands out without colour too."""
        timeline = self._timeline
        ago = cells.duration((self._monitor.clock.wall() - moment).total_seconds())
        left, right = f" THE PAST: {local_text(moment, timeline.zone)}, {ago} ago", " n now "
        keys = " reading… " if timeline.background.slow else " [ ] hour  { } day "
        banner = spread(Text(left), Text(keys + right if len(left + keys + right) <= look.width else right), look.width)
        banner.stylize("bold reverse magenta")
        return banner

    def _pace(self, look: Look) -> Text:
        """Says whether reads are paused, slow, held back or on schedule."""
        monitor, refresher = self._monitor, self._refresher
        if self._timeline.wanted:
            return toned("reading the history…", "warn", look)
        if refresher.paused:
            return Text.assemble((" paused ", "bold reverse yellow"))
        names = [name for name, _ in monitor.underway()]
        if names and refresher.busy_seconds > _SLOW_SECONDS and not monitor.state().first_reads:
            reading = toned(f"reading {some_of(names, 1)}", "dim", look)
            return padded(reading, min(reading.cell_len, _LONGEST_PACE))
        if refresher.rest >= _SLOW_SECONDS:
            return toned(f"next read in {cells.duration(refresher.rest)}", "dim", look)
        return toned(f"every {monitor.interval:g}s" if monitor.interval else "", "dim", look)
