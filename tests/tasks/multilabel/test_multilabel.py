import functools
import itertools

import jax
import numpy as np
import pytest
from sklearn import metrics

import hcjax
from hcjax import models, tasks
from tests.tasks.labelling import (
    ROW,
)


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        (tasks.example_f1, functools.partial(metrics.f1_score, zero_division=1)),
        (
            tasks.intersection_over_union,
            functools.partial(metrics.jaccard_score, zero_division=1),
        ),
        (tasks.exact_match, np.array_equal),
    ],
)
def test_set_losses_equal_scikit_learn_s(loss, measure):
    sets = np.array([*itertools.product((0, 1), repeat=3)])
    loss = jax.jit(loss)
    for truth, y in itertools.product(sets, sets):
        padded = hcjax.Gold(np.append(truth, -1), np.array([1, 1, 1, 0.0]))
        assert loss(None, np.append(y, 1), padded) == pytest.approx(
            1 - measure(truth, y), abs=1e-6
        )


def test_the_chain_s_threshold_and_its_one_label_at_least():
    def chosen(**settings):
        module = models.MultilabelPolicy(3, **settings)
        params = {
            "earlier": np.zeros((3, 3)),
            "layer": {"bias": np.array([3.0, 1, 2]), "kernel": np.zeros((3, 3))},
        }
        decode = jax.jit(hcjax.decode)
        return decode(task, hcjax.bind(module, {"params": params}), ROW).tolist()

    task = tasks.multilabel(3)
    assert chosen() == [0, 0, 0]
    assert chosen(nonempty=True) == [0, 1, 0]
    assert chosen(threshold=2.5) == [0, 1, 1]
