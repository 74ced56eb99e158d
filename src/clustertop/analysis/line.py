"""The order in which waiting jobs are shown and counted."""

from clustertop.model import Job


def turn_in_line(job: Job) -> tuple[int, float, int, str]:
    """Sorts by priority, then by age. The scheduler itself may go by other rules too."""
    return -(job.priority or 0), job.submitted_at.timestamp() if job.submitted_at else 0, len(job.id), job.id
