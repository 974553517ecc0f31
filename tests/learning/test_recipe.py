import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hcjax
from hcjax._src.learning import recipe as recipes
from tests import toys

KEY = jax.random.key(0)
TRAIN, TEST = toys.words(256, 0), toys.words(256, 1)
RANKER = hcjax.Learner(hcjax.models.SequenceRanker(4, ngram_scale=3.0), l2=1.0)
RECIPE = hcjax.Recipe(
    task=hcjax.tasks.sequence(4),
    policy=hcjax.Learner(hcjax.models.SequencePolicy(4)),
    heuristic=RANKER,
    cost=RANKER,
    strategy=hcjax.greedy(4),
    folds=2,
)


@pytest.fixture(scope="module")
def params():
    return RECIPE.train(KEY, TRAIN)


def test_hc_search_improves_on_its_policy_and_the_loss_decomposes(params):
    figures = RECIPE.evaluate(params, TEST)
    assert figures["loss"] < 0.6 * figures["policy_loss"]
    assert figures["loss"] == pytest.approx(
        figures["generation_loss"] + figures["selection_loss"]
    )
    y = jax.jit(jax.vmap(RECIPE.predict, (None, 0)))(params, TEST[0])
    assert (y != TEST[1].labels).sum(axis=1).mean() == pytest.approx(figures["loss"])


def test_the_roles_choose_who_guides_and_who_selects(params):
    hc, hh, cc, hl, lc, ll = (RECIPE.evaluate(params, TEST, r) for r in recipes.ROLES)
    assert hc["generation_loss"] == hh["generation_loss"] == hl["loss"]
    assert lc["generation_loss"] == ll["loss"] <= hl["loss"]
    assert hl["selection_loss"] == ll["selection_loss"] == 0
    for name, expected in [("heuristic", hh), ("cost", cc)]:
        one = {**params, "heuristic": params[name], "cost": params[name]}
        assert RECIPE.evaluate(one, TEST) == expected != hc
    with pytest.raises(ValueError, match="roles"):
        RECIPE.evaluate(params, TEST, "CH")


def test_a_key_fixes_a_run(params):
    jax.tree.map(np.testing.assert_array_equal, RECIPE.train(KEY, TRAIN), params)


def test_the_policy_is_cross_fitted(monkeypatch, params):
    sizes, real = [], recipes.learn_policy

    def learn_policy(key, data, **settings):
        sizes.append(recipes.batches.count(data))
        return real(key, data, **settings)

    monkeypatch.setattr(recipes, "learn_policy", learn_policy)
    RECIPE.train(KEY, TRAIN)
    assert sizes == [256, 128, 128]


def test_lc_search_trains_only_the_cost_differently(params):
    other = dataclasses.replace(RECIPE, oracle_heuristic=True).train(KEY, TRAIN)
    same = jax.tree.map(np.array_equal, other, params)
    assert [name for name in same if not jax.tree.all(same[name])] == ["cost"]


@pytest.mark.parametrize(
    "changes",
    [
        {"heuristic": None, "dagger_rounds": 1},
        {
            "space": functools.partial(hcjax.flipbit, top_k=2),
            "strategy": hcjax.beam(4, 2),
        },
        {
            "strategy": hcjax.best_first(4, 3),
            "relaxed": False,
            "algorithm": hcjax.algorithm("searn", rounds=2),
        },
    ],
    ids=["c_search", "flipbit_beam", "best_first_searn"],
)
def test_other_set_ups_improve_on_the_policy_too(changes):
    recipe = dataclasses.replace(RECIPE, folds=1, **changes)
    figures = recipe.evaluate(recipe.train(KEY, TRAIN, dev=toys.words(256, 2)), TEST)
    assert figures["loss"] < 0.8 * figures["policy_loss"]


def test_a_users_task_and_modules_train_save_and_load(tmp_path):
    ranker = hcjax.Learner(toys.SortingRanker(), epochs=30)
    recipe = hcjax.Recipe(
        task=toys.sorting_task(),
        policy=hcjax.Learner(toys.SortingPolicy()),
        algorithm=hcjax.algorithm("lols"),
        heuristic=ranker,
        cost=ranker,
        space=functools.partial(hcjax.lds, width=5),
        folds=2,
    )
    test, path = toys.sorting_data(100, 1), tmp_path / "model.hcjax"
    hcjax.save(path, recipe.train(KEY, toys.sorting_data(200, 0)))
    figures = recipe.evaluate(hcjax.load(path, recipe, test[0][0]), test)
    assert figures["loss"] < 0.2 * figures["policy_loss"]
    with pytest.raises(hcjax.InputError, match="another recipe"):
        hcjax.load(path, RECIPE, toys.tokens([1]))


def test_a_policy_that_makes_no_mistake_leaves_the_heuristic_nothing_to_learn():
    data = toys.words(256, 0, noise=0)
    assert RECIPE.evaluate(RECIPE.train(KEY, data), data)["loss"] == 0


def inversions(x, y):
    return jnp.float32(jnp.diff(x[y, 1]) < 0).sum()


def test_fixed_rankers_search_and_only_the_policy_is_trained():
    reports = []
    recipe = hcjax.Recipe(
        task=toys.sorting_task(),
        policy=hcjax.Learner(toys.SortingPolicy(), epochs=1, report=reports.append),
        heuristic=hcjax.Scorer(inversions),
        cost=inversions,
    )
    params = recipe.train(KEY, data := toys.sorting_data(64, 0))
    figures = recipe.evaluate(params, data)
    assert figures["loss"] < 0.2 * figures["policy_loss"]
    assert len(reports) == 1
    assert [*params] == [*jax.eval_shape(recipe.init, KEY, data[0][0])] == ["policy"]


@pytest.mark.parametrize(
    ("fixed", "learned"), [("heuristic", "cost"), ("cost", "heuristic")]
)
def test_one_ranker_may_be_fixed_and_the_other_learned(fixed, learned, params):
    scorer = hcjax.bind(RANKER.module, params[fixed])
    recipe = dataclasses.replace(RECIPE, **{fixed: scorer})
    own = recipe.train(KEY, TRAIN)
    assert [*own] == ["policy", learned]
    figures = RECIPE.evaluate(params | own, TEST)
    assert figures["loss"] < 0.6 * figures["policy_loss"]


def test_no_examples_is_an_error():
    with pytest.raises(ValueError, match="no training examples"):
        RECIPE.train(KEY, [])
