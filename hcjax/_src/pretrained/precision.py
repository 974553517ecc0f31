"""The type in which a device multiplies a transformer's matrices while it is tuned."""

from typing import Any

import jax.numpy as jnp
from jax.typing import DTypeLike


def matmul_dtype(device: Any) -> DTypeLike:
    """bfloat16 on a TPU, and on NVIDIA's cards from compute capability 8 on."""
    if device.platform == "gpu":
        major = device.compute_capability.partition(".")[0]  # "8.6"; AMD's is "gfx90a"
        return jnp.bfloat16 if major.isdecimal() and int(major) >= 8 else jnp.float32
    return jnp.bfloat16 if device.platform == "tpu" else jnp.float32
