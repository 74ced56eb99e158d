"""Saved `kubectl get ... -o json` and `-o yaml`, and `kubectl get --raw` lists."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Raw, Struct, field, json

from clustertop.model import Gap, Notice, SourceError
from clustertop.sources.decoding import decode_json, json_documents
from clustertop.sources.document import Document
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.lists import Listing, ListMeta, decoder

_SAVE_ALL = "save `kubectl get nodes,pods -A -o json`"
_JSON = re.compile(r'"apiVersion"\s*:\s*"')
_YAML = re.compile(r"\A(?:(?:#.*|---\s*?)\n+)*(?:apiVersion: |kind: |items:\s+- apiVersion: )")
# A kubeconfig, and a saved refusal
_NO_OBJECTS = re.compile(
    r'^(?:current-context: |kind: Config$| {0,4}"current-context":)|\A\{\s*"kind":\s*"Status"', re.MULTILINE
)


class _Envelope(Struct):
    kind: str = ""
    items: list[Raw] | None = None
    metadata: ListMeta = field(default_factory=ListMeta)


class _Item(Struct):
    kind: str = ""


def recognises(document: Document) -> bool:
    return bool((_JSON if document.is_json else _YAML).search(document.head)) and not _NO_OBJECTS.search(document.head)


def read(documents: Sequence[Document]) -> wire.Records:
    listings: dict[str, Listing] = {}
    incomplete, times = set(), []
    for document in sorted(documents, key=lambda each: each.modified_at):
        for kind, items, has_more in _groups(document):
            if kind in wire.KINDS:
                if kind not in listings:
                    listings[kind] = Listing(kind)
                listings[kind].add_each(items, document.name)
                times.append(document.modified_at)
                if has_more:
                    incomplete.add(kind)
    if not listings.keys() & {"Node", "Pod"}:
        raise SourceError("unreadable", f"{documents[0].name} holds no Kubernetes nodes or pods; {_SAVE_ALL}")
    records = wire.Records(observed_at=min(times), incomplete=sorted(incomplete))
    for listing in listings.values():
        # An object that was saved twice counts once, as the newer file has it.
        listing.objects = list(
            {(each.metadata.namespace, each.metadata.name): each for each in listing.objects}.values()
        )
        listing.store(records)
    records.notices += _note_gaps(records)
    return records


def _groups(document: Document) -> Iterator[tuple[str, Sequence[Raw], bool]]:
    """(kind, objects, whether the list goes on)."""
    if document.is_json:
        parts = json_documents(document.data, document.name)
    else:
        from clustertop.sources.yaml_reader import read_yaml

        found = read_yaml(document.data, document.name, appended=True)
        parts = [Raw(json.encode(part)) for part in found if isinstance(part, dict)]
    for part in parts:
        if bytes(memoryview(part)[:1]) == b"[":  # `jq .items`
            envelope = _Envelope("List", decode_json(part, decoder(list[Raw]), document.name))
        else:
            envelope = decode_json(part, decoder(_Envelope), document.name)
        has_more = bool(envelope.metadata.next_page)
        if envelope.kind == "List":
            for item in envelope.items or ():
                yield decode_json(item, decoder(_Item), document.name).kind, [item], has_more
        elif envelope.kind.endswith("List"):
            yield envelope.kind.removesuffix("List"), envelope.items or (), has_more
        elif not envelope.kind and envelope.items:
            # kubectl writes a list's kind last, and YAML that was cut off is still YAML.
            raise SourceError("unreadable", f"{document.name} was cut off before the end of its list; save it again")
        else:
            yield envelope.kind, [part], False


def _note_gaps(records: wire.Records) -> Iterator[Notice]:
    if records.nodes is None:
        yield Gap.NODES_MISSING.notice(f"the saved output has no nodes, so capacity is unknown; {_SAVE_ALL}")
    elif "Node" in records.incomplete:
        yield Gap.NODES_INCOMPLETE.notice(f"the saved node list is only one page of a longer one; {_SAVE_ALL}")
    if records.pods is None:
        yield Gap.JOBS_MISSING.notice(f"the saved output has no pods, so what is free is unknown; {_SAVE_ALL}")
    elif "Pod" in records.incomplete:
        yield Gap.JOBS_INCOMPLETE.notice(f"the saved pod list is only one page of a longer one; {_SAVE_ALL}")
    elif records.nodes and len(names := {pod.metadata.namespace for pod in records.pods}) == 1:
        message = f"every saved pod is in the namespace {(name := names.pop())}"
        # Where real kubelets run, so do system pods: a list without them was not of all namespaces.
        if name != "kube-system" and any(
            each.status.node_info and each.status.node_info.kubelet_version for each in records.nodes
        ):
            records.incomplete.append("Pod")
            yield Gap.JOBS_INCOMPLETE.notice(f"{message}, so what is free is unknown; {_SAVE_ALL}")
        else:
            yield Notice("one_namespace", f"{message}; if they were saved without -A, free is too high")
    uses_dra = any(pod.spec.resource_claims for pod in records.pods or ())
    if (uses_dra and records.slices is None) or ((uses_dra or records.slices) and records.claims is None):
        command = "kubectl get resourceslices,resourceclaims,deviceclasses -A -o json"
        yield Notice("dra_unavailable", f"DRA devices or their claims are missing; also save `{command}`")
