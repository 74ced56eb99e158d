"""Prints how many whole GPUs each user holds on each cluster, as a pandas table.

Run it as `python examples/with_pandas.py [ADDRESS ...]`. Without an address it reads the invented fleet.
"""

import sys

import pandas as pd

import clustertop

try:
    rows = clustertop.table("usage", sys.argv[1:] or "demo:", by="owner")
except clustertop.IncompleteError as error:
    sys.exit(f"error: {error}")

usage = pd.DataFrame(rows, columns=rows.columns)
usage = usage[usage["resource"].str.match("gpu(/|$)", na=False)].astype({"allocated": "Int64"})
# pandas would otherwise add an unknown figure up as zero.
held = usage.groupby(["name", "cluster"])["allocated"].agg(lambda figures: figures.sum(skipna=False))
print(held.unstack(fill_value=0).to_string())
