"""Strings from Python: as they are, or as lists of symbols."""

from typing import Any

import numpy as np

from hcjax._src.core.errors import LineError
from hcjax._src.io.corpus import composed
from hcjax._src.io.records import Records
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.transduce import strings
from hcjax._src.tasks.transduce.strings import Pair


def read(examples: Examples, labelled: bool, units: tuple[str, str]) -> Records[Pair]:
    """A list is joined as the `units` of its side, the source or the target, demand."""
    if labelled:
        examples.check_labelled()
    pairs = []
    for i, source in enumerate(examples.inputs):
        target = "" if examples.outputs is None else examples.outputs[i]
        pairs.append(Pair(i, _text(i, source, units[0]), _text(i, target, units[1])))
        if not pairs[-1].source.strip():
            raise LineError(i, "the source is empty")
    return Records("X", [], pairs, strings.NOUN, None)


def are_lists(side: Any) -> bool:
    """Whether some inputs, or some outputs, are lists of symbols."""
    return side is not None and not all(isinstance(each, str) for each in side)


def _text(index: int, value: Any, unit: str) -> str:
    if isinstance(value, str):
        return composed(value)
    if np.iterable(value) and all(isinstance(symbol, str) for symbol in value):
        symbols = [*map(composed, value)]
        if strings.split(text := strings.join(symbols, unit), unit) == symbols:
            return text
    raise LineError(index, f"{value!r:.40} is not a string, or a list of {unit}s")
