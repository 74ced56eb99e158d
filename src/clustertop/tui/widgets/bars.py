"""The tabs and the footer, each in a single line."""

from collections.abc import Callable, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer, Tab, Tabs

from clustertop.tui import keys


class TabBar(Tabs, can_focus=False):
    DEFAULT_CSS = """
    TabBar {
        height: 1;
        Underline { display: none; }
        Tab { padding: 0 0 0 1; &:ansi { text-style: none; &.-active { text-style: bold reverse; } } }
        &.-roomy Tab { padding: 0 1; }
    }
    """

    def __init__(self, titles: Sequence[str], on_click: Callable[[int], object]) -> None:
        # Without the colon, `2 nodes` would read as a count.
        self._labels = [f"{number}:{title}" for number, title in enumerate(titles, start=1)]
        super().__init__(*(Tab(label, id=f"tab-{tab}") for tab, label in enumerate(self._labels)))
        self._on_click_at = on_click

    def lay_out(self, current: int | None, width: int, needed_beside: int) -> int:
        """Returns the width that it takes. Where room is short, the tabs move closer and then scroll."""
        tight = sum(len(label) + 1 for label in self._labels)
        # The padding does not depend on `needed_beside`, or the tabs would move while somebody scrolls.
        is_roomy = tight + len(self._labels) + len(" 100,000/100,000 ") <= width
        self.set_class(is_roomy, "-roomy")
        self.styles.width = taken = min(tight + (len(self._labels) if is_roomy else 0), width - needed_beside)
        self.active = "" if current is None else f"tab-{current}"
        return taken

    def on_tab_clicked(self, event: Tab.Clicked) -> None:
        self._on_click_at(self._labels.index(event.tab.label_text))


class KeyBar(Footer):
    """A footer that leaves out the least useful keys when it has no room for all."""

    DEFAULT_CSS = """
    KeyBar.-compact FooterKey {
        margin: 0 0 0 1;
        padding: 0 1 0 0;
        .footer-key--key { color: ansi_default; }
        .footer-key--description { text-style: dim; }
    }
    """
    first: Sequence[str] = ()
    """The hints that matter more than usual on the page on show."""

    def bindings_changed(self, screen: Screen[Any]) -> None:
        """The screen calls `recompose` itself, so that a new page and its keys share one layout."""

    async def recompose(self) -> None:
        """Relabels the keys that are there. Mounting them all anew costs many times as much as a key press."""
        self._bindings_ready = True
        with self._context():
            wanted: list[Any] = list(self.compose())
        mounted: list[Any] = list(self.children)
        for key, new in zip(mounted, wanted, strict=False):
            if key.description != new.description:
                key.key, key.key_display, key.description = new.key, new.key_display, new.description
                key.styles.width = _width_of(key) - 1
                key.refresh()
        for position, key in enumerate(mounted):
            key.display = position < len(wanted)
        if self.is_attached and len(wanted) > len(mounted):
            await self.mount_all(wanted[len(mounted) :])

    def compose(self) -> ComposeResult:
        offered: list[Any] = list(super().compose())
        order = *self.first, *keys.FOOTER_ORDER
        shown = sorted(offered, key=lambda key: order.index(key.description))
        optional = [key for key in shown if key.description not in keys.ALWAYS_IN_FOOTER]
        while optional and sum(map(_width_of, shown)) > self.app.size.width + 1:
            shown.remove(optional.pop())
        for key in shown:
            key.styles.width = _width_of(key) - 1  # Otherwise every layout would draw each key to measure it.
            yield key


def _width_of(key: Any) -> int:
    """This includes the margin on its left."""
    return len(f" {key.key_display} {key.description} ")
