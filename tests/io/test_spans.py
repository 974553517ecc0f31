import itertools

import numpy as np
import pytest
from seqeval.metrics import f1_score

from hcjax._src.io import spans

SCHEMES = {"iob1": "BI", "iob2": "BI", "bioes": "BIES", "bilou": "BILU"}
SCHEMES |= {"ioe1": "IE", "ioe2": "IE", "bmes": "BMES", "bmewo": "BMEW", "bioe": "BIE"}


def names(letters):
    return ["O", *(f"{letter}-{kind}" for letter in letters for kind in ("X", "Y-z"))]


@pytest.mark.parametrize("letters", ["BI", "IE", "BIES"])
def test_f1_equals_seqeval_even_on_ill_formed_labels(letters):
    rng = np.random.default_rng(0)
    gold = rng.choice(names(letters), size=(300, 6))
    guess = np.where(rng.random(gold.shape) < 0.2, rng.permuted(gold), gold).tolist()
    assert spans.f1(guess, gold.tolist()) == pytest.approx(
        100 * f1_score(gold.tolist(), guess)
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_transitions_allow_exactly_one_spelling_of_each_set_of_spans(scheme):
    labels = names(SCHEMES[scheme])
    follows, valid = spans.transitions(labels, scheme), []
    for y in itertools.product(range(1, len(labels) + 1), repeat=3):
        spelled = [labels[a - 1] for a in y]
        repaired = spans.repair(spelled, scheme)
        assert spans.find(repaired) == spans.find(spelled)
        assert follows[(0, *y), (*y, 0)].all() == (repaired == spelled)
        valid.append(repaired)
    assert spans.detect(valid) == scheme
    assert spans.detect([None, *y[1:]] for y in valid) == scheme


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("B I O B O", "iob2"),
        ("B-X O B-Y", "iob2"),
        ("I-X I-X O", "iob1"),
        ("B E S B I E", "bioes"),
        ("B E S B M E", "bmes"),
        ("I-X E-X O E-X", "ioe2"),
        ("I-X E-X I-X O", "ioe1"),
        ("I E O E", "ioe2"),
        ("I E E", None),
        ("M-sg W-pl", None),
        ("NOUN INTJ O", None),
        ("B-X VERB", None),
        ("S E I B B I", None),
        ("O O", None),
        ("E S E E", None),
    ],
)
def test_detection(text, scheme):
    assert spans.detect([text.split()]) == scheme
