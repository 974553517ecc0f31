"""Matching problems as arrays of pair features, in an `.npz`."""

import dataclasses
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.io import files
from hcjax._src.io.records import Records


class Described(NamedTuple):
    """One problem: its index, its features `[R, C, D]`, and its true links."""

    line: int
    features: np.ndarray
    links: set[tuple[int, int]]
    possible: frozenset[tuple[int, int]] = frozenset()


@dataclasses.dataclass(frozen=True)
class PairArrays(Records[Described]):
    """The problems of a file, and all its arrays."""

    arrays: dict[str, np.ndarray]

    def write(
        self, predictions: Sequence[list[tuple[int, int]]], path: str | None
    ) -> None:
        """Writes the arrays back, with the predictions in `matches` and any `links`."""
        count, rows, columns, _ = self.arrays["features"].shape
        matches = np.full((count, rows), -1)
        for item, links in zip(self.items, predictions, strict=True):
            for i, j in links:
                matches[item.line, i] = j
        arrays: dict = {**self.arrays, "matches": matches}
        if "links" in arrays:
            arrays["links"] = matches[..., None] == np.arange(columns)
        np.savez_compressed(content := io.BytesIO(), **arrays)
        files.write_bytes(str(path), content.getvalue())


def read(path: str, labelled: bool) -> PairArrays:
    """Reads `features`, any `sizes`, and if labelled `matches` or else `links`."""
    arrays = files.read_arrays(path)

    def get(name: str, kinds: str, shape: Sequence[int | str]) -> np.ndarray:
        array = arrays.get(name, np.zeros(()))
        fits = array.ndim == len(shape) and all(
            found == size or isinstance(size, str)
            for found, size in zip(array.shape, shape, strict=True)
        )
        if not fits or array.dtype.kind not in kinds:
            what = "numbers" if "f" in kinds else "integers"
            wanted = ", ".join(map(str, shape))
            raise InputError(
                f"{path}: an array `{name}` is needed, of {what} [{wanted}]"
            )
        return array

    def refuse(bad: np.ndarray, cause: str) -> None:
        for example, *_ in np.argwhere(bad)[:1]:
            raise InputError(f"{path}: problem {example}, counted from 0: {cause}")

    features = get("features", "buif", "NRCD")
    if not all(features.shape[1:]):
        raise InputError(f"{path}: `features` is {list(features.shape)}, and so empty")
    count, *most, _ = features.shape
    sizes = (
        get("sizes", "ui", (count, 2))
        if "sizes" in arrays
        else np.tile(most, (count, 1))
    )
    refuse((sizes < 0) | (sizes > most), f"`sizes` must be from 0 to {most}")
    rows, columns = (np.arange(most[k]) < sizes[:, k, None] for k in (0, 1))
    real = rows[:, :, None] & columns[:, None]
    refuse(
        real[..., None] & ~(abs(features) < 1e30), "a feature is not a finite number"
    )

    links = np.zeros_like(real)
    if labelled and "links" in arrays and "matches" not in arrays:
        links = get("links", "buif", real.shape)
        refuse((links != 0) & (links != 1), "`links` must be 0 or 1")
        refuse((links == 1) & ~real, "a link is outside its `sizes`")
    elif labelled:
        matches = get("matches", "ui", rows.shape)
        outside = (matches < -1) | (matches >= sizes[:, 1:])
        refuse(rows & outside, "a match must be a column, or -1 for none")
        links = real & (matches[..., None] == np.arange(most[1]))
    items = [
        Described(
            k, features[k, :r, :c], {(i, j) for i, j in np.argwhere(links[k]).tolist()}
        )
        for k, (r, c) in enumerate(sizes)
    ]
    return PairArrays(path, [], items, "matching problems", None, arrays)
