import functools

import jax
import numpy as np
import pytest

import hcjax
from hcjax import models, tasks
from tests import toys
from tests.tasks.labelling import (
    GRID,
    K,
    gold,
    played,
)


def test_the_grid_policy_sees_the_labels_to_the_left_and_above():
    labels = gold(12).labels
    y, ((_, beside), _) = played(tasks.grid(K), GRID, labels)
    padded = np.pad(labels.reshape(3, 4), ((1, 0), (1, 0)), constant_values=-1)
    assert y.tolist() == labels.tolist()
    np.testing.assert_equal(
        beside.T, [padded[1:, :-1].ravel(), padded[:-1, 1:].ravel()]
    )


def test_the_grid_ranker_sums_patches_pairs_and_triples():
    y, module = gold(12).labels, models.GridRanker(K)
    init = functools.partial(module.init, method="encode")
    params = toys.randomize(jax.eval_shape(init, jax.random.key(0), GRID), 0)
    patches, borders = jax.device_get(GRID[:2])
    p, labels = params["params"], y.reshape(3, 4)
    linear, expected = p["StackedLayer_0"]["TokenLinear_0"], 0
    for r, c in np.ndindex(3, 4):
        expected += (patches[r, c] @ linear["kernel"] + linear["bias"])[labels[r, c]]
        for axis, (name, line) in enumerate(
            [("rows", labels[r, : c + 1]), ("columns", labels[: r + 1, c])]
        ):
            for n in range(2, min(len(line), 3) + 1):
                expected += p[f"{name}_{n}"].reshape([1 + K] * n)[tuple(1 + line[-n:])]
            if len(line) > 1:
                expected += (borders[r, c, axis] @ p[name]["kernel"]).reshape(K, K)[
                    tuple(line[-2:])
                ]
    scorer = hcjax.bind(module, params)
    found = jax.jit(lambda s, y: s.score(s.encode(GRID), y))(scorer, y)
    assert found == pytest.approx(float(expected), abs=1e-4)
