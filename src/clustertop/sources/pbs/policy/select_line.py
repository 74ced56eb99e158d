"""A placement as OpenPBS's `-l select=... -l place=...`."""

from collections import Counter

from clustertop.model import NODE_NAME, Constraint, Node
from clustertop.model.keys import class_of, is_accelerator, model_of
from clustertop.model.units import CORE
from clustertop.policy import Placement
from clustertop.sources.pbs.job_options import SYNTAX
from clustertop.sources.pbs.job_shape import WITHOUT_SELECT
from clustertop.sources.pbs.placing import Place
from clustertop.sources.pbs.policy.lines import Piece, as_written, pieces_of, size_text
from clustertop.sources.pbs.wire.values import GPU_MODEL_NAMES, words


def select_options(placement: Placement) -> dict[str, str]:
    if own := as_written(placement, ("select", "place", *WITHOUT_SELECT)):
        return own
    pieces = list(pieces_of(placement))
    select = {"-l select": "+".join(chunk for piece in pieces for chunk in _chunks(piece, placement))}
    parts = placement.request.all_parts()
    written = Place.parse(placement.request.native_options(SYNTAX).get("-l place", ""))
    hosts = Counter(host for piece in pieces for host in piece.hosts)
    is_spread = any(part.fewest_nodes > 1 for part in parts) and sum(piece.times for piece in pieces) == len(hosts)
    is_packed = parts[0].within == NODE_NAME
    unbound = "free" if len(parts) > 1 else ""
    place = Place(
        "scatter" if is_spread else "pack" if is_packed else unbound,
        {"node": "excl", "host": "exclhost", None: written.sharing}[parts[0].exclusive],
        written.group,
    )
    return select if place == Place() else {**select, "-l place": str(place)}


def _chunks(piece: Piece, placement: Placement) -> list[str]:
    amounts = {"ncpus": str(max(1, piece.amounts.get("cpu", 0) // CORE))}
    if placement.request.tasks_per_node > 1:
        amounts["mpiprocs"] = str(placement.request.tasks_per_node)
    devices: Counter[str] = Counter()
    for key, amount in piece.amounts.items():
        if is_accelerator(key):
            devices[_native_name(key, piece.nodes[0])] += amount
        elif amount and key == "memory":
            amounts["mem"] = size_text(amount)
        elif amount and (name := model_of(key)):
            info = piece.nodes[0].resource_info.get(key)
            amounts[name] = size_text(amount) if info and info.unit == "bytes" else str(amount)
    items = [f"{name}={amount}" for name, amount in {**amounts, **devices}.items()]
    terms = _terms(piece, must_name_model=placement.must_name_model and any(devices.values()))
    if terms is None or placement.must_name_nodes:
        return [
            ":".join([str(times), *items, *_terms_to_keep(piece), f"host={host}"])
            for host, times in piece.hosts.items()
        ]
    return [":".join([str(piece.times), *items, *terms])]


def _native_name(key: str, node: Node) -> str:
    names = (info.native_name for own, info in node.resource_info.items() if key in (own, class_of(own)))
    return next(filter(None, names), f"n{class_of(key)}s")


def _terms(piece: Piece, *, must_name_model: bool) -> list[str] | None:
    """The `name=value` terms that get the job such nodes as these. `None` if only the nodes' names will do."""
    for_model = []
    if must_name_model:
        labels = piece.nodes[0].labels
        name = next((name for name in GPU_MODEL_NAMES if name in labels), None)
        if name is None or "," in labels[name] or any(node.labels.get(name) != labels[name] for node in piece.nodes):
            return None
        for_model = [f"{name}={labels[name]}"]
    for choice in piece.constraints or [()]:
        terms = [_term(constraint, piece) for constraint in choice]
        if None not in terms:
            return list(dict.fromkeys([*filter(None, terms), *for_model]))
    return None


def _terms_to_keep(piece: Piece) -> list[str]:
    """A term that is an amount must stay beside a host's name, or the job would not get it."""
    offered = {info.native_name for info in piece.nodes[0].resource_info.values()}
    terms = (term for choice in piece.constraints[:1] for term in choice)
    return [f"{term.label}={term.values[0]}" for term in terms if term.label in offered and term.values]


def _term(constraint: Constraint, piece: Piece) -> str | None:
    name = constraint.label
    if constraint.operator == "exists":
        values = {node.labels.get(name, "").lower() for node in piece.nodes}
        resource, dot, member = name.partition(".")
        return None if values != {"true"} else f"{resource}={member}" if dot else f"{name}=True"
    if constraint.operator != "in" or name == NODE_NAME:
        return None
    for value in constraint.values:
        # Where there is one choice of one value, the nodes were found by it.
        is_only = len(piece.constraints) == len(constraint.values) == 1
        if is_only or all(value in words(node.labels.get(name, "")) for node in piece.nodes):
            return f"{name}={value}"
    return None
