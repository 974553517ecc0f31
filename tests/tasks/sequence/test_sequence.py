import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from hcjax._src.core.modules import init
from hcjax._src.nn.tokens import TokenLinear, TokenNetwork
from tests import toys


def random_params(module, x):
    y, start = np.zeros(len(x.mask), int), functools.partial(init, module)
    return toys.randomize(jax.eval_shape(start, jax.random.key(0), x, y), 0)


def plain_score(params, x, y, order, input_order, scale):
    """w·Φ(x, y), one feature at a time. 0 stands for either end."""
    weights, score = params["params"], 0.0
    shape = lambda size: (4,) * size  # noqa: E731
    padded = lambda size: [0] * (size - 1) + [a + 1 for a in y] + [0] * (size - 1)  # noqa: E731
    for size in range(1, input_order + 2):
        layer = weights[f"tokens_{size - 1}"]
        for t in range(len(y)):
            start = t + size - 1 - size // 2
            column = np.ravel_multi_index(
                padded(size)[start : start + size], shape(size)
            )
            score += x.dense[t] @ layer["kernel"][:, column] + layer["bias"][column]
    # The shorter n-grams are the ends of the longest.
    labels = padded(order + 1)
    for stop, size in itertools.product(
        range(order + 1, len(labels) + 1), range(2, order + 2)
    ):
        score += (
            scale
            * weights[f"ngrams_{size}"].reshape(shape(size))[
                tuple(labels[stop - size : stop])
            ]
        )
    return score


@pytest.mark.parametrize(("order", "input_order"), [(0, 0), (1, 1), (2, 0), (3, 2)])
def test_the_ranker_is_a_linear_function_of_ngram_counts(order, input_order):
    x = toys.tokens([1] * 4)
    module = hcjax.models.SequenceRanker(
        3, order=order, input_order=input_order, ngram_scale=2.0
    )
    params = random_params(module, x)
    ranker = hcjax.bind(module, params)
    outputs = np.array(list(itertools.product(range(3), repeat=4)))
    scores = jax.jit(jax.vmap(lambda y: ranker.score(ranker.encode(x), y)))(outputs)
    expected = [
        plain_score(params, jax.device_get(x), y, order, input_order, 2)
        for y in outputs
    ]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_large_ngram_tables_are_hashed_and_still_factor():
    x, labels = toys.tokens([1] * 5), 200
    module = hcjax.models.SequenceRanker(labels, order=4)
    params = random_params(module, x)
    assert max(array.size for array in jax.tree.leaves(params)) == 2**20
    fifth = params["params"]["ngrams_5"]
    params = jax.tree.map(np.zeros_like, params)
    params["params"]["ngrams_5"] = fifth
    ranker = hcjax.bind(module, params)
    space = hcjax.lds(hcjax.tasks.sequence(labels), toys.random_policy(x, labels))

    @jax.jit
    def scores(space, ranker):
        candidates = space.expand(space.encode(x), space.init(space.encode(x)))
        encoded = ranker.encode(x)
        general = jax.vmap(lambda y: ranker.score(encoded, y))(
            toys.all_nodes(candidates).output
        )
        return (
            candidates.sum_factors(ranker.factors(encoded)),
            general,
            candidates.valid,
        )

    fast, general, valid = jax.device_get(scores(space, ranker))
    np.testing.assert_allclose(fast[valid], general[valid], atol=1e-4)
    assert len(np.unique(general[valid])) == valid.sum()


def test_dense_and_sparse_features_add_up():
    ids, values = np.array([[1, 3, 0], [2, 2, 0]]), np.array([[1, -2, 7], [0.5, 1, 7]])
    x = toys.tokens([1, 1])._replace(sparse=hcjax.Sparse(ids, values))
    layer = TokenLinear(2, num_features=3)
    params = toys.randomize(layer.init(jax.random.key(0), x), 0)
    table, dense = params["sparse"]["table"], params["params"]
    sparse = np.stack([table[1] - 2 * table[3], 1.5 * table[2]])
    expected = x.dense @ dense["kernel"] + dense["bias"] + sparse
    np.testing.assert_allclose(layer.apply(params, x), expected, atol=1e-5)


@pytest.mark.parametrize("shared", [True, False])
def test_labels_share_a_hidden_layer_only_if_asked(shared):
    x, network = toys.tokens([1] * 9), TokenNetwork(3, hidden=4, shared=shared)
    params = network.init(jax.random.key(0), x)
    used = [
        jax.grad(lambda p, k=k: network.apply(p, x)[:, k].sum())(params)["params"][
            "TokenLinear_0"
        ]["kernel"]
        != 0
        for k in range(2)
    ]
    assert used[0].any()
    assert (used[0] & used[1]).any() == shared


def test_dropout_needs_a_key():
    x, y = toys.tokens([1] * 4), jnp.zeros(4, int)
    module = hcjax.models.SequenceRanker(3, dropout=0.5)
    params = random_params(module, x)
    scorers = [hcjax.bind(module.clone(dropout=0), params), hcjax.bind(module, params)]
    scorers.append(hcjax.bind(module, params, jax.random.key(0)))
    plain, predicting, training = (s.score(s.encode(x), y) for s in scorers)
    assert plain == predicting != training
