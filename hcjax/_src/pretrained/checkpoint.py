"""A pretrained model's files, in the layout that transformers saves."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import json
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import xxhash

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Params
from hcjax._src.nn import t5, weights
from hcjax._src.nn.transformer import Architecture, Transformer
from hcjax._src.pretrained import generation, pixels, sources, tokenizing
from hcjax._src.pretrained.pieces import Splitter
from hcjax._src.pretrained.pixels import Pixels
from hcjax._src.pretrained.sources import CONFIG, Source, read_json

_EXTRA = ("huggingface_hub", "safetensors", "tokenizers")
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Each file is read when first needed.

    Attributes:
        name: as the user gave it.
        folder: where the files are.
        revision: the Hub's commit, or None for a user's folder.
        stamps: the name and the time of change of each that is used: the config, the
            tokeniser's or the image processor's, and the weights.
        overrides: as JSON, where the checkpoint's settings depart from the plain
            reading of those files. A model keeps them, and so reads its input as it
            did in training. The plain reading must therefore never change.
    """

    name: str
    folder: pathlib.Path
    revision: str | None
    stamps: tuple[tuple[str, int], ...]
    overrides: str

    @functools.cached_property
    def digest(self) -> str:
        """Of the files."""
        digest = xxhash.xxh3_128()
        for name, _ in self.stamps:
            with _blaming(self.name), (self.folder / name).open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    @property
    def key(self) -> str:
        """Of all that its outputs depend on."""
        return xxhash.xxh3_128_hexdigest((self.digest + self.overrides).encode())

    @functools.cached_property
    def sizes(self) -> Architecture:
        with _blaming(self.name):
            side = self._pixels.side if self._inputs.name == pixels.SETTINGS else 0
            return weights.architecture(self._config, side)

    @functools.cached_property
    def splitter(self) -> Splitter:
        size = self.sizes.pieces
        with _blaming(self.name):
            return Splitter.of(tokenizing.read(self._inputs, self._own("text")), size)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        """What a `Transformer` takes."""
        return self._pixels.patches(image, self.sizes.patch)

    def load(self, depth: int) -> tuple[Transformer, Params]:
        """Its first layers, with their parameters."""
        module = Transformer(dataclasses.replace(self.sizes, depth=depth))
        with self._tensors() as tensor:
            params = weights.parameters(self._config, module.sizes, tensor)
            patch = module.sizes.patch
            x = np.zeros((1, 3 * patch**2), "f") if patch else np.zeros(1, "i")
            jax.eval_shape(module.apply, params, x, np.zeros(1, "i"))  # checks shapes
        return module, params

    def load_t5(self) -> tuple[t5.Sizes, Params, str]:
        """One from `find_t5`: its sizes, its parameters, and its tokeniser as JSON."""
        with self._tensors() as tensor:
            sizes, params = t5.loaded(self._config, tensor)
            own = self._own("text")
            tokenizer = tokenizing.read(self._inputs, own)
            text = tokenizer.to_str() if own else self._inputs.read_text("utf-8")
            if (count := tokenizer.get_vocab_size()) > sizes.pieces:
                cause = f"{count} pieces, and its model {sizes.pieces}"
                raise InputError(f"its tokeniser has {cause}")
            tokenizer.no_padding()
            ends = tokenizer.encode("").ids or [sizes.end]
            weights.require({"eos_token_id": sizes.end}, {"eos_token_id": ends[-1:]})
        return sizes, params, text

    @property
    def _config(self) -> dict[str, Any]:
        return read_json(self.folder / CONFIG) | self._own("config")

    @property
    def _inputs(self) -> pathlib.Path:
        """The main file of the tokeniser or the image processor."""
        return self.folder / self.stamps[1][0]

    @functools.cached_property
    def _pixels(self) -> Pixels:
        return Pixels.of(read_json(self._inputs), self._config, self._own("images"))

    def _own(self, part: str) -> dict[str, Any]:
        return json.loads(self.overrides).get(part, {})

    @contextlib.contextmanager
    def _tensors(self) -> Iterator[weights.Tensor]:
        import safetensors

        with _blaming(self.name), contextlib.ExitStack() as stack:
            owners: dict[str, Any] = {}
            for name, _ in self.stamps:
                if name.endswith(".safetensors"):
                    shard = safetensors.safe_open(self.folder / name, "numpy")
                    stack.enter_context(shard)
                    owners |= dict.fromkeys(shard.keys(), shard)
            yield lambda key: owners[key].get_tensor(key) if key in owners else None


# Gives the files of the tokeniser or the image processor, and the overrides.
_Reader = Callable[[Source, dict[str, Any]], tuple[list[str], dict[str, Any]]]


def find(
    name: str, revision: str | None = None, overrides: dict[str, Any] | None = None
) -> Checkpoint:
    """An encoder: a folder, or else `NAME` or `NAME@REVISION` on the Hub.

    A trained model gives its `overrides`. Without them, they are worked out, and a
    setting that can't be obeyed is refused.
    """
    return _found(name, revision, functools.partial(_of_encoder, overrides))


def find_t5(name: str) -> Checkpoint:
    """The same for a T5, which writes text."""
    return _found(name, None, functools.partial(_of_t5, name))


def _found(name: str, revision: str | None, reader: _Reader) -> Checkpoint:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError(
            "a pretrained model needs more packages: pip install 'hcjax[pretrained]'"
        )
    with _blaming(name):
        source = sources.source(name, revision)
        config = read_json(source.folder / source.first(CONFIG))
        inputs, overrides = reader(source, config)
        used = [CONFIG, *inputs, *_weights(source)]  # the long download comes last
        stamps = tuple((n, (source.folder / n).stat().st_mtime_ns) for n in used)
    text = json.dumps(overrides, sort_keys=True)
    found = Checkpoint(name, source.folder, source.revision, stamps, text)
    return _first_of_equals(found)


@functools.lru_cache(4)
def _first_of_equals(checkpoint: Checkpoint) -> Checkpoint:
    """It may have read its files already."""
    return checkpoint


def _of_encoder(
    known: dict[str, Any] | None, source: Source, config: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    images = weights.reads_images(config)
    inputs = [source.first(pixels.SETTINGS)] if images else tokenizing.files_of(source)
    if known is not None:
        return inputs, known
    found = {"config": weights.overrides_of(config)}
    if images:
        found["images"] = pixels.overrides_of(source.settings(inputs[0]), config)
    else:
        found["text"] = tokenizing.overrides_of(source, inputs[0], config)
    return inputs, {part: own for part, own in found.items() if own}


def _of_t5(
    name: str, source: Source, config: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    t5.Sizes.of(config)
    marks = generation.marks(name, source.settings(generation.SETTINGS) or config)
    whole = source.first(tokenizing.WHOLE)
    text = tokenizing.overrides_of(source, whole, config)
    return [whole], {"config": marks, "text": text}


def _weights(source: Source) -> list[str]:
    """One file, or an index and its shards."""
    if source.first(_WEIGHTS, _INDEX) == _WEIGHTS:
        return [_WEIGHTS]
    shards = sorted({*read_json(source.folder / _INDEX)["weight_map"].values()})
    for name in shards:
        if pathlib.PurePath(name).name != name or not name.endswith(".safetensors"):
            raise InputError(f"its {_INDEX} names {name}, which is no shard beside it")
    return [_INDEX, *map(source.first, shards)]


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"--pretrained={name}: {error}") from None
    except Exception as error:  # the readers raise many kinds, even `Exception` itself
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.200}"
        raise InputError(f"--pretrained={name}: a file is damaged ({cause})") from None
