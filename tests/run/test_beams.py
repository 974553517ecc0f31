"""Beams and samples from settings."""

import pytest

import hcjax
from hcjax._src.run import problems

# Only the second word tells the first one's label.
X, Y = [["x", "a"], ["x", "b", "b"]] * 8, [[*"AA"], [*"BBB"]] * 8
QUICK = {"window": 0, "epochs": 8, "policy_beam": 2}


def test_a_beam_learner_s_model_predicts_with_its_beam(tmp_path):
    hcjax.Tagger(algorithm="laso", **QUICK).fit(X, Y).save(tmp_path / "model")
    tagger = hcjax.Tagger.load(tmp_path / "model")
    assert tagger.predict(X) == Y
    best, second = tagger.n_best(X[:1], 5)[0]
    assert best.labels == Y[0] != second.labels and 0 == best.cost < second.cost
    greedy = tagger.set_params(policy_beam=1).predict(X)
    assert greedy[0][0] == greedy[1][0]
    with pytest.raises(hcjax.InputError, match="no search to change"):
        tagger.set_params(samples=4).predict(X)


def test_a_cost_picks_the_best_of_the_samples():
    settings = {"algorithm": "c_search", "folds": 1, "window": 0, "epochs": 8}
    settings["opinions"] = "none"
    tagger = hcjax.Tagger(samples=12, temperature=2.0, **settings).fit(X, Y)
    figures = tagger.evaluate(X, Y)
    assert figures["error"] == 0 < figures["policy_error"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"samples": 2, "policy_beam": 2}, "set one to 1"),
        ({"algorithm": "laso", "optimizer": "passive_aggressive"}, "needs a margin"),
    ],
)
def test_settings_that_cannot_go_together_are_refused(settings, message):
    with pytest.raises(hcjax.InputError, match=message):
        problems.settings_of("parse", **settings)
