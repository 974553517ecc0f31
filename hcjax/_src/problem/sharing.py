"""One object for equal arguments, so that equal models share their compiled code.

JAX knows a closure or a `functools.partial` by its identity, and so would trace each
seed, split and loaded copy of a model again.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Frozen(NamedTuple):
    """An array that can be hashed."""

    shape: tuple[int, ...]
    dtype: np.dtype
    content: bytes


def shared(make: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Calls a pure function of hashable values and NumPy arrays, unless it has."""
    named = {name: _freeze(value) for name, value in kwargs.items()}
    return _made(make, *map(_freeze, args), **named)


@functools.lru_cache(64, typed=True)
def _made(make: Callable[..., _T], /, *args: object, **kwargs: object) -> _T:
    named = {name: _thaw(value) for name, value in kwargs.items()}
    return make(*map(_thaw, args), **named)


def _freeze(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _Frozen(value.shape, value.dtype, value.tobytes())
    return value


def _thaw(value: object) -> object:
    if isinstance(value, _Frozen):
        return np.frombuffer(value.content, value.dtype).reshape(value.shape)
    return value
