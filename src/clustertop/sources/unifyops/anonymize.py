"""What the text in a centre's records holds, for `capture --anonymize`."""

from clustertop.sources.anonymizing.names import Names, base_rules, but, hardware
from clustertop.sources.anonymizing.rules import Fields
from clustertop.sources.unifyops import wire

_SIZE_UNIT = r"(?i)(kilo|mega|giga|tera|peta|exa)?bytes?|[kmgtpe]i?b?"


def rules(names: Names, records: wire.Records) -> Fields:
    figure: Fields = {"unit": but(_SIZE_UNIT, names.keyword), "value": names.figure}
    return {
        **base_rules(names),
        "resources": {"name": hardware, "total": figure, "available": figure},
        "unread": hardware,
    }
