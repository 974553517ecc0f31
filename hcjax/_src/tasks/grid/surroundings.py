"""What the rest of its image says of a patch."""

import numpy as np

_AXES = 96  # principal components of a patch that stand for it elsewhere
_JOINED = 12  # components whose products are features
_MOST_COMPARED = 16  # rows or columns of patches that each one is compared with


def principal_axes(features: np.ndarray) -> np.ndarray:
    """`[D, 96]`, from centred features `[..., D]`."""
    flat = features.reshape(-1, features.shape[-1])
    return np.linalg.eigh(flat.T @ flat)[1][:, : -_AXES - 1 : -1].copy()


def extend(own: np.ndarray, axes: np.ndarray, window: int) -> np.ndarray:
    """Adds to centred features `[R, C, D]` their place and, given a window, context."""
    shape = own.shape[:2]
    rows, columns = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    heights, sides = (10 * rows).astype(int), (6 * abs(columns - 0.5)).astype(int)
    places = np.dstack([np.eye(10)[heights], np.eye(3)[sides]])
    if not window:
        return np.dstack([own, places]).astype(np.float32)

    brief = own @ axes
    down, across = (np.arange(n) - np.arange(n)[:, None] for n in own.shape[:2])
    wide = _mean(abs(across) <= window, brief, axis=1)
    around = [
        _mean(chosen, wide) for chosen in (abs(down) <= window, down <= 0, down >= 0)
    ]
    whole = np.broadcast_to(brief.mean(axis=(0, 1)), brief.shape)
    padded = np.pad(brief, ((1, 1), (0, 0), (0, 0)), mode="edge")
    slope = (padded[2:] - padded[:-2]) / 2
    alike = _mean_of_alike(own, np.dstack([rows, columns]), np.dstack([brief, places]))
    first = alike[..., :_JOINED]
    products = first[..., None] * np.dstack([first, 2 * rows - 1])[:, :, None]
    products = products.reshape(*rows.shape, -1)
    parts = [own, places, *around, whole, slope, alike, products]
    return np.dstack(parts).astype(np.float32)


def _mean(chosen: np.ndarray, features: np.ndarray, axis: int = 0) -> np.ndarray:
    """For each place along an axis, the mean over the places chosen in its row."""
    shares = chosen / chosen.sum(axis=1, keepdims=True)
    return np.moveaxis(np.tensordot(shares, features, (1, axis)), 0, axis)


def _mean_of_alike(
    own: np.ndarray, spots: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """A mean of `values` weighted to the patches that look alike and lie near."""
    points = np.dstack([0.7**0.5 * own, spots * np.sqrt([10, 3])])
    some = tuple(slice(None, None, -(-n // _MOST_COMPARED)) for n in own.shape[:2])
    others, values = (a[some].reshape(-1, a.shape[2]) for a in (points, values))
    closeness = 2 * points @ others.T - (others**2).sum(axis=1)
    weights = np.exp(closeness - closeness.max(axis=2, keepdims=True))
    return weights / weights.sum(axis=2, keepdims=True) @ values
