import itertools

import jax
import numpy as np
import pytest

import hcjax
from hcjax import models, tasks
from hcjax._src.core.task import observe
from hcjax._src.io import spans
from tests import toys
from tests.tasks.labelling import (
    K,
)


@pytest.mark.parametrize("scheme", ["iob2", "bioes"])
def test_easy_first_allows_just_the_labels_that_some_valid_output_has(scheme):
    names = [
        "O",
        *(f"{r}-{k}" for r in ("BI" if scheme == "iob2" else "BIES") for k in "ab"),
    ]
    task = tasks.easy_first(len(names), transitions=spans.transitions(names, scheme))
    spelled = {
        y: [names[i] for i in y] for y in itertools.product(range(len(names)), repeat=4)
    }
    valid = np.array(
        [y for y, words in spelled.items() if spans.repair(words, scheme) == words]
    )
    x, rng = toys.tokens([1, 1, 1, 1, 0]), np.random.default_rng(0)
    allows = jax.jit(lambda y: observe(task, x, y).allowed)
    for whole in valid[rng.integers(len(valid), size=30)]:
        y = np.where(rng.random(4) < 0.5, whole, -1)
        fits = valid[((valid == y) | (y < 0)).all(axis=1)]
        expected = np.eye(len(names), dtype=bool)[fits].any(axis=0) & (y < 0)[:, None]
        assert allows(np.append(y, -1)).tolist() == [
            *expected.ravel(),
            *[False] * len(names),
        ]


def test_easy_first_learns_to_start_where_the_evidence_is():
    # All of a sequence has one label, which only one token shows.
    rng = np.random.default_rng(0)
    labels = np.tile(rng.integers(K, size=(300, 1)), 6)
    shown = np.arange(6) == rng.integers(6, size=(300, 1))
    data = (
        hcjax.Tokens(labels >= 0, np.eye(K, dtype="f")[labels] * shown[..., None]),
        hcjax.Gold(labels, np.ones((300, 6), "f")),
    )

    def errors(task, module):
        recipe = hcjax.Recipe(task=task, policy=hcjax.Learner(module, epochs=15))
        return recipe.evaluate(recipe.train(jax.random.key(0), data), data)["loss"]

    assert errors(tasks.easy_first(K), models.EasyFirstPolicy(K)) == 0
    assert errors(tasks.sequence(K), models.SequencePolicy(K)) > 1
