"""Obstacles in words."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from clustertop.analysis.constraints import meets
from clustertop.analysis.judge.card_sizes import card_sizes
from clustertop.analysis.judge.judgement import Judgement, NodeFinding
from clustertop.analysis.judge.limit_wording import limit_text
from clustertop.analysis.judge.needs import Need
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.phrases import amount_text, constraint_text, keys_in_bytes, listed, noun, size_text
from clustertop.model import Node, Notice
from clustertop.model.keys import class_of
from clustertop.model.limit import WITHIN_ONE_JOB
from clustertop.policy import Cause, Obstacle
from clustertop.text import counted, one_line, some_of

_STATES = {"down": "down", "draining": "drained", "unknown": "in an unknown state"}
_CODES = {
    Cause.OTHER_QUEUE: "other_queue",
    Cause.RESTRICTED: "restricted",
    Cause.CONFINED: "confined",
    Cause.CONSTRAINT: "constraint",
    Cause.NO_LABEL: "constraint",
    Cause.IN_USE: "exclusive",
    Cause.RESERVATION: "reservation",
    Cause.JOBS_AHEAD: "jobs_ahead",
    Cause.NOT_NOW: "not_now",
}
RULE_CODES = frozenset({"limit", "queue", "reservation", "jobs_ahead", "not_now"})
"""The codes of the reasons that keep a job off a node although it has room."""
# After one node, and after several.
_COUNTED = {
    "fits": ("has room", "have room"),
    "might_fit": ("cannot be judged", "cannot be judged"),
    "other_queue": ("is outside the {queue}", "are outside the {queue}"),
    "queue": ("is ruled out by its {queue}", "are ruled out by their {queue}"),
    "limit": ("is ruled out by a limit", "are ruled out by a limit"),
    "restricted": ("is restricted", "are restricted"),
    "constraint": ("does not match", "do not match"),
    "confined": ("is outside its reservation", "are outside its reservation"),
    "exclusive": ("is in use", "are in use"),
    "reservation": ("is reserved", "are reserved"),
    "jobs_ahead": ("is kept for jobs ahead", "are kept for jobs ahead"),
    "not_now": ("has room for later", "have room for later"),
} | {state: (f"is {words}", f"are {words}") for state, words in _STATES.items()}


class Restricted(Notice, frozen=True):
    """A reason that tolerating a restriction may remove. Its JSON is that of any other reason."""


class NodeCount(Struct, frozen=True, kw_only=True):
    """Nodes that share their first obstacle, or have none (`fits`)."""

    code: str
    """The obstacle, for programs."""
    nodes: int
    """How many nodes have it."""
    message: str
    """The same in words."""


def count_nodes(judgement: Judgement, findings: Sequence[NodeFinding] | None = None) -> tuple[NodeCount, ...]:
    """Each node counts once, under its first sure obstacle, so the counts add up to the cluster."""
    found, own_words = [], filter(None, (trial.candidate.queue_word for trial in judgement.trials))
    findings = judgement.nodes if findings is None else findings
    busy = Counter(_first_code(finding, judgement) for finding in findings if _is_only_busy(finding))
    for code, number in Counter(_first_code(finding, judgement) for finding in findings).most_common():
        if code not in _COUNTED:
            found.append(NodeCount(code=code, nodes=number, message=_shortage_count(code, busy[code], number)))
            continue
        one, several = _COUNTED[code]
        queue_word = next(own_words, None) if code == "queue" else None
        words = (one if number == 1 else several).replace("{queue}", queue_word or judgement.policy.queue_word)
        found.append(NodeCount(code=code, nodes=number, message=f"{number:,} {words}"))
    return tuple(found)


def _is_only_busy(finding: NodeFinding) -> bool:
    first = next((obstacle for obstacle in finding.obstacles if not obstacle.doubt), None)
    return first is not None and not first.lasting


def _shortage_count(code: str, busy: int, in_all: int) -> str:
    """Waiting helps on a node that is busy, and not on one that lacks what is needed."""
    lacking, words = in_all - busy, []
    if busy:
        words.append(f"{busy:,} {'is' if busy == 1 else 'are'} short of free {noun(code)}")
    if lacking:
        words.append(f"{lacking:,} {'is' if lacking == 1 else 'are'} short of {noun(code)} even when empty")
    return ", ".join(words)


def _first_code(finding: NodeFinding, judgement: Judgement) -> str:
    for obstacle in finding.obstacles:
        if not obstacle.doubt:
            return "queue" if _cap_reason(obstacle, finding, judgement) else _code(obstacle, finding.fit.node)
    return "might_fit" if finding.obstacles else "fits"


def _code(obstacle: Obstacle, node: Node) -> str:
    if obstacle.cause is Cause.NODE_STATE:
        return node.state
    if obstacle.resource and not obstacle.notice:
        return obstacle.resource if obstacle.resource.startswith("other/") else class_of(obstacle.resource)
    # A queue's bound on one job's size is part of what the queue is for. One that other jobs use up is a limit.
    if obstacle.limit and not (obstacle.limit.scope == "queue" and obstacle.limit.per in WITHIN_ONE_JOB):
        return "limit"
    if obstacle.doubt and obstacle.notice and obstacle.cause in (Cause.NOT_JUDGED, Cause.NOT_VISIBLE):
        return obstacle.notice.code
    return _CODES.get(obstacle.cause, "queue")


def shortfall(judgement: Judgement) -> str | None:
    """Says what is missing where some nodes have room."""
    index = judgement.hardest_part
    trials = [trial for trial in judgement.open_trials if index < len(trial.parts) and not trial.needs_one_node]
    room, trial = max(((trial.room_for_tasks(index), trial) for trial in trials), key=itemgetter(0), default=(0, None))
    if trial is None or not room:
        return None
    part = trial.parts[index]
    if room >= part.fewest_tasks:
        return "some nodes have room, but not for the whole job in any layout that it allows"
    has = amount_text("node", room) if part.task_range() == (1, 1) else counted(room, "task")
    within = f" in one {judgement.policy.queue_word}" if len(judgement.trials) > 1 else ""
    return f"room for only {has} of the {part.fewest_tasks}{within}"


def candidate_reason(obstacle: Obstacle, judgement: Judgement) -> Notice:
    """Words an obstacle that holds on any node."""
    if obstacle.limit and not obstacle.notice:
        reader = judgement.state.site.viewer.user
        return Notice("quota", limit_text(obstacle, obstacle.limit, judgement.policy.queue_word, reader))
    if obstacle.notice is None:
        raise TypeError(f"a policy must word its obstacle {obstacle.cause.name}")
    return obstacle.notice


def reasons(finding: NodeFinding, judgement: Judgement) -> tuple[Notice, ...]:
    """One for each obstacle. The first says what the node does have, which is what makes it a near miss."""
    fit, first = finding.fit, finding.obstacles[0]
    capped = [_cap_reason(obstacle, finding, judgement) for obstacle in finding.obstacles]
    found = [cap or _reason(obstacle, fit, judgement) for cap, obstacle in zip(capped, finding.obstacles, strict=True)]
    if first.cause in (Cause.ABSENT, Cause.TOO_SMALL, Cause.NOT_FREE) and not (first.doubt or capped[0]):
        lacking = {obstacle.resource for obstacle in finding.obstacles}
        for need, supply in zip(fit.needs, fit.supplies, strict=True):
            if need.accelerator and supply.free and need.key not in lacking:
                has = amount_text(class_of(need.key), supply.free)
                found[0] = replace(found[0], message=f"{has} free but {found[0].message.removesuffix(' free')}")
                break
    return tuple(found)


def _cap_reason(obstacle: Obstacle, finding: NodeFinding, judgement: Judgement) -> Notice | None:
    """Words a shortage that is none: the node has enough free, but the queue may use only so much of one node."""
    key, candidate = obstacle.resource or "", finding.trial.candidate if finding.trial else None
    if obstacle.cause is not Cause.NOT_FREE or obstacle.doubt or not candidate or key not in candidate.shared_caps:
        return None
    free = judgement.state.nodes[finding.fit.node.name].resources[key].free or 0
    if free < (obstacle.wanted or 0):
        return None
    queue, cap = f"{judgement.policy.queue_word} {candidate.queue_name}", amount_text(key, candidate.shared_caps[key])
    left = f"only {amount_text(key, obstacle.have)}" if obstacle.have else "none"
    words = f"{amount_text(key, free)} free, but {queue} may use only {cap} of a node, and has {left} left there"
    return Notice("queue", words)


def _reason(obstacle: Obstacle, fit: NodeFit, judgement: Judgement) -> Notice:
    node, code, queue_word = fit.node, _code(obstacle, fit.node), judgement.policy.queue_word
    if obstacle.notice or obstacle.limit:
        words = candidate_reason(obstacle, judgement).message
        return Notice(code, f"cannot check {words}" if obstacle.doubt else words)
    if obstacle.cause is Cause.CLAIM:
        return Notice(code, _unserved_claim(obstacle))
    if need := next((need for need in fit.needs if need.key == obstacle.resource), None):
        return _shortage(obstacle, code, need, fit)
    match obstacle.cause:
        case Cause.NODE_STATE:
            words = _STATES[code] + (f" ({one_line(node.reason.message, 80)})" if node.reason else "")
        case Cause.OTHER_QUEUE:
            queues = judgement.request.queues
            words = f"not in {queue_word} {' or '.join(queues)}" if queues else f"not in any {queue_word}"
        case Cause.CONSTRAINT:
            choices = fit.part.constraints
            unmet = ([test for test in choice if not meets(test, node.name, node.labels)] for choice in choices)
            fewest = min(unmet, key=len)
            words = "does not match " + listed(map(constraint_text, fewest))
        case Cause.NO_LABEL:
            labels = fit.part.within, fit.part.apart.label if fit.part.apart else None
            words = f"has no {' or no '.join(filter(None, labels))}, by which the job's nodes are chosen"
        case Cause.RESTRICTED:
            names = ", ".join(map(str, obstacle.restrictions))
            return Restricted(code, f"restricted ({names})" if names else "restricted")
        case Cause.IN_USE:
            words = "it is unknown whether other jobs run there" if obstacle.doubt else "other jobs run there"
        case _:
            words = "outside the job's reservation"
    return Notice(code, words)


def _unserved_claim(obstacle: Obstacle) -> str:
    key = obstacle.resource or ""
    if obstacle.have is None:
        return "its devices cannot serve the whole claim together" + ("" if obstacle.lasting else " now")
    have = f"only {amount_text(key, obstacle.have)}" if obstacle.have else f"no {noun(key)}"
    return f"{have} for the claim" if obstacle.lasting else f"{have} free for the claim"


def _shortage(obstacle: Obstacle, code: str, need: Need, fit: NodeFit) -> Notice:
    node = fit.node
    if obstacle.cause is Cause.NO_CARD:
        wanted = amount_text(need.key, need.amount)
        if obstacle.doubt:
            return Notice(code, f"it is unknown whether its cards can give {wanted} as asked")
        return Notice(code, f"its cards cannot give {wanted} as asked" + ("" if obstacle.lasting else " now"))
    if obstacle.doubt and need.doubtful:
        key, unknown = next(iter(need.doubtful.items()))
        return Notice(unknown, f"the model of its {noun(key)} is unknown" if unknown == "model" else _sizes(key, node))
    if obstacle.have is None:
        return Notice(code, f"its free {noun(need.key, plural=need.key != 'cpu')} cannot be told")
    # Cards of an unknown model count in the job's favour, but must not be called by the model that it asks for.
    key = class_of(need.key) if "model" in need.doubtful.values() else need.key
    have = f"only {amount_text(key, obstacle.have, keys_in_bytes([node]))}" if obstacle.have else f"no {noun(key)}"
    if obstacle.cause is Cause.OVER_CAP:
        return Notice(code, f"the job may have {have} there")
    if obstacle.cause is Cause.ABSENT and need.refused:
        return _unsuitable(code, need, node)
    if obstacle.lasting:
        return Notice(code, f"{have} in all" if obstacle.have else have)
    if not (fit.open_only and node.state == "ready" and any(node.resources[key].restricted for key in need.sure)):
        return Notice(code, f"{have} free")
    if not node.restrictions:
        return Notice(code, f"{have} free to all")
    return Restricted(code, f"{have} free to all (the rest is restricted: {some_of([*map(str, node.restrictions)])})")


def _unsuitable(code: str, need: Need, node: Node) -> Notice:
    key, fault = next(iter(need.refused.items()))
    if fault == "gpu_memory":
        return Notice(fault, _sizes(key, node))
    if fault == "native_name":
        return Notice(code, f"offers its {noun(key)} as {node.resource_info[key].native_name}")
    return Notice("model" if fault == "model" else code, f"only {listed(map(noun, need.refused))}")


def _sizes(key: str, node: Node) -> str:
    info = node.resource_info.get(key)
    sizes = card_sizes(key, info.device_memory if info else None)
    if not sizes:
        return f"the memory of its {noun(key)} is unknown"
    words = f"its {noun(key)} have {' or '.join(map(size_text, sizes))}"
    return f"{words}, and it does not say which" if len(sizes) > 1 else words
