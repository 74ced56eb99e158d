"""What a maker's probe is. It asks in a shell script, so that it is the same here and over one ssh connection."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from clustertop.model import SourceError
from clustertop.sources.local.wire import Host, MakerName

KILLED = 137

# A process stuck in the driver survives SIGKILL and keeps its pipe open, so sed ends each answer instead.
# An answer is printed only once it is whole, so that a tool never waits for a reader who waits for another tool.
ASK = r"""
limit=; command -v timeout >/dev/null && limit="timeout -s KILL $seconds"
ask() {
  label=$1; shift
  command -v "$1" >/dev/null || return 0
  printf '%s\n' "$({ $limit "$@"; printf '\n=end %s %s\n' "$label" $?; } 2>&1 </dev/null |
    sed '/^=end /q' | head -c "$bytes")"
}
"""
"""Defines `ask LABEL PROGRAM ARGUMENT...`, which gives no answer if the program is missing."""


class Answer(NamedTuple):
    text: str
    status: int
    """The exit status says little, because it is not 0 as soon as one card has a problem."""


Answers = Mapping[str, Answer]


class Probe(NamedTuple):
    maker: MakerName
    programs: Sequence[str]
    script: Callable[[], str]
    """Returns the shell commands that ask."""
    process_ids: Sequence[str]
    """Patterns for sed, whose group finds a process id in a line of the answers."""
    read: Callable[[Answers, bool], Host]
    """Takes the answers and whether the bus has such devices. Raises if there may be some and none is described."""


def side_by_side(commands: Sequence[str]) -> str:
    """`b | { a; cat; }` runs both at once and prints them in order."""
    *earlier, last = commands
    return " | ".join([last, *(f"{{ {command}; cat; }}" for command in reversed(earlier))])


def asking(**commands: str) -> Callable[[], str]:
    """The script that runs these commands at once, and labels each answer with its keyword."""
    return lambda: side_by_side([f"ask {label} {command}" for label, command in commands.items()])


def answers_in(output: str) -> Answers:
    parts = re.split(r"\n=end (\w+) ([0-9]{1,4})(?=\n)", f"\n{output}\n")
    labelled = zip(parts[::3], parts[1::3], parts[2::3], strict=False)
    return {label: Answer(text, int(status)) for text, label, status in labelled}


def cards_unknown(what: str, advice: str = "check the driver") -> SourceError:
    return SourceError("command_failed", what, advice)


def failed(program: str, answer: Answer, complaints: Mapping[str, str]) -> SourceError:
    """Uses our own words for a known sign, since a tool's can hold other people's command lines."""
    if answer.status == KILLED:
        return cards_unknown(f"{program} does not answer")
    otherwise = f"exit status {answer.status}" if answer.status else "it printed nothing that clustertop can read"
    cause = next((words for sign, words in complaints.items() if sign in answer.text), otherwise)
    return cards_unknown(f"{program} failed ({cause})")


def no_tool(title: str, program: str) -> SourceError:
    return cards_unknown(f"there are {title} cards but no {program}", "install it, or add it to PATH")
