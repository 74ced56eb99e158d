"""Learns which signals matter at this site, as a forest of extremely randomized trees.

Two jobs are alike to the degree that they fall into the same leaves. The forest gives no forecast itself, so a job that
came after it was grown can still be found as a neighbour. All trees grow together, level by level, in numpy.
"""

import numpy as np
from numpy.typing import NDArray

from clustertop.analysis.forecast.signals import Floats

TREES = 20
LEVELS = 8
TRIES = 4
"""How many random splits of a node are compared."""
SAMPLE = 1_200
"""How many examples each tree is grown from."""
SMALLEST_LEAF = 5


class Forest:
    def __init__(self, signals: Floats, waits: Floats) -> None:
        # The legacy generator's stream is the same in every version of numpy.
        random = np.random.RandomState(0)
        count, width = signals.shape
        sample = min(SAMPLE, count)
        rows = random.randint(count, size=TREES * sample)
        values, starts, waits = signals.ravel(), rows * width, waits[rows]
        nodes = np.repeat(np.arange(TREES), sample)
        self._levels: list[tuple[NDArray[np.intp], Floats]] = []
        for level in range(LEVELS):
            node_count = TREES << level
            sizes, sums = np.bincount(nodes, minlength=node_count), np.bincount(nodes, waits, node_count)
            by_node, firsts = starts[nodes.astype(np.uint16).argsort(kind="stable")], sizes.cumsum() - sizes
            best_gains, best_columns = np.zeros(node_count), np.zeros(node_count, dtype=np.intp)
            best_cuts = np.full(node_count, np.inf)
            for _ in range(TRIES):
                # Each node is cut halfway between two of its own examples.
                columns = random.randint(width, size=node_count)
                picks = firsts + (random.random_sample((2, node_count)) * sizes).astype(np.intp)
                cuts = values[by_node.take(picks, mode="clip") + columns].mean(axis=0)
                is_above = values[starts + columns[nodes]] > cuts[nodes]
                above = np.bincount(nodes, is_above, node_count)
                excess = np.bincount(nodes, is_above * waits, node_count) - sums * above / sizes.clip(1)
                gains = excess**2 * sizes / (above * (sizes - above)).clip(1)
                is_better = (gains > best_gains) & (np.minimum(above, sizes - above) >= SMALLEST_LEAF)
                best_gains[is_better], best_columns[is_better] = gains[is_better], columns[is_better]
                best_cuts[is_better] = cuts[is_better]
            self._levels.append((best_columns, best_cuts))
            nodes = 2 * nodes + (values[starts + best_columns[nodes]] > best_cuts[nodes])

    def leaves(self, signals: Floats) -> NDArray[np.uint8]:
        """For each tree, the leaf of each row."""
        count, width = signals.shape
        nodes = np.repeat(np.arange(TREES)[:, None], count, axis=1)
        values, starts = signals.ravel(), np.arange(count) * width
        for columns, cuts in self._levels:
            nodes = 2 * nodes + (values[starts + columns[nodes]] > cuts[nodes])
        return (nodes % (1 << LEVELS)).astype(np.uint8)
