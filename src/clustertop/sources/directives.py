"""Sets options in the directives of a batch script, and leaves every other line as it is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from clustertop.model.request import NativeOption


class Directives:
    def __init__(self, text: str, prefix: str, options: Sequence[NativeOption], bare_value: str | None = None) -> None:
        """`options` are all those of the script.

        `bare_value` is the pattern of a directive that begins with the value of the option before it, if one may.
        """
        self._bare_value = bare_value
        self._lines, self._prefix = text.split("\n"), prefix
        self._options_on_line = Counter(option.line for option in options)
        self._added: dict[int, list[str]] = {}

    def set(self, words: Mapping[str, str], among: Sequence[NativeOption]) -> None:
        """Takes the new text of options by their names. `among` are the options of one job or component.

        An option that has a line to itself is replaced there. Otherwise it is added after the others, where it wins.
        """
        last = {option.name: option.line for option in among}
        for name, text in words.items():
            line = last.get(name)
            if line and self._options_on_line[line] == 1 and not self._is_continued(line):
                comment = re.search(r"\s+#.*", self._lines[line - 1].strip())
                self._lines[line - 1] = f"{self._prefix} {text}{comment[0] if comment else ''}"
            else:
                line = max((option.line or 1 for option in among), default=1)
                while self._is_continued(line) and line < len(self._lines):
                    line += 1
                self._added.setdefault(line, []).append(f"{self._prefix} {text}")

    def text(self) -> str:
        numbered = enumerate(self._lines, 1)
        return "\n".join(line for number, own in numbered for line in (own, *self._added.get(number, ())))

    def _is_continued(self, line: int) -> bool:
        following = next((text for text in self._lines[line:] if text.startswith(self._prefix)), "")
        return self._lines[line - 1].endswith("\\") or bool(self._bare_value and re.match(self._bare_value, following))
