"""A saved or pasted file as its reader wants it: UTF-8, plain line ends, and none of the terminal around it."""

import re
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Self

from clustertop.transport.encoding import decode_text

_HEAD_SIZE = 65_536
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[mKhl]")
# A prompt is a few words and a sign, such as `$`, `(env) me@host:~$`, `[me@host dir]#`, `PS C:\>` or an arrow.
# No word ends in a colon or holds <, =, { or ", which tells it from a line of YAML, XML, JSON or settings.
# `#$` starts a directive of a batch script, and `|` a row of a table.
_PROMPT = r'(?!- |#\$|\|)(?:[^\s<={"]{1,200}(?<!:) ){0,3}[^\s<={"]{0,200}[$#%>\u276f\u279c](?: +|$|(?<=[$>])(?=[a-z]))'
# A command that was copied without its prompt. A message has a colon, and a lone word above attributes names a record.
_BARE_COMMAND = r"""(?![^\n"']*: )[a-z][\w-]{0,80}(?: [-a-z].*|(?=\n+(?!.* = )\S))"""
# The fence of a chat message, and the warnings that `2>&1` mixes in.
_NOISE = r"```\w*|Warning: .*|[EWI]\d{4} \d\d:\d\d:.*"
_TERMINAL_LINE = re.compile(rf"^(?:{_NOISE}|{_PROMPT}(?P<typed>.*)|(?P<bare>{_BARE_COMMAND}))$", re.MULTILINE)
_SCRIPT = re.compile(r"^#(?:!|\$|[A-Z]{2})", re.MULTILINE)
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*+")


@dataclass(frozen=True)
class Document:
    name: str
    data: bytes = field(repr=False)
    modified_at: datetime
    command: str | None = field(default=None, repr=False)
    """The command line that was pasted above the output, without its prompt. It may hold a secret."""
    timezone: tzinfo | None = None
    """The zone of the times in it that name none, if the user said which."""

    @classmethod
    def of(cls, name: str, content: bytes, modified_at: datetime, timezone: tzinfo | None = None) -> Self:
        text = _without_padding(with_plain_line_ends(decode_text(content)))
        if "\x1b[" in text[:200]:  # It comes from `jq -C`, or from a terminal's log.
            text = _COLOUR.sub("", text)
        text, command = _without_terminal_lines(text)
        return cls(name, text.encode(), modified_at, command, timezone)

    @cached_property
    def text(self) -> str:
        return self.data.decode()

    @cached_property
    def head(self) -> str:
        """The start of the text, which is enough to recognise most files."""
        return self.data[:_HEAD_SIZE].decode(errors="ignore").lstrip()

    @property
    def is_json(self) -> bool:
        return self.head.startswith(("{", "["))


def _without_terminal_lines(text: str) -> tuple[str, str | None]:
    """Returns the output alone, and the command that stood above it.

    The middle of a file is searched only if its top shows it to be a pasted session. A script's own lines are
    commands too, so a script loses only the prompts above it.
    """
    is_script = _SCRIPT.search(text, 0, _HEAD_SIZE) is not None
    start, command, is_session = _after_blank_lines(text, 0), None, False
    while (line := _TERMINAL_LINE.match(text, start)) and not (is_script and line["bare"]):
        command = line["typed"] or line["bare"] or command
        start, is_session = _after_blank_lines(text, line.end()), True
    # Blank lines keep the line numbers in errors true, but XML allows nothing before its declaration.
    blank_lines = "" if text.startswith("<", start) else "\n" * text.count("\n", 0, start)
    text = blank_lines + text[start:]
    if is_session and not is_script:
        return _TERMINAL_LINE.sub("", text), command
    tail = text[-1000:]
    last = _TERMINAL_LINE.match(text, len(text) - len(tail) + tail.rstrip().rfind("\n") + 1)
    return (text[: last.start()] if last and not last["bare"] else text), command


def _after_blank_lines(text: str, position: int) -> int:
    blank = _BLANK_LINES.match(text, position)
    return blank.end() if blank else position


def with_plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    if "\n" not in text:
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n").replace("\r\n", "\n")  # `ssh -t` on Windows writes two carriage returns.


def _without_padding(text: str) -> str:
    """A copy from a terminal may have blanks after every line. Elsewhere a blank can be part of a wrapped value."""
    lines = [line for line in text[:4096].split("\n")[:-1] if line]
    if lines and sum(line.endswith((" ", "\t")) for line in lines) > len(lines) * 0.9:
        return "\n".join([line.rstrip(" \t") for line in text.split("\n")])
    return text
