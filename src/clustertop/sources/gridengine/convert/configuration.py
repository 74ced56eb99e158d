"""Gathers the objects of `qconf` into the snapshot's rules, and resolves each queue's exceptions."""

from collections import defaultdict
from collections.abc import Mapping

from clustertop.model.keys import other_key
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.settings import MEMORY_NAMES, Attributes, Settings, as_rules
from clustertop.sources.gridengine.values import joined, pairs

GLOBAL = "global"
"""The name of the host that stands for the whole cluster."""
_USUAL_KEYS = {"slots": "cpu", "gpu": "gpu"}


class Configuration:
    def __init__(self, records: wire.Records) -> None:
        objects: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        self._exceptions: defaultdict[str, dict[str, Attributes]] = defaultdict(dict)
        for found in records.objects:
            if found.where:
                self._exceptions[found.name][found.where] = found.attributes
            else:
                objects[found.kind].setdefault(found.name, {}).update(found.attributes)
        self.hosts, self.queues = objects.pop("host", {}), objects.pop("queue", {})
        self.has_complexes = bool(objects["complex"])
        if not self.has_complexes:
            objects["complex"] = _complexes_shown(records)
            objects["cluster"].setdefault(GLOBAL, {})["complexes_missing"] = "true"
        objects["complex"].setdefault("slots", {"consumable": "YES"})
        self._add_keys(objects["complex"], records)
        shown = next((host.values for host in records.hosts or () if host.name == GLOBAL), {})
        everywhere = joined((shown | self.capacities(GLOBAL)).items())
        objects["host"] = {GLOBAL: self.hosts.get(GLOBAL, {}) | {"complex_values": everywhere}}
        objects["user"] = {name: attributes for name, attributes in objects["user"].items() if attributes}
        self.rules = as_rules((kind, name, found) for kind, named in objects.items() for name, found in named.items())
        self.settings = Settings(self.rules)

    def _add_keys(self, complexes: Mapping[str, dict[str, str]], records: wire.Records) -> None:
        on_hosts = {"slots"}
        for host in records.hosts or ():
            if host.name != GLOBAL:
                on_hosts.update(self.capacities(host.name))
                on_hosts.update(name for name, origin in host.dominance.items() if origin == "hc")
        consumables = [
            name
            for name, columns in complexes.items()
            if columns.get("consumable", "NO") != "NO" and columns.get("relop") != "EXCL"
        ]
        keys = dict(_USUAL_KEYS)
        if "memory" not in records.resource_names.values():
            keys |= dict.fromkeys(
                [name for name in MEMORY_NAMES if name in consumables and name in on_hosts][:1], "memory"
            )
        for name in consumables:
            complexes[name]["key"] = (keys | records.resource_names | {"slots": "cpu"}).get(name) or other_key(name)
            if name in on_hosts:
                complexes[name]["on_hosts"] = "true"

    def capacities(self, host: str) -> dict[str, str]:
        return pairs(self.hosts.get(host, {}).get("complex_values"))

    def of_instance(self, queue: str, host: str) -> dict[str, str]:
        """A host's own exception wins over its host group's."""
        if queue not in self.queues:
            return {"not_read": "true"}
        attributes = dict(self.queues[queue])
        for where, exception in sorted(self._exceptions[queue].items(), key=lambda item: not item[0].startswith("@")):
            applies = self.settings.is_host(where, host)
            attributes |= exception if applies else {"unread_group": where} if applies is None else {}
        return attributes


def _complexes_shown(records: wire.Records) -> dict[str, dict[str, str]]:
    """Without `qconf -sc`, qhost still tells which resources are consumed, although not how."""
    shown = {} if records.hosts else {name: {"consumable": "YES"} for name in ("gpu", *records.resource_names)}
    for host in records.hosts or ():
        for name, origin in host.dominance.items():
            if origin.endswith("c"):
                shown[name] = {"consumable": "YES", "relop": "EXCL" if name.startswith("excl") else "<="}
            else:
                shown.setdefault(name, {"type": "STRING", "relop": "=="} if origin.endswith("f") else {"relop": "<="})
    return shown | {"h_rt": {"type": "TIME"}, "hostname": {"shortcut": "h", "type": "HOST", "relop": "=="}}
