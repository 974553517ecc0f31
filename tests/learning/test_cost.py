import jax
import numpy as np
import pytest

import hcjax
from hcjax._src.learning import cost as cost_learning
from hcjax._src.learning.traces import trace
from tests import toys

SPACE = toys.graph_space({1: [2, 3], 2: [4, 5]})
LOSS = toys.by_node({1: 3, 2: 2, 3: 1, 4: 1, 5: 4})
GUIDE = hcjax.Scorer(toys.by_node({2: -1}))


def test_no_heuristic_searches_an_example_that_it_was_trained_on(monkeypatch):
    folds = [hcjax.Fold((np.full(2, i), np.zeros(2)), SPACE) for i in range(3)]
    searched = {}

    def heuristic(training):
        return {int(fold.data[0][0]) for fold in training}

    def collect(folds, guide, *rest, real=cost_learning.collect):
        searched.update({int(fold.data[0][0]): guide for fold in folds})
        return real(folds, GUIDE, *rest)

    monkeypatch.setattr(cost_learning, "collect", collect)
    learner = hcjax.Learner(toys.Table(), epochs=1)
    hcjax.learn_cost(
        jax.random.key(0),
        folds,
        heuristic=heuristic,
        learner=learner,
        loss=LOSS,
        strategy=hcjax.greedy(2),
    )
    assert searched == {0: {1, 2}, 1: {0, 2}, 2: {0, 1}}


@pytest.mark.parametrize(("relaxed", "tops"), [(False, [3, 4]), (True, [4])])
def test_the_best_outputs_of_all_steps_rank_ahead_of_all_the_rest(relaxed, tops):
    found = trace(SPACE, GUIDE, (0, 0), loss=LOSS, strategy=hcjax.greedy(2))

    masks = []

    def rank_loss(scores, losses, better, worse):
        masks.extend([sorted(-scores[better]), sorted(-scores[worse])])
        return 2.0

    cost = hcjax.Scorer(lambda x, y: -1.0 * y)
    loss = cost_learning.selection_loss(
        cost, None, found._replace(importance=3), rank_loss=rank_loss, relaxed=relaxed
    )
    assert (masks, loss) == ([tops, [1, 2, 5]], 6)


def test_equation_4():
    result = hcjax.diagnose(
        0,
        0,
        loss=LOSS,
        space=SPACE,
        heuristic=GUIDE,
        cost=hcjax.Scorer(lambda x, y: -1.0 * y),
        strategy=hcjax.greedy(2),
    )
    assert (result.output, result.initial, result.policy_loss) == (5, 1, 3)
    assert (result.loss, result.generation_loss, result.selection_loss) == (4, 1, 3)
