"""`fit --emit`: the user's own job file, changed only in where it goes."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from clustertop.analysis.fit.answer import Alternative, FitAnswer, Place
from clustertop.analysis.judge.judgement import Verdict
from clustertop.analysis.status import WithoutTruth
from clustertop.answers.declarations import Context
from clustertop.answers.fit import further_notes, headline
from clustertop.answers.parameters import Parameter
from clustertop.answers.questions import fit, request_in
from clustertop.model import ConfigError, Report, Toleration
from clustertop.model.keys import WHOLE_DEVICES
from clustertop.model.request import Request
from clustertop.sources.job_files import UserFile
from clustertop.sources.policies import policy_for
from clustertop.text import some_of

WHAT_IT_ASKS = *WHOLE_DEVICES, "cpu", "mem", "gpu_mem", "resource", "nodes", "time", "copies"
MOST_TRIES = 20
"""How many different texts are judged before giving up."""
EMIT = Parameter("emit", "Give `file` back, changed only so that it goes where it starts now.", switch=True)


class Emitted(WithoutTruth, frozen=True):
    answer: FitAnswer
    """For the new text, or without one for the file as it was."""
    text: str | None = None
    """The file, ready to submit. `None` unless it starts now."""

    @property
    def verdict(self) -> Verdict:
        """A yes that the file cannot be given, as for an array that starts only in pieces, is a no for the file."""
        return "no" if self.answer.verdict == "yes" and not self.text else self.answer.verdict


def changed_needs(context: Context) -> list[str]:
    """Those of the given parameters that cannot go with it."""
    return [name for name in WHAT_IT_ASKS if context.parameters.get(name)]


def check_needs(context: Context) -> None:
    if changed := changed_needs(context):
        raise ConfigError(f"emit never changes what a job asks for; put {changed[0]} into the file itself")


def emit_in(context: Context, file: UserFile) -> Emitted:
    return emit(context.reports, file, request_in(context))


def emit(reports: Sequence[Report], file: UserFile, request: Request) -> Emitted:
    """`request` is the file's, with any flags. A text is given only if it has itself been judged to start now."""
    own = [report for report in reports if _may_take(report, request)]
    if not own:
        raise ConfigError(
            f"none of these clusters takes {file.format.description}; leave out --emit to get their lines"
        )
    answer, tried = fit(own, request), set()
    for offer in _offers(own, answer, file.request):
        text = offer.submit and file.rewritten(request, offer.submit)
        if not text or (offer.cluster, text) in tried:
            continue
        tried.add((offer.cluster, text))
        again = _judged_again(file, text, request, [report for report in own if report.cluster == offer.cluster])
        if again is not None:
            return Emitted(again, text)
        if len(tried) == MOST_TRIES:
            break
    return Emitted(answer)


def emitting_remarks(emitted: Emitted) -> Iterator[str]:
    """Says where the text goes, or why there is none."""
    answer = emitted.answer
    if not emitted.text:
        yield headline(answer).text
        if answer.verdict == "yes":
            yield "But that takes more than changing where this one file goes."
        yield "Nothing was printed. Without --emit, fit says more."
        return
    (place,) = answer.places
    queue = f", in {place.queue}" if place.queue else ""
    cost = f", by preempting {some_of(place.preempts)}" if place.preempts else ""
    yield f"It starts now on {place.cluster}{queue}{cost}."
    if submit := place.submit:
        variables = [f"{name}={shlex.quote(value)}" for name, value in submit.environment.items()]
        command = [*submit.ssh_argv, *(submit.argv if submit.manifest else submit.argv[:1])]
        yield f"Pipe it to: {' '.join([*variables, shlex.join(command)])}"
    yield from (f"Not checked: {note}" for note in further_notes(answer))


def _may_take(report: Report, request: Request) -> bool:
    """A cluster that is down may be of any scheduler."""
    syntax = request.job_file and request.job_file.syntax
    return report.snapshot is None or policy_for(report.snapshot).job_file_syntax == syntax


def _offers(reports: Sequence[Report], answer: FitAnswer, written: Request) -> Iterator[Place | Alternative]:
    """What a flag has chosen stays as it is, and only the file's own choices give way."""
    fields = {"queue": "queues", "account": "account", "qos": "qos", "local_queue": "local_queue"}
    request = answer.request
    open_choices = {kind for kind, field in fields.items() if getattr(request, field) == getattr(written, field)}
    for found in chain([answer], (fit(reports, wider) for wider in _widened(request, open_choices))):
        yield from found.places  # The change may itself settle a doubt about a place.
        yield from (alternative for alternative in found.alternatives if alternative.change in open_choices)


def _widened(request: Request, open_choices: Collection[str]) -> Iterator[Request]:
    """Yields the changes that are not among `fit`'s alternatives. A taint named after a device keeps out other jobs."""
    if names := sorted({name for part in request.all_parts() for name in part.native_names.values()}):
        yield replace(request, tolerations=(*request.tolerations, *(Toleration(key=name) for name in names)))
    if request.array and request.queues and "queue" in open_choices:
        yield replace(request, queues=())


def _judged_again(file: UserFile, text: str, request: Request, reports: Sequence[Report]) -> FitAnswer | None:
    """A yes is for the lines that come with it, so the text must also have all that those lines say."""
    changed = file.with_text(text)
    answer = fit(reports, replace(changed.request, may_preempt=request.may_preempt))
    if answer.verdict != "yes" or _asks(changed.request) != _asks(request):
        return None
    for place in answer.places:
        is_whole = place.copies == (request.copies or 1)
        if is_whole and place.submit and changed.rewritten(changed.request, place.submit) == text:
            return replace(answer, places=(place,))
    return None


def _asks(request: Request) -> object:
    """All that a job asks for, without where it goes. A selector can give a device's key a model."""
    parts = [
        (part.fewest_tasks, part.fewest_nodes, sorted(part.least_in_all().values()), part.gpu_memory, part.exclusive)
        for part in request.all_parts()
    ]
    return parts, request.time_limit_seconds, request.copies, request.array
