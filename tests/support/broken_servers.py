"""Each source, set up to talk to something that misbehaves: a loopback server, or a stand-in for its program."""

import itertools
import socket
import time
import zlib
from contextlib import contextmanager
from functools import cache

import psutil

from clustertop.sources.registry import BY_SCHEME
from tests.support import pbs_server as pbs
from tests.support.http import tcp_server
from tests.support.kubernetes import write_kubeconfig
from tests.support.programs import write_program

PAGE = b"<!DOCTYPE html><html><body>Please sign in</body></html>"
HTTP_SOURCES = "k8s", "slurm+http", "mesos+http", "unifyops+http", "clustertop+http"
SSH_SOURCES = tuple(scheme for scheme in BY_SCHEME if scheme.endswith("+ssh"))


def head(status=200, **headers):
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\nConnection: close\r\n{lines}\r\n".encode()


@cache
def bomb():
    """Returns 16 MiB compressed into 16 KiB. Any number of these in a row are one gzip stream."""
    return zlib.compress(b" " * 2**24, wbits=31)


def sending(start, then=None, pause=0.0):
    """Answers any request with `start`, and goes on with `then()` for as long as anybody listens."""

    def talk(link):
        link.recv(65_536)
        link.sendall(start)
        for piece in itertools.repeat(then()) if then else ():
            link.sendall(piece)
            time.sleep(pause)
        link.shutdown(socket.SHUT_WR)
        silent(link)

    return talk


def silent(link):
    while link.recv(65_536):
        pass


HTTP_FAULTS = {
    "silent": silent,
    "dripping": sending(head() + b"{", lambda: b" ", 0.05),
    "dripping headers": sending(b"HTTP/1.1 200 OK\r\nX-Slow: ", lambda: b"x", 0.05),
    "cut off": sending(head(Content_Length=9999) + b'{"items": [{"metadata": '),
    "cut off, without a length": sending(head() + b'{"items": [{"metadata": '),
    "oversized": sending(head(Content_Length=2**40)),
    "login page": sending(head(Content_Type="text/html") + PAGE),
    "expired credential": sending(head(401)),
    "endless": sending(head() + b"{", lambda: b" " * 2**20),
    "gzip bomb": sending(head(Content_Encoding="gzip"), bomb),
}
_PBS_REPLY = pbs.status_reply("openpbs", [("head", [("comment", "x" * 5000)])])
PBS_FAULTS = {
    "silent": silent,
    "dripping": sending(_PBS_REPLY[:100], lambda: b"x", 0.05),
    "cut off": sending(_PBS_REPLY[:100]),
    "oversized": sending(b"PKTV1\0\0\x7f\xff\xff\xff"),
    "login page": sending(head() + PAGE),
    "expired credential": sending(pbs.refusal("openpbs", 15019, "Invalid credential")),
}
# Each leaves a child of its own running, which must end with it.
PROGRAM_FAULTS = {
    "refused": "echo 'ssh: connect to host stand-in port 22: Connection refused' >&2; exit 255",
    "silent": "sleep 600 & echo $! >> PIDS; wait",
    "dripping": "sleep 600 & echo $! >> PIDS; while :; do printf x; sleep 0.05; done",
    # The mark that the real script prints first is in the last argument.
    "cut off": r"""printf '\n%s:begin\n' $(echo "$@" | grep -oE '[0-9a-f]{32}' | head -1); exit 255""",
    "login page": "echo 'This account is currently not available.'; exit 1",
    "expired credential": "echo 'WARNING: Your password has expired.' >&2; exit 1",
    "endless": "exec cat /dev/zero",
}


def http_address(source, host, folder):
    if source == "k8s":
        return write_kubeconfig(folder / f"kubeconfig-{host}", f"http://{host}")
    return f"{source}://{host}"


@contextmanager
def closed_port():
    """Yields a port that refuses connections. It stays bound, so that no other program can take it meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def broken(source, fault, folder):
    """Yields the address. `folder` is `pbs_home`, whose `bin` comes first on the PATH."""
    if source in (*SSH_SOURCES, "slurm"):
        script = f"echo $$ >> PIDS\n{PROGRAM_FAULTS[fault]}".replace("PIDS", str(folder / "pids"))
        write_program(folder / "bin" / ("scontrol" if source == "slurm" else "ssh"), script)
        yield "slurm:" if source == "slurm" else f"{source}://127.0.0.1"
    elif fault == "refused":
        with closed_port() as host:
            yield http_address(source, host, folder)
    else:
        with tcp_server((PBS_FAULTS if source == "pbs" else HTTP_FAULTS)[fault]) as host:
            yield http_address(source, host, folder)


def programs_left(folder):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    listed = (folder / "pids").read_text().split() if (folder / "pids").exists() else []
    return [pid for pid in map(int, listed) if runs(pid)]
