"""32-bit keys of outputs, by which search knows the ones that it has met."""

import jax
import jax.numpy as jnp

from hcjax._src.core.factors import Factor
from hcjax._src.core.hashing import mix
from hcjax._src.core.scorer import Scorer, score_all
from hcjax._src.core.space import Candidates
from hcjax._src.core.types import NONE, Array, Output, identity_of


def fingerprint(y: Output) -> Array:
    """The key of any pytree. It is a sum over the entries, and so it factors."""
    leaves = jax.tree.leaves(identity_of(y))
    words = jnp.concatenate([_words(leaf) for leaf in leaves])
    terms = _term(jnp.arange(len(words)), words)
    return jnp.where(words == NONE, 0, terms).sum()


def fingerprint_all(candidates: Candidates) -> Array:
    """`[W]`, the key of every candidate."""
    factor = Factor(1, lambda position, labels: _term(position, labels[0]))
    scorer = Scorer(lambda _, y: fingerprint(y), factors=lambda _: [factor])
    return score_all(scorer, None, candidates)


def _words(leaf: Array) -> Array:
    leaf = jnp.ravel(leaf)
    if jnp.issubdtype(leaf.dtype, jnp.floating):
        return leaf.astype(jnp.float32).view(jnp.int32)
    return leaf.astype(jnp.int32)


def _term(position: Array, word: Array) -> Array:
    return mix(mix(position + 1) + word.astype(jnp.uint32))
