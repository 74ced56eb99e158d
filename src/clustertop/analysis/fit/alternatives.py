"""After a no, the smallest changes with which the job starts now. The judge that said no has said yes to each."""

from collections import Counter

from msgspec.structs import replace

from clustertop.analysis.fit.answer import Alternative, ChangeKind
from clustertop.analysis.fit.changes import Change, Ladder, ladders
from clustertop.analysis.fit.submits import SubmitWriter
from clustertop.analysis.hidden import can_be_pasted
from clustertop.analysis.judge.judgement import Judgement, Start
from clustertop.analysis.judge.views import NOW
from clustertop.model.login import Login
from clustertop.text import counted

NODE_CHECKS = 5_000
"""How many nodes of a cluster may be looked at for each kind of change, so that a hopeless kind costs no other."""
MOST_OF_A_KIND = 2


class AlternativeSearch:
    """Searches one cluster. All the requests that it is asked about share one budget."""

    def __init__(self, cluster: str, login: Login | None = None) -> None:
        self._cluster, self._login = cluster, login
        self._checked: Counter[ChangeKind] = Counter()

    def after(self, refused: Judgement) -> tuple[Alternative, ...]:
        """A job that waits is judged as if it were submitted anew, since another queue or QOS must first accept it."""
        found: list[Alternative] = []
        kinds: Counter[ChangeKind] = Counter()
        for ladder in ladders(refused, replace(refused.request, job_id=None)):
            if ladder and kinds[ladder[0].kind] < MOST_OF_A_KIND and (smallest := self._smallest(ladder, refused)):
                kinds[smallest.change] += 1
                found.append(smallest)
        return tuple(sorted(found, key=lambda alternative: bool(alternative.preempts)))

    def _smallest(self, ladder: Ladder, refused: Judgement) -> Alternative | None:
        """Bisects the ladder, after trying its first step, which is the likeliest."""
        best, low, high, step = None, 0, len(ladder), 0
        while low < high and self._checked[ladder[0].kind] < NODE_CHECKS:
            if alternative := self._tried(ladder[step], refused):
                best, high = alternative, step
            else:
                low = step + 1
            step = (low + high) // 2
        return best

    def _tried(self, change: Change, refused: Judgement) -> Alternative | None:
        policy, snapshot = refused.policy, refused.state.snapshot
        judgement = Judgement(policy.normalise(change.request), refused.state, policy, refused.viewer)
        if (start := self._sure_start(judgement, change.kind)) is None:
            return None
        candidate = start.trial.candidate
        words = change.words
        if candidate.queue_name and candidate.queue_name not in refused.request.queues and change.kind == "queue":
            words = f"in {policy.queue_word} {candidate.queue_name}"
        written = SubmitWriter(judgement, self._login).write(start)
        if not words or written.is_hidden or not can_be_pasted(snapshot, [words]):
            return None
        preempts = candidate.preempts_on(taking.fit.node.name for takings in start.layout for taking in takings)
        cost = f", by preempting {counted(len(preempts), 'job')}" if preempts else ""
        return Alternative(
            cluster=self._cluster,
            change=change.kind,
            message=f"starts now {words}{cost}",
            queue=candidate.queue_name,
            nodes=start.node_names,
            lines=written.lines,
            submit=written.submit,
            preempts=preempts,
        )

    def _sure_start(self, judgement: Judgement, kind: ChangeKind) -> Start | None:
        """Nobody is sent to a queue that may not admit them."""
        self._checked[kind] += len(judgement.trials)
        for trial in judgement.open_trials:
            if trial.obstacles or trial.candidate.may_lack_access:
                continue
            self._checked[kind] += sum(map(len, trial.fits))
            if layout := trial.find(NOW).layout:
                return Start(trial, layout)
            if self._checked[kind] >= NODE_CHECKS:
                break
        return None
