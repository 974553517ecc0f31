import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import hcjax
from hcjax._src.training import batches
from hcjax._src.training.fit import fit
from tests import toys

KEY = jax.random.key(0)
START = {"params": {"table": jnp.zeros(1)}}


def squared(scorer, key, target):
    return (scorer.score(None, 0) - target) ** 2 / 2


def mean_learner(**settings):
    return hcjax.Learner(toys.Table((1,)), optax.sgd(0.1), **settings)


@pytest.mark.parametrize("l2", [0.0, 7.0])
def test_it_minimises_the_penalised_sum_whatever_pads_a_batch(l2):
    targets = np.arange(7.0)
    learner = mean_learner(epochs=200, batch_size=4, l2=l2)
    table = fit(KEY, learner, START, squared, targets)["params"]["table"]
    np.testing.assert_allclose(table, targets.sum() / (7 + l2), atol=0.05)


def test_early_stopping_keeps_the_best_epoch():
    seen, reports = [], []

    def validate(params):
        seen.append(float(params["params"]["table"][0]))
        return abs(len(seen) - 3)

    learner = mean_learner(
        epochs=20, patience=2, report=lambda m: reports.append(m["fraction"])
    )
    params = fit(KEY, learner, START, squared, np.ones(32), validate)
    assert len(set(seen)) == 5
    assert params["params"]["table"][0] == seen[2]
    assert reports == [0.05, 0.1, 0.15, 0.2, 1.0]


def test_an_epoch_reports_its_steps_and_the_gradient_s_norm():
    reports = []
    learner = mean_learner(epochs=2, decay=False, report=reports.append)
    fit(KEY, learner, START, squared, np.full(64, 5.0))
    # Each step takes a tenth off the gradient, and an epoch's first is the sample.
    found = [(each["step"], each["gradient_norm"]) for each in reports]
    np.testing.assert_allclose(found, [(2, 5), (4, 5 * 0.9**2)], rtol=1e-6)


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(FloatingPointError):
        fit(KEY, mean_learner(), START, squared, np.array([1, np.nan]))


class Bag(nn.Module):
    collection: str

    @nn.compact
    def __call__(self, x, y):
        table = self.variable(self.collection, "table", jnp.zeros, (30, 2)).value
        return (table[x.ids] * (x.values * (x.ids > 0))[:, None]).sum(axis=0)


def regression(scorer, key, example):
    return ((scorer.score(example[0], None) - example[1]) ** 2).sum()


@pytest.mark.parametrize("optimizer", [optax.sgd(0.05), optax.adagrad(0.3)])
def test_updating_only_the_named_rows_equals_updating_all(optimizer):
    rng = np.random.default_rng(0)
    data = (
        hcjax.Sparse(rng.integers(25, size=(40, 6)), rng.random((40, 6))),
        rng.normal(size=(40, 2)),
    )
    learner, tables = hcjax.Learner(None, optimizer, epochs=3, batch_size=3), []
    for name in ("sparse", "params"):
        own = dataclasses.replace(learner, module=Bag(name))
        start = {name: {"table": jnp.zeros((30, 2))}}
        tables.append(fit(KEY, own, start, regression, data)[name]["table"])
    np.testing.assert_allclose(*tables, atol=1e-5)
    assert tables[0][1:25].all()


def test_apply_keeps_the_order_over_many_batches():
    (result,) = batches.apply(
        lambda pair: pair[0] * pair[1], (np.arange(700), np.full(700, 2))
    )
    np.testing.assert_array_equal(result, 2 * np.arange(700))


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="a row for each example"):
        batches.count((np.zeros(3), np.zeros(4)))
