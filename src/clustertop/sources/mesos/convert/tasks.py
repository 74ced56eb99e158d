"""Tasks as jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from clustertop.model import Allocation, Amounts, Chunk, Job, JobState, Notice
from clustertop.model.job import Ending
from clustertop.model.units import moment
from clustertop.sources.mesos import wire
from clustertop.sources.mesos.convert.resources import Translator

_STATES: Mapping[str | None, JobState] = {
    **dict.fromkeys((None, "TASK_STAGING", "TASK_STARTING", "TASK_RUNNING", "TASK_KILLING"), "running"),
    **dict.fromkeys(("TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_ERROR", "TASK_LOST"), "finished"),
    **dict.fromkeys(("TASK_DROPPED", "TASK_GONE", "TASK_GONE_BY_OPERATOR"), "finished"),
}


def is_running(task: wire.Task) -> bool:
    return _STATES.get(task.state) == "running"


_ENDINGS: dict[str, Ending] = {
    "TASK_FINISHED": "completed",
    "TASK_KILLED": "cancelled",
    **dict.fromkeys(("TASK_FAILED", "TASK_ERROR", "TASK_DROPPED"), "failed"),
    **dict.fromkeys(("TASK_LOST", "TASK_GONE", "TASK_GONE_BY_OPERATOR"), "node_failure"),
}


class Jobs:
    """Collects jobs, and what those on each agent hold."""

    def __init__(self, translator: Translator, frameworks: Iterable[wire.Framework]) -> None:
        self._translator = translator
        self._namesakes = Counter({framework.id: framework.name for framework in frameworks}.values())
        self._labels: dict[tuple[tuple[str, str], ...], Mapping[str, str]] = {}
        self.by_id: dict[str, Job] = {}
        self.on_node: defaultdict[str, list[Job]] = defaultdict(list)

    def add_finished(self, framework: wire.Framework, tasks: Sequence[wire.Task]) -> None:
        """Call it after `add`: an id can be used again, and its latest use is the one that counts."""
        for task in reversed(tasks):
            self._keep(framework, task, "finished", None, None)

    def add(self, framework: wire.Framework, task: wire.Task, node: str, used: Amounts | None = None) -> None:
        # A task whose agent is out of reach may still run, or come back, but Mesos counts nothing as held by it.
        self._keep(framework, task, _STATES.get(task.state, "suspended"), node, used)

    def _keep(
        self, framework: wire.Framework, task: wire.Task, state: JobState, node: str | None, used: Amounts | None
    ) -> None:
        if (job_id := f"{framework.id}/{task.id}") in self.by_id:
            return
        requested = None if task.resources is None else self._translator.held(task.resources)
        # A limit that is text is "Infinity", which is none.
        limits: wire.Resources = {
            name: value for name, value in (task.limits or {}).items() if not isinstance(value, str)
        }
        role = task.role or framework.role or (framework.roles[0] if len(framework.roles) == 1 else None)
        times = [status.timestamp for status in task.statuses or () if status.timestamp]
        labels = tuple([(label.key, label.value or "") for label in task.labels or ()])
        allocations: tuple[Allocation, ...] | None = ()
        if state == "running" and node is not None:
            allocations = None if requested is None else (Allocation(node, requested),)
        reason = None
        if state == "suspended":
            reason = Notice(task.state or "", "the master has lost touch with its agent")
        elif state == "finished":
            reason = Notice(task.state, task.state.removeprefix("TASK_").lower()) if task.state else None
        job = self.by_id[job_id] = Job(
            id=job_id,
            name=task.name or None,
            user=task.user or framework.user or None,
            group=self._group(framework),
            group_kind="framework",
            queues=(role,) if role else (),
            state=state,
            native_state=task.state or "queued",
            reason=reason,
            requested=requested,
            limits=self._translator.held(limits) if limits else None,
            used=used,
            chunks=None if requested is None else (Chunk(1, requested),),
            allocations=allocations,
            labels=self._labels.get(labels) or self._labels.setdefault(labels, dict(labels)),
            # The only status of a finished task is its end.
            started_at=moment(min(times)) if len(times) > (state != "running") else None,
            ended_at=moment(max(times)) if times and state == "finished" else None,
            is_starting=state == "running" and task.state in (None, "TASK_STAGING", "TASK_STARTING"),
            ending=_ENDINGS.get(task.state or "") if state == "finished" else None,
        )
        if state == "running" and node is not None:
            self.on_node[node].append(job)

    def _group(self, framework: wire.Framework) -> str:
        if not framework.name:
            return framework.id
        return framework.name if self._namesakes[framework.name] <= 1 else f"{framework.name} ({framework.id})"
