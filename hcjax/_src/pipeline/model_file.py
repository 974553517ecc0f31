"""The model file: msgpack with a version and a checksum. It never names code to run."""

import hashlib
from typing import Any

import jax
import numpy as np
from flax import serialization

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Input, Params
from hcjax._src.data import files
from hcjax._src.pipeline.recipe import Recipe

VERSION = 1
_PART = 2**31  # bytes, since msgpack holds under 4 GiB in one value


def save(path: files.Path, params: Params) -> None:
    """Saves what `Recipe.train` returned. The file is replaced whole or not at all."""
    write(path, {"params": params})


def load(path: files.Path, recipe: Recipe, x: Input) -> Params:
    """Loads parameters, and checks that they fit a recipe and a sample input."""
    return fitting(path, read(path)["params"], recipe, x)


def write(path: files.Path, model: dict[str, Any]) -> None:
    """Writes `params`, and whatever else a model needs to read its input."""
    model = {**model, "params": jax.device_get(model["params"])}
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(model["params"])):
        raise FloatingPointError("the model has weights that are not finite")
    content = serialization.msgpack_serialize(model)
    checksum = hashlib.sha256(content).hexdigest()
    file = {
        "format": "hcjax",
        "version": VERSION,
        "sha256": checksum,
        "content": [content[i : i + _PART] for i in range(0, len(content), _PART)],
    }
    files.write_bytes(path, serialization.msgpack_serialize(file))


def read(path: files.Path) -> dict[str, Any]:
    """What `write` was given."""
    raw = files.read_bytes(path)
    try:
        file = serialization.msgpack_restore(raw)
        ours, version = file["format"] == "hcjax", int(file["version"])
        content = b"".join(file["content"])
        intact = hashlib.sha256(content).hexdigest() == file["sha256"]
    except Exception:  # msgpack raises many kinds on arbitrary bytes
        ours = False
    if not ours:
        raise InputError(
            f"{path}: not an hcjax model, or one that is damaged or cut short"
        )
    if version > VERSION:
        raise InputError(
            f"{path}: model format {version} is newer than this hcjax reads; upgrade it"
        )
    if not intact or version < 1:
        raise InputError(f"{path}: the model is damaged: it fails its checksum")
    return serialization.msgpack_restore(content)


def fitting(path: files.Path, params: Params, recipe: Recipe, x: Input) -> Params:
    """The parameters, on the device, if they have the shapes that a recipe needs."""

    def shapes(tree: Params) -> dict[str, Any]:
        leaves = jax.tree.leaves_with_path(tree)
        return {jax.tree_util.keystr(path): np.shape(array) for path, array in leaves}

    found = shapes(params)
    wanted = shapes(jax.eval_shape(lambda x: recipe.init(jax.random.key(0), x), x))
    for name in sorted(found | wanted):
        if found.get(name) != wanted.get(name):
            own, needed = (side.get(name, "missing") for side in (found, wanted))
            raise InputError(
                f"{path}: the model is for another recipe: {name} is {own} in the file,"
                f" and {needed} in the recipe"
            )
    return jax.device_put(params)
