"""From text to a T5's pieces, and back."""

import dataclasses
import functools
import importlib.util
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import NONE
from hcjax._src.io import padding
from hcjax._src.tasks.translate.scripts import GAP

if TYPE_CHECKING:
    import tokenizers

_MARK = "\0"  # starts the name of a special piece, so that no text spells one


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
        """The text of some pieces. The unknown one is a `GAP`, and a mark nothing."""
        kept = pieces[(pieces != NONE) & (self.letters[pieces, 0] != NONE)]
        return _tokenizer(self.text).decode(kept.tolist(), False).strip()

    def unknown(self, text: str) -> set[str]:
        """The characters of a text that would not come back from its pieces."""
        return {*itertools.filterfalse(_known(self), {*text})}

    def gapped(self, text: str) -> tuple[str, list[str]]:
        """A text with a `GAP` for each run of unknown characters; and those runs."""
        if not (unknown := self.unknown(text)):
            return text, []
        run = re.compile(f"[{re.escape(''.join(sorted(unknown)))}]+")
        return run.sub(GAP, text), run.findall(text)


@functools.lru_cache(2)
def _known(vocabulary: Vocabulary) -> Callable[[str], bool]:
    return functools.cache(functools.partial(_knows, vocabulary))


def _knows(vocabulary: Vocabulary, character: str) -> bool:
    back = vocabulary.spell(np.array(vocabulary.split([character])[0], int))
    if GAP in back:
        return False
    if not back:  # a space, or one that doesn't show
        return unicodedata.category(character)[0] in "ZC"
    # An ellipsis may become three dots, but 10⁶ must not become 106.
    form = unicodedata.decomposition(character)
    return back == character or not form.startswith(("<su", "<fraction", "<circle"))


@functools.lru_cache(2)
def _tokenizer(text: str) -> "tokenizers.Tokenizer":
    if not all(map(importlib.util.find_spec, ("tokenizers", "sacrebleu"))):
        raise InputError(
            "translation needs more packages: pip install 'hcjax[pretrained]'"
        )
    import tokenizers

    parts = json.loads(text)
    model, text = parts["model"], json.dumps(parts)
    marks = (token["content"] for token in parts["added_tokens"] if token["special"])
    names = {mark: _MARK + mark for mark in marks}
    if model.get("unk_id") is not None:
        names[model["vocab"][model["unk_id"]][0]] = GAP
    for old, new in names.items():
        text = text.replace(json.dumps(old), json.dumps(new))
    found = tokenizers.Tokenizer.from_str(text)
    found.no_truncation()
    found.no_padding()
    return found


@functools.lru_cache(2)
def _letters(vocabulary: Vocabulary) -> np.ndarray:
    names = map(_tokenizer(vocabulary.text).id_to_token, range(vocabulary.size))
    texts = ("" if not name or name[0] == _MARK else name for name in names)
    codes = [[*map(ord, text.replace("▁", " "))] for text in texts]
    return padding.stack(codes, [max(map(len, codes))])
