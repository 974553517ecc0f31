import jax
import numpy as np
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import hcjax
from hcjax._src.tasks.sequence.span_losses import Scheme, SpanErrors, SpanF1


def cases(letters, make_loss):
    """The loss, the spans found and the true spans, for some random outputs."""
    names = ["O", *(f"{letter}-{kind}" for letter in letters for kind in "XY")]
    kinds = tuple("OXY".index(name[-1]) for name in names)
    loss = make_loss(Scheme("".join(name[0] for name in names), kinds))
    rng = np.random.default_rng(0)
    gold = rng.integers(len(names), size=(500, 7))
    guess = np.where(rng.random(gold.shape) < 0.2, rng.permuted(gold, axis=0), gold)
    values = jax.jit(jax.vmap(loss))(None, guess, hcjax.Gold(gold, np.ones(gold.shape)))
    for *both, value in zip(guess, gold, values.tolist(), strict=True):
        yield value, *({*get_entities([names[a] for a in y])} for y in both)


@pytest.mark.parametrize("letters", ["BI", "BIES"])
def test_span_f1_agrees_with_seqeval(letters):
    for value, found, true in cases(letters, SpanF1):
        assert value == pytest.approx(
            len(found ^ true) / max(len(found) + len(true), 1), abs=1e-6
        )


@pytest.mark.parametrize("letters", ["BI", "BIES"])
def test_span_errors_counts_as_seqeval_does_but_for_long_spans_broken_twice(letters):
    exact = 0
    for value, found, true in cases(letters, lambda scheme: SpanErrors(scheme, 3.0)):
        extra = value - len(found - true) - 3 * len(true - found)
        assert (
            0
            <= extra
            <= 4 * sum((last - first + 1) // 2 for _, first, last in true - found)
        )
        exact += not extra
    assert exact > 480
