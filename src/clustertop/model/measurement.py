"""How busy a card was, according to something other than the scheduler."""

from msgspec import Struct

DEFAULT_WINDOW = 30 * 60
"""For how many seconds a card must be quiet to count as idle, unless the user says otherwise."""


class Measurement(Struct, frozen=True, kw_only=True):
    """Utilisation is a percentage."""

    resource_class: str = "gpu"
    """The class of the whole card."""
    hosts: tuple[str, ...]
    """Whatever names its machine was given, the most trustworthy first."""
    index: int | None = None
    uuid: str | None = None
    slice_id: str | None = None
    """Set for a MIG slice, whose `index` and `uuid` are its card's."""
    job_ids: tuple[str, ...] = ()
    """The jobs that the measuring tool believes to hold it."""
    recent_job_ids: tuple[str, ...] = ()
    """Those too that it named so lately that `now` may still show their work."""
    now: float | None
    """`None` if its newest sample is too old to tell."""
    peak: float
    seconds: int | None = None
    """For how long `peak` is proven, without a gap. `None` for a single reading."""
    memory_used: int | None = None
