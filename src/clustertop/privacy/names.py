"""Stand-ins for each kind of text.

They are numbered in the order in which names turn up. Nothing of a name goes into its stand-in, so there is no key
to leak and no guess that could be checked.
"""

import re
from collections import defaultdict
from functools import cache, partial

from clustertop.privacy.rules import Derived, Entries, Fields, Omitted, but
from clustertop.privacy.words import WORD, is_figure, is_hardware_word, is_keyword

_ADDRESS = re.compile(r"[0-9]+(?:\.[0-9]+){3}|\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]?", re.IGNORECASE)
_WITH_PORT = re.compile(r"([^:]+|\[.*\])(:[0-9]{1,5})")
_JOB_NUMBER = re.compile(r"([0-9-](?:[0-9_+,:%\[\]-]|\.\.\.)*+)(?:\.(.+))?")
_VERSION = re.compile(r"v?[0-9]{1,4}(?:\.[0-9]{1,4}){1,3}")
_PLAIN_VALUE = re.compile(r"true|false|[0-9]{1,3}", re.IGNORECASE)


class Names:
    """One capture's stand-ins, shared by all of its clusters."""

    def __init__(self, scheduler_words: frozenset[str]) -> None:
        self._scheduler_words = scheduler_words
        self._stand_ins: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.account = partial(self.of, "account")
        self.hardware = cache(partial(WORD.sub, self._hardware_word))
        """Hides the name of a resource or a model word by word, so that its key still follows from its native name."""
        self.job = partial(self.of, "job")
        self.name = partial(self.of, "name")
        self.text = partial(self.of, "text")
        self.uuid = partial(self.of, "uuid")
        # Schedulers give root rights of its own, and every site has one.
        self.user = but("root", partial(self.of, "user"))
        self.group = but("root", partial(self.of, "group"))

    def of(self, kind: str, text: str) -> str:
        """Returns the stand-in for a text of this kind, such as `user-3`. The same text always gets the same one."""
        if not text:
            return text
        stand_ins = self._stand_ins[kind]
        if text not in stand_ins:
            stand_ins[text] = f"{kind}-{len(stand_ins) + 1}"
        return stand_ins[text]

    def cluster(self, text: str) -> str:
        return self.of("cluster", text)

    def queue(self, text: str) -> str:
        return self.of("queue", text)

    def label(self, text: str) -> str:
        return self.of("label", text)

    def host(self, text: str) -> str:
        """Hides a host. Its short name stays the start of its full name, because schedulers mix the two."""
        if with_port := _WITH_PORT.fullmatch(text):
            return self.host(with_port[1]) + with_port[2]
        if _ADDRESS.fullmatch(text):
            return self.of("address", text.strip("[]").lower())
        short, dot, domain = text.partition(".")
        return self._in_any_case("host", short) + dot + self._in_any_case("domain", domain)

    def value(self, text: str) -> str:
        """Hides a label's value, unless it is a boolean or a small number."""
        return text if _PLAIN_VALUE.fullmatch(text) else self._in_any_case("value", text)

    def job_id(self, text: str) -> str:
        """Keeps a serial number, which says nothing of its owner, but hides the server's host in `7[2].head`."""
        if not (number := _JOB_NUMBER.fullmatch(text)):
            return self.job(text)
        return f"{number[1]}.{self.host(number[2])}" if number[2] else text

    def selector(self, text: str) -> str:
        """A device is picked by a number, which stays, or by a UUID."""
        return text if _PLAIN_VALUE.fullmatch(text) else self.uuid(text)

    def login(self, command: str) -> str:
        return f"ssh {self.of('login', command)}"

    def is_keyword(self, text: str) -> bool:
        return is_keyword(text, self._scheduler_words)

    def keyword(self, text: str) -> str:
        return text if self.is_keyword(text) else self.of("word", text)

    def figure(self, text: str) -> str:
        """Keeps a figure and hides other text. Text that could not be read as a figure still cannot afterwards."""
        return text if is_figure(text) else self.keyword(text)

    def version(self, text: str) -> str:
        """Keeps only the number of a version, since a site's own build has the site's name after it."""
        return number[0] if (number := _VERSION.search(text)) else self.text(text)

    def message(self, code: str, text: str) -> str:
        """Hides a notice's message. Our own messages are hidden too, since they quote names, paths and servers."""
        return f"{self.keyword(code).replace('_', ' ')} ({self.text(text)})"

    def is_public_hardware(self, word: str) -> bool:
        return is_hardware_word(word)

    def _hardware_word(self, word: re.Match[str]) -> str:
        """Hides one word of a hardware name. The stand-in has no hyphen, since it must be one word too."""
        return word[0] if self.is_public_hardware(word[0]) else self._in_any_case("custom", word[0]).replace("-", "")

    def _in_any_case(self, kind: str, text: str) -> str:
        """Returns a stand-in such that texts which differ only in case still differ only in case."""
        stand_in = self.of(kind, text.lower())
        return stand_in if text == text.lower() else stand_in.capitalize()


def notice_rules(names: Names) -> Fields:
    return {"code": names.keyword, "message": Derived(lambda notice: names.message(notice.code, notice.message))}


def viewer_rules(names: Names) -> Fields:
    own: Fields = {"user": names.user, "queue": names.queue, "groups": names.group, "accounts": names.account}
    return {**own, "other_users": names.user, "other_queues": names.queue}


def base_rules(names: Names) -> Fields:
    """Returns the rules for the fields that every source's records have."""
    return {
        "notices": notice_rules(names),
        "resource_names": Entries(names.hardware, names.hardware),
        # Numbered stand-ins would make the clusters of two captures look like one.
        "identity": Omitted(),
        "fingerprints": Omitted(),
    }
