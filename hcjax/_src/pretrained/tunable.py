"""A policy that reads its words or patches through a transformer, to train both."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from hcjax._src.core.inputs import Grid
from hcjax._src.core.types import NONE, Array, Encoded, Features, Input, Tokens
from hcjax._src.io import padding, spill
from hcjax._src.nn.transformer import Transformer
from hcjax._src.pretrained.checkpoint import Checkpoint
from hcjax._src.pretrained.pieces import WIDEST, Text, Window, pack


class Source(NamedTuple):
    """What the transformer reads for one input of a task, in W rows.

    Attributes:
        x, windows: `[W, P]`, the arguments of a `Transformer`.
        words: `[W, P]`, the word that each piece speaks for, or -1. None for an image.
        places: `[T, C, S]` of those words, or -1. A position's features are C means,
            each over up to S words. None for an image.
    """

    x: Any
    windows: Any
    words: Any = None
    places: Any = None


class Tunable(nn.Module):
    """The policy, with the features that a frozen encoder would give it.

    Attributes:
        policy, transformer: those two.
        first: of the layers whose states are averaged.
    """

    policy: nn.Module
    transformer: Transformer
    first: int

    def encode(self, given: tuple[Input, Source, Array, Array]) -> Encoded:
        """Takes the means and the scales of the features too."""
        x, source, means, scales = given
        each_row = nn.vmap(
            lambda module, *row: module(*row)[self.first :].mean(axis=0),
            variable_axes={"params": None},
            split_rngs={"params": False, "dropout": True},
        )
        states = (each_row(self.transformer, source.x, source.windows) - means) / scales
        return self.policy.encode(joined(x, source, states))

    def score(self, encoded: Encoded, features: Features) -> Array:
        return self.policy.score(encoded, features)


def joined(x: Input, source: Source, states: Array) -> Input:
    """The input, with features from `[W, P, D]` states after its own dense ones."""
    if isinstance(x, Grid):
        found = resampled(states[0, 1:], x.patches.shape[:2])
        return x._replace(patches=jnp.dstack([x.patches, found]))
    owners = source.words.ravel()
    sums, counts = (
        jax.ops.segment_sum(values.reshape(len(owners), -1), owners, len(owners))
        for values in (states, jnp.ones(len(owners)))
    )
    real = (source.places != NONE)[..., None]
    words = jnp.where(real, (sums / jnp.maximum(counts, 1))[source.places], 0.0)
    dense = (words.sum(axis=2) / jnp.maximum(real.sum(axis=2), 1)).reshape(
        len(real), -1
    )
    leaves, tree = jax.tree.flatten(x, lambda node: isinstance(node, Tokens))
    i = next(i for i, leaf in enumerate(leaves) if isinstance(leaf, Tokens))
    if leaves[i].dense is not None:
        dense = jnp.hstack([leaves[i].dense, dense])
    leaves[i] = leaves[i]._replace(dense=dense)
    return jax.tree.unflatten(tree, leaves)


def resampled(patches: Array | np.ndarray, shape: Sequence[int]) -> Array:
    """`[R, C, D]`, from a square of `[n², D]`."""
    side, size = math.isqrt(len(patches)), patches.shape[1]
    return jax.image.resize(patches.reshape(side, side, size), (*shape, size), "linear")


def of_images(found: Checkpoint, images: Sequence[Callable[[], np.ndarray]]) -> Source:
    """One for each image, stacked."""
    shape = (len(images), 1, found.sizes.positions)
    pixels = spill.zeros((*shape, 3 * found.sizes.patch**2), np.float16)
    for into, image in zip(pixels, images, strict=True):
        into[0] = found.pixels(image())
    return Source(pixels, np.zeros(shape, np.int32))


def of_texts(
    found: Checkpoint, texts: Sequence[Text], buckets: Sequence[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, Source]]:
    """Parts each bucket by the number of pieces that its inputs need.

    Args:
        found: the encoder.
        texts: whose words are counted through them all.
        buckets: `[N, T, C, S]` of those numbers; see `Source.places`.

    Yields:
        A bucket's index, some of its inputs' indices, and their stacked sources.
    """
    windows = found.splitter.windows(texts, found.sizes.positions)
    # A word's pieces lie in a run of windows.
    firsts, lasts = np.array([w.words[w.words != NONE][[0, -1]] for w in windows]).T

    def table(places: np.ndarray) -> np.ndarray:
        own = np.unique(places[places != NONE])
        runs = map(range, lasts.searchsorted(own), firsts.searchsorted(own, "right"))
        rows = _rows([windows[i] for i in sorted(set().union(*runs))])
        rows[2] = np.where(np.isin(rows[2], own), own.searchsorted(rows[2]), NONE)
        return rows

    for index, bucket in enumerate(buckets):
        tables = [*map(table, bucket)]
        for size, chosen in padding.group(np.array([each[0].size for each in tables])):
            shape = (3, -(-size // WIDEST), min(size, WIDEST))
            stacked = padding.stack([tables[i] for i in chosen], shape)
            pieces, numbers, words = stacked.swapaxes(0, 1)
            places = np.stack([*map(_renumbered, bucket[chosen])])
            yield index, chosen, Source(pieces.clip(0), numbers, words, places)


def _rows(windows: Sequence[Window]) -> np.ndarray:
    """`[3, W, P]`, the fields of `Packed`, in rows no wider than they need be."""
    if not windows:
        return np.full((3, 1, 1), NONE)
    total = sum(len(each.pieces) for each in windows)
    return np.stack(pack(windows, [min(total, WIDEST)])[0])


def _renumbered(places: np.ndarray) -> np.ndarray:
    own = np.unique(places[places != NONE])
    return np.where(places == NONE, NONE, own.searchsorted(places)).astype(np.int32)
