"""What each text field of a cluster's past holds. A run's names get the stand-ins that they have on a job."""

from collections.abc import Mapping

from clustertop.model.past import ClusterPast, Owner, Tally
from clustertop.privacy.names import Names, notice_rules
from clustertop.privacy.rules import Entries, Fields, Omitted, When, but
from clustertop.privacy.walker import rewrite

_OUR_WORDS = "up|down|ready|restricted|draining|unknown"


def hidden_past(past: ClusterPast, names: Names, job: Fields) -> ClusterPast:
    """`job` has the rules for a job. It is built anew, so a field that is not named here is left out."""
    amounts = Entries(names.hardware)
    step: Fields = {"figures": Entries(str, {"sums": amounts, "unknown": amounts}), "held": amounts}
    event: Fields = {
        "cluster": names.cluster,
        # These are machines' own names, also where the machine has gone since.
        "node": str,
        "job": job["id"],
        "resource": names.hardware,
        "before": but(_OUR_WORDS, names.keyword),
        "after": but(_OUR_WORDS, names.keyword),
        "reason": Omitted(),
    }
    run: Fields = {
        **{field: job[field] for field in ("id", "user", "account", "qos", "native_state")},
        **dict.fromkeys(("name", "labels"), Omitted()),
        "group": When(lambda run: run.group.isdecimal(), job["id"], names.job),
        "queue": job["queues"],
        "requested": amounts,
        "held": amounts,
    }
    return ClusterPast(
        cluster=names.cluster(past.cluster),
        period=past.period,
        scheduler=past.scheduler and names.keyword(past.scheduler),
        covered=past.covered,
        watched=past.watched,
        unaccounted=past.unaccounted,
        sources=past.sources,
        observed_at=past.observed_at,
        warnings=rewrite(past.warnings, notice_rules(names), names.text),
        error=past.error and names.message("error", past.error),
        steps=rewrite(past.steps, step, names.text),
        events=rewrite(past.events, event, names.text),
        runs=rewrite(past.runs, run, names.text),
        tallies=_hidden_tallies(past.tallies, names, job),
        before=past.before and hidden_past(past.before, names, job),
    )


def _hidden_tallies(tallies: Mapping[Owner, Tally], names: Names, job: Fields) -> dict[Owner, Tally]:
    hidden: dict[Owner, Tally] = {}
    for owner, tally in tallies.items():
        stand_in = Owner(
            user=owner.user and names.user(owner.user),
            account=owner.account and names.account(owner.account),
            queue=rewrite(owner.queue, job["queues"], names.text),
            models=tuple(map(names.hardware, owner.models)),
        )
        seconds = {names.hardware(key): amount for key, amount in tally.seconds.items()}
        hidden.setdefault(stand_in, Tally()).add(Tally(seconds, tally.jobs, tally.endings, tally.waits))
    return hidden
