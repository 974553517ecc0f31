"""A file of outputs with no inputs, such as a word list."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io.corpus import composed
from hcjax._src.problem.problem import Problem


def read(problem: Problem, split: Callable[[str], Sequence[str]]) -> np.ndarray | None:
    """The labels of `--outputs`, with -1 after each line's; or None if there is none.

    A line that holds a label which the problem lacks is left out, as none could match.
    """
    if (path := problem.settings.outputs) is None:
        return None
    index = {composed(name): k for k, name in enumerate(problem.label_names)}
    lines = enumerate((composed(line).strip() for line in problem.lines(path)), 1)
    rows = [(number, split(line)) for number, line in lines if line]
    unknown = {n: y for n, row in rows for y in row[::-1] if y not in index}
    if not rows:
        raise InputError(f"{path}: there are no outputs in it")
    if unknown:
        number, label = next(iter(unknown.items()))
        cause = f"{path}:{number}: the training data has no label {label!r}"
        if 2 * len(unknown) > len(rows):
            raise InputError(
                f"{cause}, and {len(unknown)} of the {len(rows)} lines hold such a one;"
                " write an output on each line, as the training data spells it"
            )
        text = "%s; the %d lines that hold such a one are left out"
        logging.getLogger("hcjax").warning(text, cause, len(unknown))
    kept = (row for number, row in rows if number not in unknown)
    return np.array([k for row in kept for k in (*map(index.get, row), NONE)], np.int32)
