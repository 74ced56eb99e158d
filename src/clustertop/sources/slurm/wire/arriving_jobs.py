"""Parses the output of `scontrol show jobs` while scontrol is still printing it, which takes about as long."""

from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.text_jobs import read_jobs

_HEADER = b"\nJobId="


class ArrivingJobs:
    """Reads whole jobs from the front of the output. The caller reads the rest, which has at least the last job.

    At anything unusual it stops, so that the caller sees that with all that follows it.
    """

    def __init__(self, clock: Clock, seal: str) -> None:
        self.jobs: list[wire.Job] = []
        self.bytes_read = 0
        self._clock, self._seal = clock, seal
        self._middle_of_job = f"{seal} EligibleTime=".encode()
        self._unread = bytearray()
        self._has_stopped = False

    def take(self, chunk: bytes) -> None:
        if self._has_stopped:
            return
        if (cut := self._start_of_last_job(chunk)) is None:
            self._unread += chunk
            return
        whole_jobs, self._unread = self._unread + chunk[:cut], bytearray(chunk[cut:])
        unreadable: list[wire.Unreadable] = []
        jobs = read_jobs(whole_jobs.decode(errors="replace"), unreadable, self._clock, self._seal)
        if unreadable or not whole_jobs.startswith(b"JobId=") or len(jobs) != whole_jobs.count(self._middle_of_job):
            self._has_stopped = True
            return
        self.jobs += jobs
        self.bytes_read += len(whole_jobs)

    def _start_of_last_job(self, chunk: bytes) -> int | None:
        """A user's text can imitate a header, but not the seal. So a lone header between two sealed times is real."""
        last = chunk.rfind(self._middle_of_job)
        before = chunk.rfind(self._middle_of_job, 0, max(0, last))
        if before < 0 or chunk.count(_HEADER, before, last) != 1:
            return None
        line_break = chunk.find(_HEADER, before, last)
        return line_break + 1 if chunk.endswith(b"\n", 0, line_break) else None
