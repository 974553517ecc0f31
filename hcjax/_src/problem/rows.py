"""From the rows of a table to the `Tokens` that modules take."""

from typing import Any

import numpy as np

from hcjax._src.core.types import Sparse, Tokens
from hcjax._src.io.padding import Rows


def tokens(features: tuple[Any, Any, Any], rows: np.ndarray) -> Tokens:
    """Gathers dense features, sparse ids and their values, by rows; -1 is padding."""
    layout: Any = Rows(rows)
    dense, ids, values = map(layout.gather, features)
    return Tokens(layout.mask, dense, None if ids is None else Sparse(ids, values))
