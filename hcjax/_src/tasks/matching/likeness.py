"""The features of two words as translations, from a multilingual encoder's vectors."""

import numpy as np
from scipy import special

from hcjax._src.tasks.matching.lexicon import rivals

_SHARPNESS = (10, 30)  # inverse temperatures of the cosine


def likeness(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`[R, C, F]`, from `[R, D]` and `[C, D]`: the cosine, and how it stands out."""
    ours, theirs = (
        side / np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1e-6)
        for side in (source, target)
    )
    cosine = ours @ theirs.T
    gaps = [cosine - cosine.max(axis, keepdims=True) for axis in (0, 1)]
    shares = [special.softmax(k * cosine, axis) for k in _SHARPNESS for axis in (0, 1)]
    mutual = np.sqrt(shares[0] * shares[1])
    planes = [cosine, *gaps, *shares, mutual, (gaps[0] == 0) & (gaps[1] == 0)]
    planes += rivals(mutual, np.ones(1))
    return np.stack(np.broadcast_arrays(*planes), axis=-1).astype(np.float32)
