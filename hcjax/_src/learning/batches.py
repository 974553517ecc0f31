"""Data sets on the host, and compiled functions over them.

A bucket is a pytree of arrays whose leading axis runs over examples of one shape.
A data set is a bucket, or a list of buckets.
"""

import collections
import functools
import os
from collections.abc import Callable
from concurrent import futures
from typing import Any

import jax
import numpy as np

from hcjax._src.core.closure import as_closure
from hcjax._src.core.space import take
from hcjax._src.core.types import Array

Bucket = Any
Data = Bucket | list[Bucket]

_BATCH_BYTES = 2**19  # of input: enough to amortise a call, and still in the cache
_MOST_IN_BATCH = 256


def buckets(data: Data) -> list[Bucket]:
    """The buckets that are not empty, as NumPy arrays."""
    listed = data if isinstance(data, list) else [data]
    return [jax.tree.map(np.asarray, bucket) for bucket in listed if size(bucket)]


def size(bucket: Bucket) -> int:
    """The number of examples in a bucket."""
    sizes = {len(array) for array in jax.tree.leaves(bucket)}
    if len(sizes) != 1:
        raise ValueError(f"every array needs a row for each example, not {sizes} rows")
    return sizes.pop()


def example_bytes(bucket: Bucket) -> int:
    """The memory that one example of a bucket takes."""
    return max(sum(array[:1].nbytes for array in jax.tree.leaves(bucket)), 1)


def count(data: Data) -> int:
    """The number of examples in a data set."""
    return sum(size(bucket) for bucket in buckets(data))


def first(data: Data) -> Any:
    """An example, from which to initialise modules."""
    if not count(data):
        raise ValueError("there are no training examples")
    return take(buckets(data)[0], 0)


def concatenate(parts: list[Bucket]) -> Bucket:
    """Joins buckets of one shape."""
    if len(parts) == 1:
        return parts[0]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def merge(data: Data) -> list[Bucket]:
    """Joins the buckets that have the same shape."""
    alike = collections.defaultdict(list)
    for bucket in buckets(data):
        alike[tuple(a.shape[1:] for a in jax.tree.leaves(bucket))].append(bucket)
    return [concatenate(parts) for parts in alike.values()]


def generator(key: Array) -> np.random.Generator:
    """A host generator that depends on `key` alone."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def keys(rng: np.random.Generator, count: int) -> list[Array]:
    """Keys drawn on the host, since `jax.random.split` takes 0.2 s to compile."""
    seeds = rng.integers(2**32, size=(count, 2), dtype=np.uint32)
    return [jax.random.wrap_key_data(seed, impl="threefry2x32") for seed in seeds]


def apply(fn: Callable[[Any], Any], data: Data) -> list[Bucket]:
    """Maps a function of one example over each bucket, in compiled batches."""
    # XLA runs a loop of small operations on one core, so each core gets a batch.
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        run = functools.partial(_run, as_closure(fn))
        jobs = [pool.map(run, _cut(bucket)) for bucket in buckets(data)]
        return [concatenate(list(results)) for results in jobs]


def total(fn: Callable[[Any], Array], data: Data) -> float:
    """The sum of a function of one example over a data set."""
    return float(sum(values.sum(dtype=np.float64) for values in apply(fn, data)))


def _cut(bucket: Bucket) -> list[tuple[Bucket, int]]:
    """Batches, each with the size to pad it to: a power of two, to compile seldom."""
    limit = min(size(bucket), _BATCH_BYTES // example_bytes(bucket), _MOST_IN_BATCH)
    batch = 1 << (max(limit, 1) - 1).bit_length()
    starts = range(0, size(bucket), batch)
    return [(take(bucket, slice(start, start + batch)), batch) for start in starts]


def _run(fn: Callable[[Any], Any], job: tuple[Bucket, int]) -> Bucket:
    batch, padded = job
    real = size(batch)
    if real < padded:
        batch = take(batch, np.arange(padded) % real)
    return take(jax.device_get(_map(fn, batch)), slice(real))


@jax.jit
def _map(fn: Callable[[Any], Any], batch: Bucket) -> Bucket:
    return jax.vmap(fn)(batch)
