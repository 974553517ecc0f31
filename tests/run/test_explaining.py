"""Weights by name against the model's own scores, and the reasons of a search."""

import json

import numpy as np
import pytest

import hcjax
from hcjax._src.cli.main import main
from tests import toys
from tests.run.test_estimator import FOLDERS, VALUES
from tests.saved.test_saved import HERE, input_of

X = [[{"w": "a", "n": 0.5}, {"w": "b"}], [{"w": "b"}, {"w": "c", "n": 2.0}]] * 20
Y = [[*"xy"], [*"yz"]] * 20


@pytest.mark.parametrize("algorithm", ["recurrent", "crf"])
def test_named_weights_give_the_model_s_odds(algorithm):
    tagger = hcjax.Tagger(algorithm=algorithm, l2=10.0).fit(X, Y)
    states, steps = tagger.state_features_, tagger.transition_features_
    assert {name for name, _ in states} == {"bias", "w:a", "w:b", "w:c", "n"}
    assert max("xyz", key=lambda y: states["w:a", y]) == "x"
    assert max(steps, key=steps.get) in [("x", "y"), ("y", "z")]

    def log_odds(item):  # the ends of a chain have weights too, which cancel here
        first = [{"w": "a"}]
        (p,) = tagger.confidence([[*first, item]], allowed=[["x", {"y", "z"}]])
        return np.log(p.output / (1 - p.output)) * (1 if p.labels[1] == "y" else -1)

    change = log_odds({"w": "b", "n": 1.5}) - log_odds({"w": "b"})
    assert change == pytest.approx(
        1.5 * (states["n", "y"] - states["n", "z"]), abs=1e-2
    )


def test_the_features_of_words_are_named_as_in_sklearn_crfsuite(capsys):
    folder = HERE / "2/sequence"  # whose file holds its words
    tagger = hcjax.Tagger.load(folder)
    word = next(VALUES["sequence"](input_of(folder)))[0][0]
    names = {name for name, _ in tagger.state_features_}
    assert {
        f"word:{word}",
        f"-1:word.lower:{word.lower()}",
        "+1:word.lower:(outside)",
    } <= names
    assert len(names) == 1 + len(tagger._model.problem.vocabulary.featurizer.hashes)

    assert not main(["explain", f"--model={folder}", "--json"])
    label = tagger.classes_[0]
    (name, weight), *_ = json.loads(capsys.readouterr().out)[f"for {label}"]
    own = [w for (_, y), w in tagger.state_features_.items() if y == label]
    assert weight == round(max(own), 3) == round(tagger.state_features_[name, label], 3)


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("1/bilstm", "linear"),
        ("2/parse", "sequences"),
    ],
)
def test_a_model_with_no_named_weights_says_why(folder, cause, capsys):
    assert main(["explain", f"--model={HERE / folder}"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("task", ["sequence", "transduce"])
def test_the_opinions_gains_sum_to_the_fall_in_cost(task, tmp_path, capsys):
    model, path = hcjax.Estimator.load(FOLDERS[task]), input_of(FOLDERS[task])
    weights = model._model.params.verdict.weights.at[1:].multiply(-3)
    params = toys.with_verdict(model._model.params, weights=weights)
    object.__setattr__(model._model, "params", params)
    found, lists = model.explain(path), model.n_best(path, 1000)
    assert [each.labels for each in found] == model.predict(path)
    overruled = [(e, own) for e, own in zip(found, lists, strict=True) if e.opinions]
    assert len(overruled) == sum(each.labels != each.policy for each in found) > 0
    for each, listed in overruled:
        (cost,) = [cost for labels, cost in listed if labels == each.policy]
        gains = [*each.opinions.values()]
        assert sum(gains) == pytest.approx(cost - listed[0].cost, rel=1e-3)
        assert gains == sorted(gains, reverse=True) and each.opinions["policy"] < 0

    model.save(tmp_path / "model")
    assert not main(["explain", f"--model={tmp_path}/model", f"--input={path}"])
    assert capsys.readouterr().out.count("search overruled") == len(overruled)


def test_a_saved_model_names_its_features_from_data_or_from_kept_words(
    tmp_path, capsys
):
    tagger = hcjax.Tagger(algorithm="recurrent", l2=10.0).fit(X, Y)
    tagger.save(tmp_path / "model")
    loaded = hcjax.Tagger.load(tmp_path / "model")
    assert {name for name, _ in loaded.state_features_} == {
        "bias",
        "#1",
        "#2",
        "#3",
        "#4",
    }
    assert loaded.state_features(X) == tagger.state_features_

    tagger.set_params(keep_words=True).fit(X, Y).save(tmp_path / "model")
    assert (
        hcjax.Tagger.load(tmp_path / "model").state_features_ == tagger.state_features_
    )

    folder = HERE / "1/sequence"  # it has only hashes too
    assert not main(["explain", f"--model={folder}"])
    assert "--words=FILE" in capsys.readouterr().err
    assert not main(["explain", f"--model={folder}", f"--words={folder}/input"])
    assert "word.shape:Xx" in capsys.readouterr().out
