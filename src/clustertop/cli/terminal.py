"""Writing to stdout and stderr, whatever they are connected to."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

from clustertop.model import ConfigError
from clustertop.render.cells import Tone
from clustertop.render.text import Look


def look_of(stream: TextIO, wide: bool = False) -> Look:
    terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    columns = os.environ.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else 0
    if not width and stream.isatty():
        with suppress(OSError):
            width = os.get_terminal_size(stream.fileno()).columns
    plain_locale = os.environ.get("LC_ALL") in ("C", "POSIX")  # Python writes UTF-8 there all the same
    return Look(
        width=max(20, width or 80),
        wide=wide,
        terminal=terminal,
        colour=terminal and not os.environ.get("NO_COLOR"),
        unicode=(stream.encoding or "").lower().startswith("utf") and not (terminal and plain_locale),
    )


def write_lines(lines: Iterable[str]) -> bool:
    """False once nobody reads any more."""
    return _write(sys.stdout, "".join(f"{line}\n" for line in lines), sys.stdout.encoding)


def write_data(text: str | Iterator[str]) -> bool:
    """JSON, YAML and CSV are UTF-8 in every locale. Pieces are made only while somebody reads them."""
    return all(_write(sys.stdout, piece, "utf-8") for piece in ([text] if isinstance(text, str) else text))


def tell(message: str, tone: Tone | None = None) -> None:
    """A line on stderr, wrapped only for a person's terminal."""
    look = look_of(sys.stderr)
    lines = look.wrap(message, tone) if look.terminal else [look.spell(message)]
    with suppress(ConfigError):
        _write(sys.stderr, "".join(f"{line}\n" for line in lines), sys.stderr.encoding)


def _write(stream: TextIO, text: str, encoding: str) -> bool:
    try:
        stream.flush()
        unwritten = memoryview(text.encode(encoding, "replace"))
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[stream.buffer.write(unwritten) :]
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would fail again on exit
        if not isinstance(error, BrokenPipeError):  # `| head` has what it wanted
            raise ConfigError(f"cannot write the output ({error.strerror}); send it elsewhere") from None
        return False
    return True
