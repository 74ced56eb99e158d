"""A batch script with the `#PBS` lines that send it to a place."""

import shlex

from clustertop.model.request import Request
from clustertop.policy import Submit
from clustertop.sources.directives import Directives
from clustertop.sources.pbs.job_options import DIRECTIVE, long_name, read_options, words_of
from clustertop.sources.pbs.job_shape import request_for, shape_of

_WHERE = "-q", "-A", "-W group_list"
_SHAPES = "-l select", "-l nodes"
"""They hold a job's choice of nodes beside its amounts."""


def rewrite(text: str, request: Request, submit: Submit) -> str | None:
    options = read_options(text)
    own = {option.name: option.value for option in options}
    names = list(_WHERE)
    if _choices_of_nodes(request) != _choices_of_nodes(request_for(shape_of(own))):
        if not (shapes := [name for name in _SHAPES if name in own and long_name(name) in submit.options]):
            return None
        names += shapes
    wanted = {name: submit.options[long_name(name)] for name in names if long_name(name) in submit.options}
    if "-q" in wanted and "@" in own.get("-q", ""):
        wanted["-q"] += "@" + own["-q"].partition("@")[2]
    script = Directives(text, DIRECTIVE, options)
    changed = {name: shlex.join(words_of(name, value)) for name, value in wanted.items() if own.get(name) != value}
    script.set(changed, options)
    return script.text()


def _choices_of_nodes(request: Request) -> list[object]:
    return [part.constraints for part in request.all_parts()]
