"""The library's questions. Each takes reports, and then contacts no scheduler, or addresses, which it reads."""

import os
from collections.abc import Callable
from typing import Any

from clustertop.analysis.fit.answer import FitAnswer
from clustertop.analysis.wait.answer import Goal, WaitAnswer
from clustertop.analysis.wait.follower import Follower
from clustertop.analysis.when.answer import WhenAnswer
from clustertop.analysis.why.answer import WhyAnswer
from clustertop.answers import emit as emitting
from clustertop.answers import questions
from clustertop.answers.declarations import Question
from clustertop.answers.gathering import Asked
from clustertop.answers.keywords import Value, keyword_parameters, typed_from
from clustertop.answers.parameters import CLUSTER, QUEUE, Parameter
from clustertop.answers.wait import wait_for_job
from clustertop.config.file import load_config
from clustertop.library.asking import Addresses, Clusters, FilePath, context_for, declaration, listed, opened
from clustertop.model import ConfigError
from clustertop.model.request import Request
from clustertop.model.units import now
from clustertop.parsing.quantities import parse_duration
from clustertop.sources.job_files import read_job_file
from clustertop.text import split_commas

_GOAL = Parameter("for", "What to wait for.", choices=("started", "ended"), default="ended")
_MAX_WAIT = Parameter("max_wait", "Give up after this long.", parse=lambda texts: parse_duration(texts[-1]))


def ask(
    name: str,
    reports: Clusters = None,
    /,
    *,
    request: Request | None = None,
    history: FilePath | None = None,
    config: FilePath | None = None,
    timeout: float | None = None,
    **flags: Value,
) -> Any:
    """Any question, with its command's long flags: `ask("fit", reports, gpu="a100:2", as_="ada")`.

    For a question that takes a job file, `request` stands for the file, and the flags override it.
    """
    question: Question[Any] = declaration(name, Question)
    if request is not None and not question.takes_job_file:
        raise ConfigError(f"{name} takes no request; leave it out")
    asked = Asked(question, typed_from(flags, keyword_parameters(question)), request)
    with context_for(asked, reports, history, config, timeout) as context:
        return question.answer(context)


def fit(reports: Clusters, request: Request) -> FitAnswer:
    """Where the request can start now, best first and with the lines to paste; else the nearest misses."""
    with context_for(Asked(questions.FIT, {}), reports) as context:
        return questions.with_forecast(questions.fit(context.reports, request), context)


def why(reports: Clusters, job: str | int | None = None, **flags: Any) -> WhyAnswer:
    """Why a job waits. `job` is an id, or the name of a job or of its workload.

    The flags are those of `ask`. Without a job, `mine=True` or `user="ada"` explains all that somebody has waiting.
    """
    answer: WhyAnswer = ask("why", reports, job=job, **flags)
    return answer


def when(reports: Clusters, job: Request | str | int, **flags: Any) -> WhenAnswer:
    """When a new job would start, soonest place first, or when the waiting job with this id or name will.

    The flags are those of `ask`. The forecast learns from the store that `history` names, or else from the config's or
    the default one, and given addresses also from the schedulers' accounting. Without any, the rows have only the plan.
    """
    subject: dict[str, Any] = {"request": job} if isinstance(job, Request) else {"job": job}
    answer: WhenAnswer = ask("when", reports, **subject, **flags)
    return answer


def emit(
    reports: Clusters,
    path: FilePath,
    *,
    history: FilePath | None = None,
    config: FilePath | None = None,
    timeout: float | None = None,
    **flags: Value,
) -> emitting.Emitted:
    """`fit -f FILE --emit`: the job file's text, changed only so that it goes where it starts now."""
    file = read_job_file(os.fspath(path))
    asked = Asked(questions.FIT, typed_from(flags, keyword_parameters(questions.FIT)), file.request)
    emitting.check_needs(asked.context())
    with context_for(asked, reports, history, config, timeout) as context:
        return emitting.emit_in(context, file)


def wait(
    addresses: Addresses,
    job: str | int,
    *,
    for_: Goal = "ended",
    max_wait: Value = None,
    queue: str | None = None,
    cluster: Value = None,
    on_change: Callable[[WaitAnswer], None] = lambda answer: None,
    config: FilePath | None = None,
    timeout: float | None = None,
) -> WaitAnswer:
    """Blocks until a job has started or ended, or until `max_wait` is over. `on_change` is told of its progress."""
    flags = {"job": job, "for": for_, "max_wait": max_wait, "queue": queue, "cluster": cluster}
    typed = typed_from(flags, [questions.JOB, _GOAL, _MAX_WAIT, QUEUE, CLUSTER])
    patience = _MAX_WAIT.value(typed["max_wait"]) if "max_wait" in typed else None
    follower = Follower(typed["job"][0], _GOAL.value(typed.get("for", ())), queue, now())
    _, named = listed(addresses)
    if addresses is not None and not named:
        raise ConfigError("wait reads again and again; give it the clusters' addresses, and not their reports")
    with opened(named, load_config(config), timeout) as entries:
        return wait_for_job(follower, entries, split_commas(typed.get("cluster", ())), patience, on_change)
