"""From text to a T5's pieces, and back."""

import dataclasses
import functools
import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import padding

if TYPE_CHECKING:
    import tokenizers


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Attributes:
    text: the tokeniser, as JSON.
    size: of the model's vocabulary, whose last pieces may spell nothing.
    """

    text: str
    size: int

    @property
    def letters(self) -> np.ndarray:
        """`[A, P]`, the code points that each piece spells, and then -1."""
        return _letters(self)

    def split(self, texts: Sequence[str]) -> list[list[int]]:
        """The pieces of each text, with no end piece."""
        whole = [text.encode(errors="replace").decode() for text in texts]
        found = _tokenizer(self.text).encode_batch(whole, add_special_tokens=False)
        return [each.ids for each in found]

    def spell(self, pieces: np.ndarray) -> str:
        """The text of some pieces. Marks, as for an unknown piece, spell nothing."""
        return _tokenizer(self.text).decode(pieces[pieces != NONE].tolist()).strip()

    def can_spell(self, pieces: Sequence[int]) -> bool:
        """Whether none of them is a mark."""
        return bool((self.letters[list(pieces), 0] != NONE).all())


@functools.lru_cache(2)
def _tokenizer(text: str) -> "tokenizers.Tokenizer":
    if not all(map(importlib.util.find_spec, ("tokenizers", "sacrebleu"))):
        raise InputError(
            "translation needs more packages: pip install 'hcjax[pretrained]'"
        )
    import tokenizers

    found = tokenizers.Tokenizer.from_str(text)
    found.no_truncation()
    found.no_padding()
    return found


@functools.lru_cache(2)
def _letters(vocabulary: Vocabulary) -> np.ndarray:
    tokenizer = _tokenizer(vocabulary.text)
    marks = {i for i, t in tokenizer.get_added_tokens_decoder().items() if t.special}
    names = (
        i not in marks and tokenizer.id_to_token(i) for i in range(vocabulary.size)
    )
    codes = [[*map(ord, (name or "").replace("▁", " "))] for name in names]
    return padding.stack(codes, [max(map(len, codes))])
