"""An unknown label adds no loss, under every loss that takes one."""

import jax
import numpy as np
import pytest

import hcjax
from hcjax._src.core.losses import vowel_consonant
from hcjax._src.tasks.sequence.span_losses import Scheme, SpanErrors, SpanF1

N, T = 4000, 6
SPANS = Scheme("OBIESBI", (0, 1, 1, 1, 1, 2, 2))
# Each loss, the number of its labels, and the shape of its output.
LOSSES = {
    "hamming": (hcjax.tasks.hamming, 3, (T,)),
    "vowel_consonant": (vowel_consonant("abc"), 3, (T,)),
    "span_errors": (SpanErrors(SPANS, 0.5), 7, (T,)),
    "span_errors_iob": (SpanErrors(SPANS, 3.0), 3, (T,)),
    "span_f1": (SpanF1(SPANS), 7, (T,)),
    "span_f1_iob": (SpanF1(SPANS), 3, (T,)),
    "example_f1": (hcjax.tasks.example_f1, 2, (T,)),
    "intersection_over_union": (hcjax.tasks.intersection_over_union, 2, (T,)),
    "exact_match": (hcjax.tasks.exact_match, 2, (T,)),
    "relations": (
        hcjax.tasks.entity_relation(np.ones((3, 3, 2), bool)).loss,
        3,
        (3, 3),
    ),
    "arcs": (hcjax.tasks.parse(3).loss, 3, (2, T)),
}
# These are shares of the known labels, so a hit that is hidden makes each miss a larger
# share. Hiding any other label adds nothing.
SHARES = ("example_f1", "intersection_over_union")


@pytest.mark.parametrize("name", LOSSES)
def test_hiding_labels_never_adds_loss(name):
    (loss, size, shape), rng = LOSSES[name], np.random.default_rng(0)
    truth, noise = rng.integers(size, size=(2, N, *shape))
    y = np.where(rng.random(truth.shape) < 0.3, noise, truth)
    draws = rng.random(truth.shape)
    if name in SHARES:
        draws[(y == 1) & (truth == 1)] = 0.9

    @jax.jit
    @jax.vmap
    def charged(y, labels):
        weights = 1.0 * (labels >= 0)
        if name == "arcs":
            y, labels = hcjax.tasks.Tree(*y), hcjax.tasks.Tree(*labels)
            weights = weights[0]
        return loss(None, y, hcjax.Gold(labels, weights))

    hidden = [np.where(draws < share, -1, truth) for share in (0, 0.2, 0.4, 0.7, 1)]
    losses = np.stack([charged(y, labels) for labels in hidden])
    assert (np.diff(losses, axis=0) <= 1e-6).all() and not losses[-1].any()
    assert losses[1].mean() > 0.35 * losses[0].mean() > 0
    # An output that differs only where nothing is known is a perfect one.
    assert not charged(np.where(hidden[2] < 0, noise, truth), hidden[2]).any()
