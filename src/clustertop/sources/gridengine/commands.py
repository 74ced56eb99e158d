"""How each of Grid Engine's commands is run, and what its failure means."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clustertop.model import SourceError
from clustertop.transport.encoding import decode_text
from clustertop.transport.process import Finished
from clustertop.transport.runner import Command

ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "C", "SGE_SINGLE_LINE": "1"}
# A machine may have PBS's commands too, and its qstat first on the PATH. Only Grid Engine has qhost.
_BESIDE_QHOST = "found=$(command -v qhost) || exit 127; PATH=${found%/*}:$PATH\n"


def command(program: str, script: str) -> Command:
    return Command(program, script=_BESIDE_QHOST + script)


@contextmanager
def output_of(result: Callable[[], Finished]) -> Iterator[str]:
    """Gives what a command printed, and makes a failure of whatever goes wrong in reading that."""
    done = result()
    if done.status:
        error = done.failure("check that the qmaster is up, and that this host may submit jobs")
        is_down = any(sign in done.stderr for sign in ("commlib error", "unable to contact qmaster", "unable to send"))
        is_denied = "denied" in done.stderr
        raise error.amended(code="forbidden" if is_denied else "unreachable" if is_down else error.code)
    try:
        yield decode_text(done.stdout)
    except ValueError as error:
        what = f"the output of {done.program} cannot be read: {error}"
        raise SourceError("bad_reply", what, "check that it is Grid Engine's own command") from None
