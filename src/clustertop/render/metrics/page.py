"""One scrape's series, in Prometheus's text format."""

from collections.abc import Iterable

from clustertop.render.metrics.family import Family

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SPECIAL = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}


class Page:
    """Made afresh each time, so that nothing departed lingers. Series may be added in any order.

    A value of `None` is unknown and gives no series. Of two series with equal labels the first is kept, because
    Prometheus refuses repeats.
    """

    def __init__(self) -> None:
        self._series: dict[Family, dict[str, float]] = {}

    def add(self, family: Family, value: float | None, *labels: str) -> None:
        """Adds one series. `labels` are the values of the family's labels, in their order."""
        if value is not None:
            self._series.setdefault(family, {}).setdefault(family.selector(*labels), value)

    def add_column(self, family: Family, selectors: Iterable[str], values: Iterable[float | None]) -> None:
        """The fast way for many series: families with the same labels can share one list of `Family.selector`s."""
        keep = self._series.setdefault(family, {}).setdefault
        for selector, value in zip(selectors, values, strict=True):
            if value is not None:
                keep(selector, value)

    def render(self) -> bytes:
        """Writes the families in the order of their names, and leaves out any that has no series."""
        numbers = Numbers()
        parts = []
        for family, series in sorted(self._series.items(), key=lambda pair: pair[0].name):
            if series:
                name = family.name
                lines = [f"{name}{selector} {numbers[value]}\n" for selector, value in series.items()]
                parts += [family.header.encode(), "".join(lines).encode()]
        return b"".join(parts)


class Numbers(dict[float, str]):
    """Each value is formatted once: that is the slow step, and alike nodes repeat their figures."""

    def __missing__(self, value: float) -> str:
        text = str(int(value)) if isinstance(value, int) else repr(value).removesuffix(".0")
        self[value] = text = _SPECIAL.get(text, text)
        return text
