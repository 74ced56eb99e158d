"""A job's record in slurmdbd, the same from sacct's text as from JSON. Times are seconds since 1970."""

from msgspec import Struct


class Step(Struct, gc=False, kw_only=True):
    """What was measured of one step. Each figure is for all its tasks together."""

    is_script: bool
    """Whether it is `batch` or `extern`, which last as long as the job does."""
    start: int | None = None
    end: int | None = None
    cpu_seconds: float | None = None
    memory: int | None = None
    has_unknown_memory: bool = False
    """Only its largest task's memory was saved, and not how many tasks it had."""
    gpu_percent: int | None = None
    """100 for each GPU that was fully busy."""
    gpu_memory: int | None = None


class Row(Struct, kw_only=True):
    id: str
    """As squeue shows it: `7`, `8_3`, `8_[5-10]` or `9+1`."""
    cluster: str = ""
    name: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    reservation: str = ""
    state: str = ""
    exit_code: int | None = None
    submit: int | None = None
    eligible: int | None = None
    start: int | None = None
    end: int | None = None
    elapsed: int | None = None
    """It leaves out the time for which the job was suspended."""
    suspended: int | None = None
    limit_minutes: int | None = None
    node_count: int | None = None
    has_nodes: bool | None = None
    """Whether it was ever given any. A job that is cancelled while it waits gets a start time all the same."""
    requested_tres: str | None = None
    allocated_tres: str | None = None
    cpu_seconds: float | None = None
    steps: list[Step] = []
    observed_at: int = 0
    """When slurmdbd said this."""
