import numpy as np
import pytest
from seqeval.metrics import classification_report
from sklearn import metrics

import hcjax


def test_scores_equal_those_of_scikit_learn_and_seqeval():
    rng, names = np.random.default_rng(0), ["B-A", "B-B", "I-A", "I-B", "O", "B-C"]
    truth, guess = (rng.choice(names[:n], (60, 6)).tolist() for n in (5, 6))
    found, flat = hcjax.by_label(truth, guess), np.reshape([truth, guess], (2, -1))
    assert list(found.labels) == sorted(names)
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(*flat))
    wanted = metrics.precision_recall_fscore_support(
        *flat, average=None, zero_division=0
    )
    scores = np.array([*found.labels.values()]) / [100, 100, 100, 1]
    np.testing.assert_allclose(scores, np.transpose(wanted))
    report = classification_report(truth, guess, output_dict=True, zero_division=0)
    assert list(found.spans) == [*"ABC"]
    for kind, score in found.spans.items():
        assert np.divide(score, [100, 100, 100, 1]) == pytest.approx(
            [*report[kind].values()]
        )


def test_unknown_labels_do_not_count_and_plain_labels_have_no_spans():
    found = hcjax.by_label([[1, None, 2, 2, 2]], [[2, 3, 1, 1, 2]])
    assert found.confusion.tolist() == [[0, 1], [2, 1]] and not found.spans
    assert str(found).split("\n")[2].split() == ["2", "50.00", "33.33", "40.00", "3"]
    assert found.mistakes() == [(2, 1, 2), (1, 2, 1)]
