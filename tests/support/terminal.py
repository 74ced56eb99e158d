"""A program on a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from tests.support.programs import readable

PATIENCE = 120
_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$]*[a-zA-Z]")


class Terminal:
    def __init__(self, process, master, slave):
        self.process, self.master, self.slave = process, master, slave
        self.output, self._seen = b"", 0

    def type(self, keys):
        self._seen = len(self.output)
        os.write(self.master, keys.encode())
        return self

    def read(self, seconds):
        if ready := readable([self.master], seconds):
            self.output += os.read(self.master, 1 << 20)
        return bool(ready)

    def expect(self, text, times=1):
        """Waits until the text appears in what the program has written since the last keys were sent."""
        end = time.monotonic() + PATIENCE
        while (written := _ESCAPES.sub("", self.output[self._seen :].decode(errors="replace"))).count(text) < times:
            assert self.read(0.1) or (self.process.poll() is None and time.monotonic() < end), written[-3000:]
        return self

    def status(self):
        end = time.monotonic() + PATIENCE
        while self.read(0.05) or self.process.poll() is None:
            assert time.monotonic() < end
        return self.process.returncode

    @property
    def is_restored(self):
        modes = termios.tcgetattr(self.slave)[3]
        undone = (b"?1049l", b"?1049h"), (b"?25h", b"?25l"), (b"?1000l", b"?1000h")
        return (
            modes & termios.ECHO
            and modes & termios.ICANON
            and all(self.output.rfind(off) > self.output.rfind(on) for off, on in undone)
        )


@contextmanager
def on_terminal(*command, size=(80, 24), env=None, **streams):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
    process = subprocess.Popen(
        [str(word) for word in command],
        **{"stdin": slave, "stdout": slave, "stderr": slave} | streams,
        env=os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | (env or {}),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
    )
    try:
        yield Terminal(process, master, slave)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.wait()
        os.close(master)
        os.close(slave)
