"""How the recording of history is going."""

from typing import NamedTuple


class RecordingHealth(NamedTuple):
    is_writing: bool
    """Whether the latest read could be dealt with."""
    stored_reads: int
    lost_reads: int
    """Good reads that were refused, that could not be written, or that were dropped because writing was too slow."""
