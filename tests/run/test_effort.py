"""`--effort`, the defaults that data settles, and the figures of spans."""

import json

import numpy as np
import pytest
from seqeval import metrics

import hcjax
from hcjax._src.cli.main import main
from hcjax._src.io import model_file
from hcjax._src.io.corpus import Corpus
from hcjax._src.run import calibration, problems, training
from hcjax._src.run.given import Given


def names(count, seed):
    """A word of one letter is a name by a chance that the letter tells."""
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(count, 5))
    y = np.where(rng.random(X.shape) < X / 5, "B-PER", "O")
    return np.array([*"abcdef"])[X].tolist(), y.tolist()


@pytest.fixture(scope="module")
def quick():
    return hcjax.Tagger(effort="quick", calibrate=True, holdout=0.5).fit(*names(800, 0))


def test_quick_is_the_greedy_policy(quick):
    assert [*quick._model.params] == ["policy"]
    with pytest.raises(hcjax.InputError, match="this quick model has no"):
        quick.n_best([["a"]], 2)


def test_score_is_span_f1(quick):
    X, y = names(50, 1)
    found = quick.predict(X)
    assert quick.score(X, y) == pytest.approx(metrics.f1_score(y, found))
    twice = metrics.f1_score(y + y[:10], found + found[:10])
    assert quick.score(X, y, [2] * 10 + [1] * 40) == pytest.approx(twice)


def test_an_entity_s_confidence_is_its_share_of_right_ones(quick, tmp_path):
    X, y = names(1500, 2)
    quick.save(tmp_path / "model")
    found = hcjax.Tagger.load(tmp_path / "model").entities(X)
    assert found == quick.entities(X) and quick._model.calibration.span
    spelled = [[(e.type, e.start, e.end - 1) for e in own] for own in found]
    assert spelled == [*map(metrics.sequence_labeling.get_entities, quick.predict(X))]
    pairs = [
        (e.confidence, t[e.start] == "B-PER")
        for own, t in zip(found, y, strict=True)
        for e in own
    ]
    said, right = np.array(sorted(pairs)).T
    for part in np.array_split(np.arange(len(said)), 3):
        assert said[part].mean() == pytest.approx(right[part].mean(), abs=0.06)
    assert said.max() - said.min() > 0.2


def test_with_no_curve_it_is_the_product_to_the_next_token():
    chances = calibration.around([0.9, 0.8, 0.5, 0.7, 0.1], 1, 3)
    assert calibration.of_span(None, chances) == pytest.approx(0.8 * 0.5 * 0.7)


def settled(X, y, **settings):
    reader = training.reader(problems.settings_of(**settings))
    return training.fitted(reader, Given.of(reader, X, y, True).data).settings


def test_the_data_settles_the_learner_and_the_window():
    def learner(*data, **settings):
        s = settled(*data, **settings)
        return s.policy_name, s.miss_cost

    spans, tags = names(5, 0), ([["a", "b"]], [["N", "V"]])
    assert learner(*spans) == learner(*spans, effort="quick") == ("aggrevate", 8)
    assert learner(*tags) == learner(*spans, encoder="conv") == ("recurrent", 4)
    assert learner(*spans, policy_algorithm="dagger") == ("dagger", 4)
    few, many = ([np.ones((2, size))] for size in (100, 101))
    windows = [settled(X, tags[1]).dense_window for X in (few, many, tags[0])]
    assert (
        windows == [2, 0, 0] and not settled(few, tags[1], encoder="mlp").dense_window
    )


@pytest.mark.parametrize(
    ("size", "settings", "held"),
    [
        (1000, {}, 0),
        (2000, {}, 100),
        (1000, {"holdout": 0.05}, 50),
        (1000, {"encoder": "conv"}, 50),
        (900, {"encoder": "conv"}, 0),
    ],
)
def test_a_linear_tagger_holds_out_no_fewer_than_100(size, settings, held):
    reader = training.reader(problems.settings_of(**settings))
    data = Given.of(reader, *names(size, 0), True).data
    rest, dev = training.hold_out(data, reader.settings)
    assert (len(rest), len(dev or ())) == (size - held, held)


def test_a_window_stops_at_the_ends_of_its_sequence():
    corpus = Corpus(np.array([1, 3]), [None] * 4)
    found = corpus.windows(np.arange(1, 5)[:, None], 1)
    assert found.tolist() == [[0, 1, 0], [0, 2, 3], [2, 3, 4], [3, 4, 0]]


@pytest.mark.slow
def test_thorough_finds_the_encoder_and_its_flags_repeat_the_winner(tmp_path, capsys):
    """A label says if a word is as the next one, which no linear model can tell."""
    words = np.random.default_rng(0).choice([*"ab"], (1000, 6))
    labels = np.where(words == np.roll(words, -1, axis=1), "same", "other")
    labels[:, -1] = "last"
    rows = (
        "".join(map("{} {}\n".format, *pair))
        for pair in zip(words, labels, strict=True)
    )
    (data := tmp_path / "train").write_text("\n".join(rows))
    small = "--hidden=0", "--layers=1", "--epochs=6", "--opinions=outputs", "--json"
    given = "train", f"--train={data}", f"--test={data}", *small
    assert not main([*given, f"--workdir={tmp_path}/a", "--effort=thorough"])
    out, err = capsys.readouterr()
    assert json.loads(out)["error"] < 2 and "linear " in err and "So --encoder=" in err
    assert "So --space=" in err and "So --steps=" in err

    flags = f"--flagfile={tmp_path}/a/flags.txt"
    assert not main(["train", flags, f"--workdir={tmp_path}/b"])
    assert "So --" not in capsys.readouterr().err
    first, again = (model_file.read(tmp_path / name / "model.hcjax") for name in "ab")
    np.testing.assert_equal(first["params"], again["params"])
    assert first["settings"]["opinions"] == "outputs" != first["settings"]["encoder"]


def test_score_is_span_f1_though_training_saw_no_span():
    model = hcjax.Tagger(effort="quick").fit([["a", "b"]] * 4, [["O", "O"]] * 4)
    assert model.score([["a", "b"]], [["O", "B-PER"]]) == 0
