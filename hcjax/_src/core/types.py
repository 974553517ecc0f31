"""Types shared by every contract.

Functions handle one example, and a batch comes from `jax.vmap`. Lower is better
for every score and loss, and True means valid. Shapes use these letters:

    T  positions of an output, or steps of a task
    K  labels
    A  actions
    W  successors of one node
    S  search steps
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

Array = jax.Array

# Pytrees of arrays. Their structure is the user's to choose.
Input = Any
Output = Any
State = Any
Params = Any
GoldOutput = Any  # such as a `Gold`
Features = Any  # what a task shows its policy of one decision
Carry = Any  # what a policy remembers of its earlier steps
Encoded = Any  # what a scorer or a space works out once for an input

Example = tuple[Input, GoldOutput]

# `loss(x, y, gold)` is a scalar, zero or more.
Loss = Callable[[Input, Output, GoldOutput], Array]

# The label of a padded position, and the action of a step that allows none.
NONE = -1


class Gold(NamedTuple):
    """The true output, as the built-in tasks and losses take it.

    Attributes:
        labels: `[T]` integers.
        weights: `[T]` floats, 0 where the label is unknown or the position is padding.
        importance: optional. A scalar: as how many examples this one counts in
            training. Any other gold output may have such an attribute too.
    """

    labels: Array
    weights: Array
    importance: Array | None = None


def importance_of(gold: GoldOutput) -> Array | float:
    """As how many examples a gold output counts."""
    importance = getattr(gold, "importance", None)
    return 1.0 if importance is None else importance


def identity_of(y: Output) -> Any:
    """The part of an output that tells it from another."""
    return getattr(y, "identity", y)


class Scratch(NamedTuple):
    """A part of a policy's carry that need not be put back when a step is undone.

    An attention cache is one, if its cursor lies outside: the next step writes over
    the same place. It is then changed in place, and not copied at every step.
    """

    value: Any


class Sparse(NamedTuple):
    """Features that name rows of a module's tables.

    A module keeps such tables in its `sparse` collection, and indexes them by nothing
    else. Training then updates only the rows that a batch names.

    Attributes:
        ids: `[..., F]` rows. Row 0 means no feature.
        values: `[..., F]`, or None if all are 1.
    """

    ids: Array
    values: Array | None = None


class Tokens(NamedTuple):
    """The input of the built-in sequence task and modules.

    Attributes:
        mask: `[T]`, False at padding.
        dense: `[T, D]` features, or None.
        sparse: `[T, F]` features, or None.
        prior: `[T, K]`, what the policy thinks of each label, for stacked rankers.
    """

    mask: Array
    dense: Array | None = None
    sparse: Sparse | None = None
    prior: Array | None = None
