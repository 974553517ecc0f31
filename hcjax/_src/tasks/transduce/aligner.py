"""Aligning pairs of strings, by expectation maximisation.

The model is the transducer's own, with no context: at each symbol of the source it
writes any number of symbols, and then moves on with or without a last one.
"""

from collections.abc import Callable, Sequence

import numpy as np

from hcjax._src.io import padding

_ROUNDS = 6
_CELLS = 2**22  # of the lattices that are worked on at once
_SKIP, _WRITE, _STAY = range(3)


def align(
    sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each symbol of each target, the position in its source that writes it."""
    chunks = []
    for _, own in padding.group(np.array([len(x) for x in sources]), 100):
        cells = max((len(sources[i]) + 1) * (len(targets[i]) + 1) for i in own)
        for chunk in np.array_split(own, min(-(-len(own) * cells // _CELLS), len(own))):
            sides = [[side[i] for i in chunk] for side in (sources, targets)]
            chunks.append((chunk, _Strings(sides[0]), _Strings(sides[1])))

    # Only the events that can occur get a parameter, since alphabets may be large.
    size = 1 + max(y.symbols.max() for _, _, y in chunks)
    events = np.unique(np.hstack([np.unique(_codes(*c[1:], size)) for c in chunks]))
    codes = [events.searchsorted(_codes(*c[1:], size)).astype("i") for c in chunks]
    given = events // (3 * size)
    logs = np.where(events % 3 == _WRITE, 0.0, -2.0)
    for _ in range(_ROUNDS):
        counts = np.full(len(events), 1e-3)
        for code, (_, x, y) in zip(codes, chunks, strict=True):
            chances = _posteriors(logs[code], x.lengths, y.lengths)
            counts += np.bincount(code.ravel(), chances.ravel(), len(events))
        logs = np.log(counts / np.bincount(given, counts)[given])

    found = [np.zeros(0, int)] * len(sources)
    for code, (chunk, x, y) in zip(codes, chunks, strict=True):
        best = _best(logs[code], x.lengths, y.lengths)
        for i, positions, length in zip(chunk, best.T, y.lengths, strict=True):
            found[i] = positions[:length]
    return found


class _Strings:
    def __init__(self, strings: list[np.ndarray]) -> None:
        self.lengths = np.array([len(string) for string in strings])
        self.symbols = padding.stack(strings, [self.lengths.max() + 1], 0, np.int64).T


def _codes(x: _Strings, y: _Strings, size: int) -> np.ndarray:
    """`[3, I, J, N]`, the event of each kind of step from each cell of the lattice."""
    source, target = np.broadcast_arrays(x.symbols[:, None] * size, y.symbols)
    pair = 3 * (source + target)
    return np.stack([3 * source + _SKIP, pair + _WRITE, pair + _STAY])


def _remaining(
    logs: np.ndarray, n: np.ndarray, m: np.ndarray, add: Callable[..., np.ndarray]
) -> np.ndarray:
    """`[I + 1, J + 1, N]`, the log chance of going from each cell to the end."""
    _, height, width, count = logs.shape
    table = np.full((height + 1, width + 1, count), -np.inf)
    table[n, m, np.arange(count)] = 0.0
    for i in reversed(range(height)):
        below = table[i + 1]
        row = add(logs[_SKIP, i] + below[:-1], logs[_WRITE, i] + below[1:])
        for j in reversed(range(width - 1)):
            row[j] = add(row[j], logs[_STAY, i, j] + row[j + 1])
        table[i, :-1] = np.where(i < n, row, table[i, :-1])
    return table


def _steps(logs: np.ndarray, table: np.ndarray, n: np.ndarray) -> np.ndarray:
    """`[3, I, J, N]`, the log chance of each step with all that follows it."""
    after = np.stack([table[1:, :-1], table[1:, 1:], table[:-1, 1:]])
    inside = np.arange(logs.shape[1])[:, None, None] < n
    return np.where(inside, logs + after, -np.inf)


def _posteriors(logs: np.ndarray, n: np.ndarray, m: np.ndarray) -> np.ndarray:
    """`[3, I, J, N]`, the chance that each step is taken."""
    table = _remaining(logs, n, m, np.logaddexp)
    chances = np.exp(_steps(logs, table, n) - table[:-1, :-1].clip(-1e300))
    reached = np.zeros(table.shape)
    reached[0, 0] = 1
    for i, row in enumerate(reached[:-1]):
        for j in range(len(row) - 1):
            row[j + 1] += row[j] * chances[_STAY, i, j]
        reached[i + 1, :-1] += row[:-1] * chances[_SKIP, i]
        reached[i + 1, 1:] += row[:-1] * chances[_WRITE, i]
    return chances * reached[:-1, :-1]


def _best(logs: np.ndarray, n: np.ndarray, m: np.ndarray) -> np.ndarray:
    """`[J, N]`, where the likeliest path writes each symbol."""
    kinds = _steps(logs, _remaining(logs, n, m, np.maximum), n).argmax(axis=0)
    each = np.arange(len(n))
    i, j, positions = 0 * each, 0 * each, np.zeros(kinds.shape[1:], int)
    while (going := i < n).any():
        kind, positions[j, each] = kinds[i, j, each], i
        i, j = i + (going & (kind != _STAY)), j + (going & (kind != _SKIP))
    return positions
