"""MUC, B³ and CEAF, as the scorer of the CoNLL-2012 task has them.

A mention that only one side has counts against that side, and singletons count.
"""

import collections
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from hcjax._src.tasks.coreference.documents import Clusters

NAMES = ("muc_f1", "b3_f1", "ceaf_f1", "mention_f1")


def figures(truths: Iterable[Clusters], found: Iterable[Clusters]) -> dict[str, float]:
    """Percentages, from counts that are summed over the documents."""
    return of_counts(np.sum([*map(counts, truths, found)], axis=0))


def of_counts(summed: np.ndarray) -> dict[str, float]:
    """The same, from a sum of `counts`."""
    parts, wholes = np.moveaxis(summed, -1, 0)
    recall, precision = (parts / np.maximum(wholes, 1)).T
    f1 = 200 * precision * recall / np.maximum(precision + recall, 1e-12)
    return {"conll_f1": f1[:3].mean(), **dict(zip(NAMES, f1, strict=True))}


def counts(truth: Clusters, found: Clusters) -> np.ndarray:
    """`[4, 2, 2]`: for each measure, for recall and precision, a part and a whole."""
    owners = {mention: k for k, cluster in enumerate(found) for mention in cluster}
    cells = collections.Counter(
        (k, owners[m])
        for k, cluster in enumerate(truth)
        for m in cluster
        if m in owners
    )
    ends, shared = np.array([*cells], int).reshape(-1, 2).T, np.array([*cells.values()])
    sizes = [np.array([*map(len, side)], int) for side in (truth, found)]
    likeness = 2 * shared / (sizes[0][ends[0]] + sizes[1][ends[1]])
    paired = _best_pairing(likeness, ends, len(truth), len(found))
    sides = [
        [
            ((shared - 1).sum(), (size - 1).sum()),
            ((shared**2 / size[own]).sum(), size.sum()),
            (paired, len(size)),
            (shared.sum(), size.sum()),
        ]
        for size, own in zip(sizes, ends, strict=True)
    ]
    return np.array(sides, float).swapaxes(0, 1)


def _best_pairing(
    gains: np.ndarray, ends: np.ndarray, rows: int, columns: int
) -> float:
    """The greatest sum of gains in a matching, with no table of all the pairs."""
    from scipy.sparse import csgraph  # slow to import, and prediction needs none of it

    if not len(gains):
        return 0.0
    costs = sparse.csr_array((2 - gains, tuple(ends)), (rows, columns))
    costs = sparse.csr_matrix(sparse.hstack([costs, 2 * sparse.eye(rows)]))  # unpaired
    return 2 * rows - costs[csgraph.min_weight_full_bipartite_matching(costs)].sum()
