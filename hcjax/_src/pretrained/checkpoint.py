"""A pretrained model's files, from a folder or by name from the Hugging Face Hub."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import json
import math
import pathlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import xxhash
from PIL import Image

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.io import files
from hcjax._src.nn import t5, weights
from hcjax._src.nn.transformer import Architecture, Transformer
from hcjax._src.pretrained.pieces import Splitter

_EXTRA = ("huggingface_hub", "safetensors", "tokenizers")
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_TOKENIZER, _PIXELS = "tokenizer.json", "preprocessor_config.json"
_WORD_PIECES = ("vocab.txt", "tokenizer_config.json")  # all that an older BERT has

# Gives the files to read in a folder, and raises at an architecture that doesn't serve.
_Needed = Callable[[pathlib.Path], list[str]]


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Files in the layout that transformers saves. Each is read when first needed.

    Attributes:
        name: as the user gave it.
        folder: where they are.
        revision: the Hub's commit, or None for a user's folder.
        stamps: the name and the time of change of each that is used.
    """

    name: str
    folder: pathlib.Path
    revision: str | None
    stamps: tuple[tuple[str, int], ...]

    @functools.cached_property
    def digest(self) -> str:
        """Of the weights, and of all else that gives them their meaning."""
        digest = xxhash.xxh3_128()
        for name, _ in self.stamps:
            with _blaming(self.name), (self.folder / name).open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    @functools.cached_property
    def sizes(self) -> Architecture:
        with _blaming(self.name):
            pixels = _json(self.folder / _PIXELS) if self._has(_PIXELS) else {}
            size = pixels.get("crop_size") or pixels.get("size") or 0
            side = min(filter(None, size.values())) if isinstance(size, dict) else size
            config = _json(self.folder / _CONFIG)
            return weights.architecture(config, side or config.get("image_size", 0))

    @functools.cached_property
    def _colours(self) -> np.ndarray:
        """`[2, 3]`, the mean and the deviation of each channel, from 0 to 1."""
        with _blaming(self.name):
            pixels = _json(self.folder / _PIXELS)
            return np.array([pixels["image_mean"], pixels["image_std"]], np.float32)

    @functools.cached_property
    def splitter(self) -> Splitter:
        import tokenizers

        with _blaming(self.name):
            if self._has(_TOKENIZER):
                text = files.read_bytes(self.folder / _TOKENIZER).decode()
            else:
                vocabulary, config = (self.folder / name for name in _WORD_PIECES)
                lower = _json(config).get("do_lower_case", True)
                older = tokenizers.BertWordPieceTokenizer
                text = older(str(vocabulary), lowercase=lower).to_str()
            return Splitter.of(tokenizers.Tokenizer.from_str(text), self.sizes.pieces)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        """What a `Transformer` takes, once all the image is stretched to a square."""
        (mean, deviation), side = self._colours, self.sizes.patch
        n = math.isqrt(self.sizes.positions - 1)
        square = Image.fromarray(image).resize(
            (n * side,) * 2, Image.Resampling.BICUBIC
        )
        pixels = (np.asarray(square, np.float32) / 255 - mean) / deviation
        patches = pixels.reshape(n, side, n, side, 3).swapaxes(1, 2).reshape(n * n, -1)
        return np.pad(patches, ((1, 0), (0, 0)))

    def load(self, depth: int) -> tuple[Transformer, Params]:
        """Its first layers, with their parameters."""
        import safetensors

        module = Transformer(dataclasses.replace(self.sizes, depth=depth))
        with (
            _blaming(self.name),
            safetensors.safe_open(self.folder / _WEIGHTS, "numpy") as file,
        ):
            names = set(file.keys())
            params = weights.parameters(
                _json(self.folder / _CONFIG),
                module.sizes,
                lambda name: file.get_tensor(name) if name in names else None,
            )
            patch = self.sizes.patch
            x = np.zeros((1, 3 * patch**2), "f") if patch else np.zeros(1, "i")
            jax.eval_shape(module.apply, params, x, np.zeros(1, "i"))  # checks shapes
        return module, params

    def load_t5(self) -> tuple[t5.Sizes, Params, str]:
        """One from `find_t5`: its sizes, its parameters, and its tokeniser as JSON."""
        import safetensors
        import tokenizers

        with (
            _blaming(self.name),
            safetensors.safe_open(self.folder / _WEIGHTS, "numpy") as file,
        ):
            names, params = set(file.keys()), {}
            sizes = t5.Sizes.of(_json(self.folder / _CONFIG), t5.HEAD not in names)
            for name, shape in sizes.shapes.items():
                if name not in names or file.get_slice(name).get_shape() != [*shape]:
                    raise InputError(f"its weights lack {name} of shape {[*shape]}")
                params[name] = file.get_tensor(name).astype(np.float32, copy=False)
            text = files.read_bytes(self.folder / _TOKENIZER).decode()
            count = tokenizers.Tokenizer.from_str(text).get_vocab_size()
            if count > sizes.pieces:
                cause = (
                    f"its tokeniser has {count} pieces, and its model {sizes.pieces}"
                )
                raise InputError(cause)
        return sizes, params, text

    def _has(self, name: str) -> bool:
        return name in dict(self.stamps)


def find(name: str, revision: str | None = None) -> Checkpoint:
    """A folder, or else `NAME` or `NAME@REVISION` on the Hub.

    A commit that the Hub's cache holds needs no network.
    """
    return _found(name, revision, _of_encoder)


def find_t5(name: str) -> Checkpoint:
    """The same for a T5, which writes text."""
    return _found(name, None, _of_t5)


def _found(name: str, revision: str | None, needs: _Needed) -> Checkpoint:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError(
            "a pretrained model needs more packages: pip install 'hcjax[pretrained]'"
        )
    if (folder := pathlib.Path(name).expanduser()).is_dir():
        return _opened(name, folder.resolve(), None, needs)
    repository, _, asked = name.partition("@")
    if folder.exists() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", repository):
        raise InputError(
            f"--pretrained={name} is no folder, and no name such as"
            " FacebookAI/roberta-base"
        )
    folder = _downloaded(repository, revision or asked or None, needs)
    return _opened(name, folder, folder.name, needs)


def _opened(
    name: str, folder: pathlib.Path, revision: str | None, needs: _Needed
) -> Checkpoint:
    with _blaming(name):
        needed = needs(folder)
        for lacking in (each for each in needed if not (folder / each).is_file()):
            raise InputError(f"it has no {lacking}")
        stamps = tuple((each, (folder / each).stat().st_mtime_ns) for each in needed)
    return _first_of_equals(Checkpoint(name, folder, revision, stamps))


@functools.lru_cache(2)
def _first_of_equals(checkpoint: Checkpoint) -> Checkpoint:
    """It may have read its files already."""
    return checkpoint


def _of_t5(folder: pathlib.Path) -> list[str]:
    if (folder / _CONFIG).is_file():
        t5.Sizes.of(_json(folder / _CONFIG))
    return [_CONFIG, _TOKENIZER, _WEIGHTS]


def _of_encoder(folder: pathlib.Path) -> list[str]:
    if not (folder / _CONFIG).is_file():
        return [_CONFIG]
    if weights.architecture(_json(folder / _CONFIG), 0).patch:
        return [_CONFIG, _PIXELS, _WEIGHTS]
    older = (folder / _WORD_PIECES[0]).is_file() and not (folder / _TOKENIZER).is_file()
    return [_CONFIG, *(_WORD_PIECES if older else [_TOKENIZER]), _WEIGHTS]


def _downloaded(repository: str, revision: str | None, needs: _Needed) -> pathlib.Path:
    """The folder of one commit in the Hub's cache. The weights come last."""
    import huggingface_hub

    def fetch(name: str, revision: str | None) -> pathlib.Path:
        try:
            path = huggingface_hub.hf_hub_download(repository, name, revision=revision)
        except (
            OSError,
            ValueError,
            huggingface_hub.errors.EntryNotFoundError,
        ) as error:
            pinned = f" --revision={revision}" * bool(revision)
            raise InputError(
                f"{repository}: it is no folder, and its {name} is not in the cache and"
                f" could not be downloaded ({type(error).__name__}). Check the name; or"
                f" where there is a network run `hf download {repository}{pinned}"
                " --local-dir=FOLDER`, and pass --pretrained=FOLDER"
            ) from None
        return pathlib.Path(path).parent

    folder = fetch(_CONFIG, revision)
    with _blaming(repository):
        needed = needs(folder)
    if _TOKENIZER in needed:
        try:
            fetch(_TOKENIZER, folder.name)
        except InputError as error:
            try:
                fetch(_WORD_PIECES[0], folder.name)
            except InputError:
                raise error from None
    for name in needs(folder):
        fetch(name, folder.name)
    return folder


def _json(path: pathlib.Path) -> dict[str, Any]:
    return json.loads(files.read_bytes(path))


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"--pretrained={name}: {error}") from None
    except Exception as error:  # the readers raise many kinds, even `Exception` itself
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.200}"
        raise InputError(f"--pretrained={name}: a file is damaged ({cause})") from None
