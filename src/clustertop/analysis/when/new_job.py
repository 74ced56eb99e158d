"""The rows for a job that has not been submitted. Whether it starts now, or ever, is `fit`'s own verdict."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from clustertop.analysis.fit.outcome import Outcome, judged
from clustertop.analysis.fit.submits import SubmitWriter
from clustertop.analysis.judge.judgement import Judgement, Start
from clustertop.analysis.judge.node_fit import Taking
from clustertop.analysis.judge.nodes import NodeChecker
from clustertop.analysis.judge.trial import Trial
from clustertop.analysis.judge.views import EMPTY
from clustertop.analysis.when.answer import Wait
from clustertop.analysis.when.timing import Timing
from clustertop.model import Job
from clustertop.model.keys import class_of, is_accelerator, model_of
from clustertop.model.request import Request
from clustertop.model.units import CORE
from clustertop.policy import Cause, Policy

_HELD_BY_JOBS = Cause.NOT_FREE, Cause.IN_USE
_MOST_LISTED = 32


def waits_of_new_job(outcome: Outcome, request: Request, timing: Timing | None) -> list[Wait]:
    report, judgement = outcome.report, outcome.judgement
    if timing is None or judgement is None:
        whole = _without_place(Wait(cluster=report.cluster, outlook="unknown"), outcome)
        return (timing and whole.outlook == "unknown" and list(_by_history_alone(whole, request, timing))) or [whole]
    queues = dict.fromkeys(trial.candidate.queue_name for trial in judgement.trials)
    if len(queues) > 1 and outcome.verdict == "no" and outcome.could_ever_fit is False:
        return [_without_place(Wait(cluster=report.cluster, outlook="never"), outcome)]
    if len(queues) == 1:
        return [wait_in_queue(outcome, judgement, timing)]
    in_queues = [judgement.in_queue(queue) for queue in queues]
    waits = [wait_in_queue(judged(report, own, lists_places=True), own, timing) for own in in_queues]
    # Some doubts concern the cluster as a whole, such as what another of the user's logins may do.
    if outcome.verdict == "unknown" and all(wait.outlook != "unknown" for wait in waits):
        return [_without_place(Wait(cluster=report.cluster, outlook="unknown"), outcome)]
    return waits


def wait_in_queue(outcome: Outcome, judgement: Judgement, timing: Timing) -> Wait:
    """The judgement's candidates are all of one queue."""
    report = outcome.report
    wait = Wait(cluster=report.cluster, queue=judgement.trials[0].candidate.queue_name, outlook="unknown")
    if outcome.places:
        place = min(outcome.places, key=lambda found: found.rank).place
        wait = replace(wait, lines=place.lines, submit=place.submit, preempts=place.preempts)
        if outcome.verdict == "yes":
            return timing.at_once(wait)
        doubts = tuple(dict.fromkeys(outcome.doubts))
        unchecked = "; ".join(doubt.message for doubt in doubts)
        return replace(wait, doubts=doubts, reason=f"there is room, but this was not checked: {unchecked}")
    wait = _without_place(wait, outcome)
    if wait.outlook == "never":
        return wait
    if start := _on_empty_cluster(judgement):
        usable = _usable_nodes(start.trial)
        written = SubmitWriter(judgement, report.login).write(start, usable_nodes=usable)
        # Lines that tie the job to only some of its nodes would make it wait for longer than is told.
        words = set(re.findall(r"[\w.-]+", " ".join(written.lines)))
        if words.isdisjoint(start.node_names) or (usable and words.issuperset(usable)):
            wait = replace(wait, lines=written.lines, submit=written.submit)
    if wait.outlook == "unknown":
        return wait
    if judgement.request.not_now and not any(trial.candidate.lifts_hold for trial in judgement.trials):
        return replace(wait, outlook="held", reason=f"{judgement.request.not_now} keeps it from starting")
    return timing.timed(wait, _as_job(judgement, start), lambda plan: plan.of_judged(judgement)[0])


def _without_place(wait: Wait, outcome: Outcome) -> Wait:
    """Takes the reason from the nearest miss. Where the verdict is unknown, that is one that might fit."""
    misses = [miss for _, miss in sorted(outcome.misses, key=lambda miss: miss[0])]
    findings = outcome.judgement.nodes if outcome.judgement else ()
    outside = {finding.fit.node.name for finding in findings if finding.trial is None}
    misses = [miss for miss in misses if miss.node not in outside] or misses
    reason = "nothing is known of its nodes"
    if misses:
        reason = "; ".join(found.message for found in misses[0].reasons)
        if any(finding.fit.obstacles for finding in findings if finding.fit.node.name == misses[0].node):
            reason = f"the nearest node, {misses[0].node}: {reason}"
    if outcome.verdict == "no":
        wait = replace(wait, outlook="never" if outcome.could_ever_fit is False else "later")
    return replace(wait, reason=reason)


def _on_empty_cluster(judgement: Judgement) -> Start | None:
    """A place that the job could get some time, which serves to write its lines and to tell its size."""
    trials = (trial for trial in judgement.trials if not trial.is_shut_for_good)
    for trial in trials:
        if layout := trial.find(EMPTY).layout:
            return Start(
                trial, [[_on_empty_node(taking, trial, judgement.policy) for taking in takings] for takings in layout]
            )
    return None


def _usable_nodes(trial: Trial) -> list[str]:
    """Those that only other jobs keep it from, if they are few enough to list."""
    fits = trial.fits[0] if len(trial.parts) == 1 else ()
    names = [fit.node.name for fit in fits if all(found.cause in _HELD_BY_JOBS for found in fit.obstacles)]
    return names if len(names) <= _MOST_LISTED else []


def _on_empty_node(taking: Taking, trial: Trial, policy: Policy) -> Taking:
    """A policy cuts what its lines add, such as a memory size, down to what is free, which today may be nothing."""
    node = taking.fit.node
    resources = {key: replace(ledger, allocated=0, free=ledger.allocatable) for key, ledger in node.resources.items()}
    checker = NodeChecker(taking.fit.part, policy)
    return taking._replace(
        fit=checker.check(replace(node, resources=resources), trial.candidate.queue_name, trial.state)
    )


def _as_job(judgement: Judgement, start: Start | None) -> Job:
    """The request as the scheduler would record it: with its defaults, and the model's full name if it names one."""
    candidate = (start.trial if start else judgement.trials[0]).candidate
    amounts = _in_all(Request.of_parts(candidate.parts))
    takings = [taking for of_part in start.layout for taking in of_part] if start else []
    for key in [key for key in amounts if is_accelerator(key) and (model_of(key) or judgement.request.gpu_memory)]:
        if names := [name for taking in takings for name in taking.resources if class_of(name) == class_of(key)]:
            amounts[names[0]] = amounts.pop(key)
    return Job(
        id="",
        state="pending",
        user=judgement.viewer.user,
        qos=candidate.qos,
        requested=amounts,
        time_limit_seconds=candidate.time_limit_seconds,
    )


def _in_all(request: Request) -> dict[str, int]:
    amounts: Counter[str] = Counter()
    for part in request.all_parts():
        amounts.update(part.least_in_all())
    return {"cpu": CORE, **+amounts}


def _by_history_alone(whole: Wait, request: Request, timing: Timing) -> Iterator[Wait]:
    """An accounting that was saved without the nodes still tells how long such jobs wait."""
    if timing.snapshot.nodes is not None or timing.forecasts is None:
        return
    viewer = timing.snapshot.viewer
    job = Job(
        id="",
        state="pending",
        user=viewer.user if viewer else None,
        qos=request.qos,
        requested=_in_all(request),
        time_limit_seconds=request.time_limit_seconds,
    )
    for queue in request.queues or timing.forecasts.queues:
        yield timing.with_forecast(replace(whole, queue=queue), job)
