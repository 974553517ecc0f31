"""The stage on the host that gives an input dense features from what was pretrained.

It runs once for an input, and the policy, the folds, H and C all read its result.
"""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Array
from hcjax._src.io import spill
from hcjax._src.io.matrices import Matrix, Scaler
from hcjax._src.pretrained.encoder import Encoder, Example, Unit
from hcjax._src.pretrained.gazetteer import Gazetteer
from hcjax._src.pretrained.pieces import Text
from hcjax._src.pretrained.tunable import resampled
from hcjax._src.pretrained.vectors import Vectors
from hcjax._src.problem import doubts
from hcjax._src.problem.data import Use
from hcjax._src.problem.families import Encoded, Lexical, Pretrained, Tuned
from hcjax._src.problem.problem import Problem, replace
from hcjax._src.training.checkpoints import Checkpoints
from hcjax._src.training.learner import Metrics

# Gives the `report` of a `Learner`, by the name of what it trains.
Progress = Callable[[str], Callable[[Metrics], None] | None]

# What an encoder reads, and for texts each bucket's `Source.places`.
Reads = tuple[Sequence[Example], list[np.ndarray] | None]

_NORM = 4.0  # of a vector, as `Scaler` gives a row
_KINDS: dict[str, Any] = {
    "encoder": Encoder,
    "vectors": Vectors,
    "gazetteer": Gazetteer,
}


@dataclasses.dataclass(frozen=True)
class Stage:
    """What `--pretrained`, `--vectors` and `--gazetteer` named, as a model keeps it."""

    encoder: Encoder | None = None
    vectors: Vectors | None = None
    gazetteer: Gazetteer | None = None

    @property
    def width(self) -> int:
        """The number of a word's features."""
        return sum(own.width for own in vars(self).values() if own)

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and arrays, for the model file."""
        return {n: own and dataclasses.asdict(own) for n, own in vars(self).items()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(**{n: own and _KINDS[n](**own) for n, own in saved.items()})


class Staged(Problem):
    """A problem with a stage. Each method that makes features is a no-op without."""

    stage: Stage = Stage()

    def fit_stage(self, path: str, unit: Unit, examples: Sequence[Example]) -> None:
        """Reads what the settings name. `examples` are those of training."""
        s: Pretrained = self.settings
        if not s.stage_flags:
            return
        if not examples:
            lacks = {"word": "words", "text": "column of text", "patch": "images"}[unit]
            raise InputError(f"{path}: it has no {lacks} for --{s.stage_flags[0]}")
        found: dict[str, Any] = {}
        for name in ("vectors", "gazetteer") if isinstance(s, Lexical) else ():
            if file := getattr(s, name):
                found[name] = _KINDS[name].read(os.path.expanduser(file), s.encoding)  # noqa: PTH111
        if s.pretrained:
            tunes = isinstance(s, Tuned) and s.finetune
            found["encoder"] = Encoder.fit(
                s.pretrained, s.layer_range, unit, examples, tunes
            )
        self.stage = Stage(**found)
        self._check_cover(path, examples)

    def extend(self, data: Any) -> None:
        """A warm start keeps its stage, and needs none of its files again."""
        unset = dict.fromkeys(self.settings.stage_flags)
        Problem.extend(replace(self, settings=self.settings.changed(**unset)), data)

    def forget_path(self) -> None:
        """An older model's encoder has its folder's path, which a new one must not."""
        if encoder := self.stage.encoder:
            own = encoder.without_path(self.settings.pretrained)
            self.stage = dataclasses.replace(self.stage, encoder=own)

    def reads(self, data: Any) -> Reads:
        """Whence the encoder's features come in the training arrays, for tuning it."""
        raise NotImplementedError

    def primed(
        self, key: Array, data: Any, report: Progress, checkpoints: Checkpoints | None
    ) -> Self:
        """With any part of its own that learns first, since it makes the arrays."""
        return self

    def completed(self, data: Any, report: Progress) -> Self:
        """With any part of its own that learns from the stage's features."""
        return self

    def encoded(
        self, examples: Sequence[Example], use: Use
    ) -> Iterator[np.ndarray] | None:
        """The encoder's `[words or patches, D]` for each example, if there is one."""
        if (encoder := self.stage.encoder) is None:
            if self.settings.pretrained:
                raise InputError("this model was trained without --pretrained")
            return None
        outputs = encoder(self.settings.pretrained, examples, keep=use != "predict")
        return (rows * self.scale(encoder.width) for rows in outputs)

    def of_texts(self, texts: Sequence[Text], use: Use) -> Iterator[np.ndarray] | None:
        """For each text `[words, D]`, from all the stage, with the encoder last."""
        vectors, gazetteer = self.stage.vectors, self.stage.gazetteer
        sources = [
            vectors and (vectors(t) * self.scale(vectors.width) for t in texts),
            gazetteer and map(gazetteer, texts),
            self.encoded(texts, use),
        ]
        some = [source for source in sources if source]
        return map(np.hstack, zip(*some, strict=True)) if some else None

    def with_words(
        self, dense: np.ndarray | None, texts: Sequence[Text], use: Use
    ) -> np.ndarray | None:
        """Any `[words, F]` features of the texts, and after them the stage's."""
        return beside(dense, self.of_texts(texts, use), sum(map(len, texts)))

    def with_columns(
        self, scaler: Scaler, matrix: Matrix, use: Use
    ) -> tuple[Any, Any, Any]:
        """The scaler's features, and a dense vector for each of its columns of text."""
        dense, ids, values = scaler(matrix)
        if (found := self.encoded(cells(scaler, matrix), use)) is not None:
            rows = map(np.hstack, zip(*[found] * len(scaler.texts), strict=True))
            dense = beside(dense, rows, matrix.values.shape[0])
        return dense, ids, values

    def with_patches(
        self, patches: np.ndarray, images: Sequence[Callable[[], np.ndarray]], use: Use
    ) -> np.ndarray:
        """`[N, R, C, F]` features, and the encoder's, resampled to that grid."""
        found, shape = self.encoded(images, use), patches.shape[1:3]
        blocks = found and (np.asarray(resampled(rows, shape))[None] for rows in found)
        joined = beside(patches, blocks, len(patches))
        assert joined is not None
        return joined

    def scale(self, width: int) -> float:
        """A neural encoder's first weights suit a variance of 1, and AdaGrad less."""
        neural = isinstance(self.settings, Encoded) and self.settings.encoders
        return 1.0 if neural else _NORM / width**0.5

    def _check_cover(self, path: str, texts: Sequence[Any]) -> None:
        s, some = self.settings, texts[:: -(-len(texts) // 2000)]
        if vectors := self.stage.vectors:
            rows = [vectors.row(word) for text in some for word in text]
            if rows.count(-1) > doubts.MOST * len(rows):
                doubts.warn(s.vectors, f"it has no vector for most words of {path}")
        if (names := self.stage.gazetteer) and not any(names(t).any() for t in texts):
            doubts.warn(
                s.gazetteer, f"none of its names is in {path}, so it is no help"
            )


def cells(scaler: Scaler, matrix: Matrix) -> list[Text]:
    """The texts that a scaler reads, row by row, each as one long word."""
    rows = zip(*map(matrix.cells, scaler.texts), strict=True)
    return [(cell,) for row in rows for cell in row]


def cells_read(scaler: Scaler, matrix: Matrix, buckets: list[np.ndarray]) -> Reads:
    """For buckets of `[N, T]` rows of the matrix, or -1."""
    own = np.arange(count := len(scaler.texts))[:, None]
    rows = (each[..., None, None] for each in buckets)
    return cells(scaler, matrix), [np.where(r < 0, -1, count * r + own) for r in rows]


def beside(
    dense: np.ndarray | None, blocks: Iterator[np.ndarray] | None, count: int
) -> np.ndarray | None:
    """`count` rows of both, in half precision, and on disk if they are many."""
    joined, start, first = dense, 0, 0 if dense is None else dense.shape[-1]
    for block in blocks or ():
        if joined is None or joined is dense:
            shape = (count, *block.shape[1:-1], first + block.shape[-1])
            joined = spill.zeros(shape, np.float16)
        own = slice(start, start := start + len(block))
        joined[own, ..., first:] = block.clip(-1e3, 1e3)
        if dense is not None:
            joined[own, ..., :first] = dense[own].clip(-6e4, 6e4)
    return joined
