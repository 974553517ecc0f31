"""Halves of UTF-16 pairs. A Python string or JSON can hold one, but no text does."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from hcjax._src.core.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBERS = {int, float, bool, type(None)}


def fault(value: Any) -> str | None:
    """What is wrong, if a string holds one, however deep in lists or mappings."""
    if isinstance(value, str):
        if value.isascii() or not (found := _SURROGATE.search(value)):
            return None
        near = value[max(found.start() - 10, 0) : found.end() + 10]
        return f"{found[0]!a}, in {near!r}, is a lone surrogate, which is no character"
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    elif isinstance(value, np.ndarray):
        value = value.ravel().tolist() if value.dtype.kind in "OU" else []
    elif hasattr(value, "iloc"):  # of pandas
        value = [value.to_numpy(), [*getattr(value, "columns", ())]]
    elif hasattr(value, "adjacency"):  # a graph of networkx
        value = [*value.nodes(data=True), *value.edges(data=True)]
    elif not isinstance(value, list | tuple | set | frozenset):
        return None
    kinds = {*map(type, value)}
    if kinds <= _NUMBERS or (kinds == {str} and not fault("".join(value))):
        return None
    return next(filter(None, map(fault, value)), None)


def refuse(name: str, values: Any) -> None:
    """Raises if any of the examples holds one, and names the first."""
    if cause := fault(values):
        if isinstance(values, list):
            name += f"[{next(i for i, value in enumerate(values) if fault(value))}]"
        raise InputError(f"{name}: {cause}")
