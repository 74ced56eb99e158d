"""The policy itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import Job, Limit, Viewer
from clustertop.model.job import WaitsFor
from clustertop.model.request import JobFile, NativeOption, NotJudged, Request
from clustertop.policy import Candidate, Cause, Choice, CopyRules, Placement, Policy, Site, Submit, Wait
from clustertop.policy.binding import Carrier
from clustertop.policy.obstacle import doubt
from clustertop.policy.scheduling import Dependency, Turn
from clustertop.sources.gridengine.options import SYNTAX
from clustertop.sources.gridengine.policy.candidates import CandidateMaker
from clustertop.sources.gridengine.policy.cluster import Cluster
from clustertop.sources.gridengine.policy.lines import qsub
from clustertop.sources.gridengine.policy.submission import submissions
from clustertop.sources.gridengine.values import items, pairs, ranges

_WAITS: dict[WaitsFor | None, str] = {
    "room": "No queue that it may use has all that it asks for free.",
    "limit": "Starting it would exceed a resource quota or a limit on running jobs.",
    "hold": "It is on hold. Its owner releases it with `qrls {number}`, unless an administrator set the hold.",
    "dependency": "It waits for other jobs to end.",
    "start_time": "The start time that it was given with -a has not come yet.",
    "array_throttle": "As many of its tasks run as its -tc allows.",
    "gate": "It failed to start. `qstat -j {number}` says why, and `qmod -cj {number}` lets it try again.",
    None: "Grid Engine gives no reason. It records one only where schedd_job_info is true.",
}
_HIDDEN = doubt(Cause.LIMIT, "quota", "Grid Engine's queues and quotas, which cannot be judged while names are hidden")


class GridEngine(Policy):
    chooses_queue = True
    job_file_syntax = SYNTAX

    def candidates(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Candidate]:
        cluster = site.derived(Cluster)
        # Hiding names replaces the keys of the rules, so the resources that they define are no longer found.
        if site.snapshot.names_hidden or "slots" not in cluster.settings.consumables or not cluster.instances:
            plain = super().candidates(request, site, viewer)
            return [
                replace(found, obstacles=(*found.obstacles, _HIDDEN)) if cluster.instances else found for found in plain
            ]
        makers = (
            CandidateMaker(cluster, site, request, own, viewer)
            for own in submissions(request, cluster.settings, viewer)
        )
        found = [candidate for maker in makers for candidate in maker.candidates()]
        return sorted(found, key=lambda candidate: bool(candidate.queue and candidate.queue.all_nodes))

    def other_choices(self, request: Request, site: Site, viewer: Viewer) -> Iterator[Choice]:
        settings = site.derived(Cluster).settings
        for name, project in settings.all("project").items():
            if name != request.account and settings.admits_user(project.get("acl"), project.get("xacl"), viewer):
                yield Choice(account=name)

    def binding_limits(self, site: Site, viewer: Viewer, queues: Sequence[str] = ()) -> Iterator[Limit]:
        """A quota for each host is no charge of a candidate, and a probe of one slot meets no parallel environment."""
        yield from super().binding_limits(site, viewer, queues)
        cluster = site.derived(Cluster)
        if not site.snapshot.names_hidden:
            yield from cluster.limits_on_hosts(viewer, queues)
        yield from (limit for limit in site.snapshot.limits or () if limit.scope == "parallel_environment")

    def carriers_of(self, job: Job, site: Site) -> Iterator[Carrier]:
        yield from super().carriers_of(job, site)
        if pe := job.labels.get("pe"):
            yield Carrier("parallel_environment", pe.partition(" ")[0])
        yield from site.derived(Cluster).rules_over(job)

    def request_of(self, job: Job) -> Request | None:
        """The job's labels have its own options, which say more than its amounts."""
        if (request := super().request_of(job)) is None:
            return None
        options = {f"-l {name}": value for name, value in pairs(job.labels.get("hard_resources")).items()}
        options |= {
            flag: job.labels[name] for flag, name in (("-q", "hard_queues"), ("-pe", "pe")) if name in job.labels
        }
        try:
            ranges(options.get("-pe", " 1").partition(" ")[2])
        except ValueError:
            return None
        job_file = JobFile(SYNTAX, tuple(NativeOption(*option) for option in options.items()))
        not_judged = (NotJudged(what="its master queue"),) if "master_queue" in job.labels else ()
        return structs.replace(request, job_file=job_file, not_judged=not_judged)

    def turn_of(self, job: Job, site: Site) -> Turn:
        """The plan's default holds otherwise: by priority, and any job that has room passes those that do not."""
        turn = super().turn_of(job, site)
        if job.waits_for != "dependency" or not (numbers := items(job.labels.get("predecessors"))):
            return turn
        return Turn(turn.order, dependencies=tuple(map(Dependency, numbers)))

    def explain(self, job: Job) -> Wait | None:
        if job.state not in ("pending", "held") or job.waits_for not in _WAITS:
            return None
        return Wait(_WAITS[job.waits_for].format(number=job.group or job.id))

    def submit(self, placement: Placement) -> Submit:
        return qsub(placement)

    def copy_rules(self, request: Request) -> CopyRules:
        """A queue's slots are among a candidate's `node_caps`."""
        return CopyRules(share_caps=False)


POLICIES = {"gridengine": GridEngine()}
