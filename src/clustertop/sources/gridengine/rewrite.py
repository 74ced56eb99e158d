"""A batch script with the `#$` lines that send it to a place."""

import re

from clustertop.model.request import Request
from clustertop.policy import Submit
from clustertop.sources.gridengine.options import DIRECTIVE, directives

_WHERE = {"queue": "-q", "project": "-P"}


def rewrite(text: str, request: Request, submit: Submit) -> str:
    """Several `-q` add up, so the script's own are taken out. An option's value has no blank in it."""
    wanted = {flag: submit.options[name] for name, flag in _WHERE.items() if name in submit.options}
    own = re.compile(rf"[ \t]*(?<![^\s$])(?:{'|'.join(wanted) or '(?!)'})[ \t]+[^\s#]+")
    lines: list[str | None] = [*text.split("\n")]
    found = list(directives(text))
    for number, line in found:
        if (rest := own.sub("", line)) != line:
            lines[number - 1] = DIRECTIVE + rest if rest.strip() else None
    lines[found[-1][0] : found[-1][0]] = [f"{DIRECTIVE} {flag} {value}" for flag, value in wanted.items()]
    return "\n".join(line for line in lines if line is not None)
