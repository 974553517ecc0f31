"""Hashing inside compiled code."""

import jax.numpy as jnp

from hcjax._src.core.types import Array


def mix(bits: Array) -> Array:
    """Scrambles 32 bits, with the constants of MurmurHash3's finaliser."""
    bits = bits.astype(jnp.uint32)
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
