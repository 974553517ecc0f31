"""Batches are split over the devices, and everything else is copied to each."""

import functools
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


@functools.cache
def sharding(axis: int | None = None, *, local: bool = False) -> NamedSharding:
    """Splits one axis, or none, over every host's devices or only over this one's."""
    devices = jax.local_devices() if local else jax.devices()
    mesh = Mesh(np.array(sorted(devices, key=lambda d: d.process_index)), "examples")
    names = () if axis is None else (*[None] * axis, "examples")
    return NamedSharding(mesh, PartitionSpec(*names))


def put(tree: Any, axis: int | None = None, *, local: bool = False) -> Any:
    """Sends arrays to the devices. Along `axis`, each host gives its own part."""
    layout = sharding(axis, local=local)
    if layout.is_fully_addressable:
        return jax.device_put(tree, layout)
    return jax.tree.map(
        lambda a: jax.make_array_from_process_local_data(layout, np.asarray(a)), tree
    )


def fetch(tree: Any) -> Any:
    """Copies to the host, which outlive the buffers that a later step reuses."""
    return jax.tree.map(np.array, jax.device_get(tree))


def whole_rounds(count: int) -> int:
    """The next multiple of the number of this host's devices."""
    return -(-count // jax.local_device_count()) * jax.local_device_count()
