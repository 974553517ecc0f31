import jax
import numpy as np
import pytest

import hcjax
from hcjax._src.core.space import take
from hcjax._src.problem.settings import Settings
from hcjax._src.run import training, warm_start
from hcjax._src.run.assembly import assemble
from hcjax._src.run.predictor import Predictor
from hcjax._src.tasks.sequence import items
from tests import toys
from tests.tasks.sequence.test_formats import parse

OLD = items.read_labelled([["a", "b", "c", "a"]], [["Y", "Z", "Z", "Y"]])[0]
NEW = items.read_labelled([["d", "a"]], [["X", "Z"]])[0]


def random_model(**settings):
    problem, _ = training.start(Settings(**settings), OLD)
    shapes = jax.eval_shape(assemble(problem).init, jax.random.key(0), problem.sample())
    return Predictor(problem, toys.randomize(shapes, 0))


@jax.jit
def scores(recipe, params, x, y):
    policy = hcjax.bind(recipe.policy.module, params["policy"])
    cost = hcjax.bind(recipe.cost.module, params["cost"])
    return policy.score(policy.encode(x), (1, y[:2]))[:2], cost.score(cost.encode(x), y)


@pytest.mark.parametrize(
    "settings",
    [
        {"input_order": 1, "history": 2},
        {"hidden": 3, "shared_hidden": False, "order": 3},
    ],
)
def test_old_labels_keep_their_scores_among_new_labels_and_features(settings):
    old = random_model(algorithm="c_search", **settings)
    new = Predictor(*warm_start.grown(old, NEW, old.problem.settings))
    assert new.problem.label_names == ("Y", "Z", "X")
    found = []
    for model in (old, new):
        x = take(model.problem.arrays(OLD, "predict").inputs[0], 0)
        ids = x.sparse.ids * (
            x.sparse.ids <= len(old.problem.vocabulary.featurizer.hashes)
        )
        x = x._replace(sparse=hcjax.Sparse(ids))
        found.append(scores(model.recipe, model.params, x, np.array([1, 0, 1, 1])))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), *found)


def test_what_would_change_the_parameters_meaning_is_refused():
    old = random_model(algorithm="recurrent")
    with pytest.raises(
        hcjax.InputError, match="keeps its model's --hidden, which is 0"
    ):
        warm_start.settings_of(old, {"hidden": 8})
    with pytest.raises(hcjax.InputError, match="nothing from which crf could start"):
        warm_start.grown(old, NEW, warm_start.settings_of(old, {"algorithm": "crf"}))


def test_a_new_namespace_brings_its_features():
    old, new = (parse(text) for text in ("A |w x\n", "A |w x |more q\n"))
    problem = training.start(Settings(), old)[0].extended(new)
    assert problem.vocabulary.columns[0] == ("w", "more")
