"""What each cluster answers to a sweep."""

from collections.abc import Sequence
from dataclasses import replace

from clustertop.analysis.fit.filling import shares_cpus
from clustertop.analysis.fit.outcome import Outcome, best_of, judged, note_places
from clustertop.analysis.fit.sweep import ClusterSweep, Sweep
from clustertop.analysis.fit.sweep_bound import most_copies
from clustertop.analysis.fit.sweep_places import SweepPlaces
from clustertop.analysis.judge.judgement import Judgement, Verdict
from clustertop.model import Notice
from clustertop.model.limit import NODES, WITHIN_ONE_JOB
from clustertop.model.request import Request

_BY_PREEMPTING = Notice("preemption", "whether further copies would start by preempting other jobs")
_SHARED_CPUS = Notice("queue_rules", "how many further copies would share the CPUs of these, as their queue allows")
_OTHER_PACKING = Notice("layout", "whether another packing of the copies holds them all")
_NODES_COUNTED_ONCE = Notice("quota", "whether copies that share a node count only once against the limit on nodes")


def swept(request: Request, singles: Sequence[Sequence[Outcome]]) -> tuple[Verdict, list[Outcome]]:
    """`singles` has, for each cluster, the outcome of one job with each model."""
    sweep = Sweep(request.copies or 1, request.array)
    clusters: dict[int, ClusterSweep] = {}
    for index, outcomes in enumerate(singles):
        if judgement := next((outcome.judgement for outcome in outcomes if outcome.judgement), None):
            clusters[index] = ClusterSweep(outcomes[0].report, judgement.policy, judgement.state)
    for despite_doubts in False, True:
        for by_cluster in zip(*singles, strict=True):
            judgements = [(clusters[index], one.judgement) for index, one in enumerate(by_cluster) if one.judgement]
            requests = [(cluster, judgement.request) for cluster, judgement in judgements]
            sweep.deal(requests, despite_doubts=despite_doubts)
    has_sure_copies = any(not share.trial.obstacles for cluster in clusters.values() for share in cluster.shares)
    outcomes = [
        _outcome(sweep, clusters[index], of_cluster, keeps_doubtful=not (sweep.left and has_sure_copies))
        if index in clusters
        else best_of(of_cluster)
        for index, of_cluster in enumerate(singles)
    ]
    if not sweep.left:
        return "unknown" if any(outcome.doubts for outcome in outcomes) else "yes", outcomes
    if {outcome.verdict for outcome in outcomes} != {"no"}:
        return "unknown", outcomes
    missed = {index: _may_have_missed(sweep, cluster, singles[index]) for index, cluster in clusters.items()}
    if sum(missed.values()) < sweep.left:
        return "no", outcomes
    for outcome in (outcomes[index] for index, copies in missed.items() if copies):
        outcome.verdict = "unknown"
        outcome.unchecked.append(_OTHER_PACKING)
    return "unknown", outcomes


def _may_have_missed(sweep: Sweep, cluster: ClusterSweep, singles: Sequence[Outcome]) -> int:
    """How many more copies another packing might hold."""
    if not (placed := sum(share.copies for share in cluster.shares)):
        return 0
    first = [
        Judgement(sweep.one_copy(single.judgement.request), single.judgement.state, cluster.policy)
        for single in singles
        if single.judgement
    ]
    in_full_queues = {
        queue: sum(share.copies for share in cluster.shares if share.trial.candidate.queue_name == queue)
        for queue in cluster.full_queues
    }
    return max(0, most_copies(first, placed + sweep.left, in_full_queues) - placed)


def _outcome(sweep: Sweep, cluster: ClusterSweep, singles: Sequence[Outcome], *, keeps_doubtful: bool) -> Outcome:
    """If copies are left over, a cluster's verdict and misses are those of the next copy."""
    single = best_of(singles)
    if sweep.left:
        outcome = best_of([_next_copy(sweep, cluster, one) for one in singles])
        outcome.could_ever_fit = single.could_ever_fit or outcome.could_ever_fit
    else:
        outcome = replace(single, doubts=[], unchecked=[])
    shares = [share for share in cluster.shares if keeps_doubtful or not share.trial.obstacles]
    found = SweepPlaces(sweep, cluster.report, shares)
    outcome.places, outcome.released_by, outcome.refusals = found.places, None, []
    if shares:
        outcome.doubts += found.doubts
        note_places(outcome, shares[0].judgement)
    if shares and not sweep.left:
        outcome.verdict = "unknown" if outcome.doubts else "yes"
    return outcome


def _next_copy(sweep: Sweep, cluster: ClusterSweep, single: Outcome) -> Outcome:
    if single.judgement is None or (single.verdict == "unknown" and not single.places):
        return single
    judgement = sweep.next_copy(cluster, single.judgement.request)
    outcome = judged(cluster.report, judgement, lists_places=False)
    if doubt := _doubt_about(judgement, cluster):
        outcome.verdict = "unknown"
        outcome.unchecked.append(doubt)
    elif judgement.start:
        is_full = judgement.start.trial.candidate.queue_name in cluster.full_queues
        words = "accepts no larger array" if is_full else "its rules allow no further copy on the nodes that have room"
        outcome.verdict = "no"
        outcome.miss_as_a_whole(Notice("copies", words))
    return outcome


def _doubt_about(judgement: Judgement, cluster: ClusterSweep) -> Notice | None:
    if judgement.start and judgement.start.trial.candidate.preempts:
        return _BY_PREEMPTING
    if any(shares_cpus(share.trial.candidate) for share in cluster.shares):
        return _SHARED_CPUS
    for trial in judgement.trials if cluster.shares else ():
        limits = [obstacle.limit for obstacle in trial.refusals]
        if limits and all(limit and limit.resource == NODES and limit.per not in WITHIN_ONE_JOB for limit in limits):
            return _NODES_COUNTED_ONCE
    return None
