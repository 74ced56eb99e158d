"""Prints the nodes with free GPUs, and where a two-GPU job could start.

Run it as `python examples/free_gpus.py [ADDRESS ...]`. Without an address it reads the invented fleet.
"""

import sys

import clustertop

reports = clustertop.collect(*(sys.argv[1:] or ["demo:"]), timeout=30)

for report in reports:
    if report.snapshot is None:
        print(f"{report.cluster} is down: {report.error}")
        continue
    for node in report.snapshot.nodes or ():
        for key, ledger in node.resources.items():
            # None means unknown, which is not the same as none.
            if key.partition("/")[0] == "gpu" and ledger.free != 0:
                free = "?" if ledger.free is None else ledger.free
                print(f"{report.cluster} {node.name}: {free} of {ledger.total} {key} free")

answer = clustertop.fit(reports, clustertop.Request(resources={"gpu": 2, "cpu": 8000}))
print(f"Two GPUs and eight cores: {answer.verdict}")
for place in answer.places[:3]:
    print(f"  {place.cluster}: {', '.join(place.nodes)}")
