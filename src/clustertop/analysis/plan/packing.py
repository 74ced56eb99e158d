"""The nodes that a scheduler with a calendar picks, which decide what is left for the jobs behind."""

from collections.abc import Sequence
from itertools import groupby

from clustertop.analysis.judge.layouts import Room
from clustertop.model.part import Part


def tightest(part: Part, rooms: Sequence[tuple[int, Room]]) -> list[Room]:
    """Picks from runs of neighbouring nodes: the smallest run that is enough, or else the largest, and so on.

    Nodes with more of the job's accelerators free come first. In a run it takes the nodes in their order, or the
    tightest if one will do. `rooms` come with their positions in the snapshot, and in that order.
    """
    neighbours = groupby(enumerate(rooms), key=lambda entry: (entry[1][0] - entry[0], _free_devices(entry[1][1])))
    runs = [[room for _, (_, room) in run] for _, run in neighbours]
    chosen: list[Room] = []
    nodes, tasks = part.fewest_nodes, part.fewest_tasks
    while runs and (nodes > 0 or tasks > 0):
        most_devices = max(_free_devices(run[0]) for run in runs)
        favoured = [run for run in runs if _free_devices(run[0]) == most_devices]
        enough = [run for run in favoured if len(run) >= nodes and sum(room.tasks for room in run) >= tasks]
        run = min(enough, key=_free_cpus) if enough else max(favoured, key=_free_cpus)
        runs = [other for other in runs if other is not run]
        if nodes <= 1 and (alone := [[room] for room in run if room.tasks >= tasks]):
            run = min(alone, key=_free_cpus)
        for room in run:
            if nodes > 0 or tasks > 0:
                chosen.append(room)
                nodes, tasks = nodes - 1, tasks - room.tasks
    return chosen


def _free_devices(room: Room) -> int:
    return sum(supply.free for need, supply in zip(room.fit.needs, room.fit.supplies, strict=True) if need.accelerator)


def _free_cpus(rooms: Sequence[Room]) -> int:
    return sum(ledger.free or 0 for room in rooms if (ledger := room.fit.node.resources.get("cpu")))
