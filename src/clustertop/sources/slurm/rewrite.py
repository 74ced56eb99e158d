"""A batch script with the `#SBATCH` lines that send it to a place."""

import shlex

from clustertop.model import ConfigError
from clustertop.model.request import NativeOption, Request
from clustertop.policy import Submit
from clustertop.sources.directives import Directives
from clustertop.sources.slurm.policy.sbatch import options_by_component
from clustertop.sources.slurm.script.directives import DIRECTIVE, SEPARATOR, components_of, read_directives

_WHERE = "partition", "account", "qos", "reservation", "constraint", "nodelist", "exclude"
_BARE_VALUE = rf"{DIRECTIVE}\s+(?!(?i:hetjob|packjob))[^-#\s]"


def rewrite(text: str, request: Request, submit: Submit) -> str | None:
    if not text.startswith("#!"):
        raise ConfigError("sbatch refuses a script that does not start with #!; add a first line such as #!/bin/bash")
    options, _ = read_directives(text)
    script = Directives(text, DIRECTIVE, options, _BARE_VALUE)
    for own, written, wanted in zip(
        components_of(options), _as_written(options), options_by_component(submit), strict=False
    ):
        before = {name: option.value for name, option in own.items()}
        needs_time = "time" in wanted and "time" not in own and len(written) == len(options)
        if needs_time or wanted.get("nodes") not in (None, before.get("nodes")):
            return None  # It starts there only with a time limit or a number of nodes, which are the user's to choose.
        changed = [name for name in _WHERE if name in wanted and wanted[name] != before.get(name)]
        script.set({name: f"--{name}={shlex.quote(wanted[name])}" for name in changed}, written)
    return script.text()


def _as_written(options: list[NativeOption]) -> list[list[NativeOption]]:
    """Each component's own options, after the separator that begins it."""
    components: list[list[NativeOption]] = [[]]
    for option in options:
        if option.name == SEPARATOR:
            components.append([])
        components[-1].append(option)
    return components
