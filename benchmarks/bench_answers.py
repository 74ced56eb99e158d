"""`usage`, `nodes --problems`, `nodes NAME -d` and `idle`, against decoding the Snapshot with msgspec."""

from collections.abc import Callable

from msgspec import json, structs

from benchmarks.measure import cpu_seconds, heading, verdict
from clustertop import Snapshot, collect
from clustertop.analysis.idle import survey
from clustertop.analysis.selection import NO_FILTERS, Filters
from clustertop.analysis.status import Measured
from clustertop.analysis.usage import GROUPINGS
from clustertop.answers.declarations import Context
from clustertop.answers.idle import idle_rows
from clustertop.answers.node_details import NODE_DETAILS
from clustertop.answers.problems import PROBLEMS
from clustertop.answers.usage import USAGE
from clustertop.model.measurement import Measurement


def main() -> None:
    (report,) = collect("demo:?nodes=5000&clusters=1&small_jobs=28", timeout=600)
    data, decoder = json.encode(report.snapshot), json.Decoder(Snapshot)
    snapshot = decoder.decode(data)  # unlike the generated one, its jobs share nothing
    reports, nodes = [structs.replace(report, snapshot=snapshot)], snapshot.nodes or ()
    history = [
        Measurement(hosts=(node.name,), index=card.index, now=busy, peak=busy, seconds=1800)
        for node in nodes
        for card in node.devices or ()
        if (busy := card.utilization) is not None
    ]

    def idle(measurements: list[Measurement] | None) -> object:
        return list(idle_rows("demo", snapshot, survey(snapshot, Measured(1800, measurements), 5), NO_FILTERS))

    answers: dict[str, Callable[[], object]] = {
        **{f"usage --by {by}": lambda by=by: USAGE.rows(Context(reports, parameters={"by": by})) for by in GROUPINGS},
        "nodes --problems": lambda: PROBLEMS.rows(Context(reports)),
        "nodes NAME -d": lambda: NODE_DETAILS.rows(Context(reports, Filters(names=(nodes[0].name,)))),
        "idle, single readings": lambda: idle(None),
        "idle, with history": lambda: idle(history),
    }
    heading(f"Answers on {len(nodes):,} nodes and {len(snapshot.jobs or ()):,} jobs")
    peer = cpu_seconds(lambda: decoder.decode(data))
    print(f"  msgspec decodes the Snapshot in {peer:.2f} s CPU")
    for name, answer in answers.items():
        verdict(name, cpu_seconds(answer) / peer, at_most=1)


if __name__ == "__main__":
    main()
