"""Saving a recipe's parameters, and loading them for a recipe."""

import flax.linen as nn
import jax
import numpy as np

from hcjax._src.core.errors import InputError
from hcjax._src.core.types import Input, Params
from hcjax._src.io import files, model_file
from hcjax._src.learning.model import Model


def save(path: files.Path, params: Params) -> None:
    """Saves what `Recipe.train` returned. The file is replaced whole or not at all."""
    model_file.write(path, {"params": params})


def load(path: files.Path, recipe: Model, x: Input) -> Params:
    """Loads parameters, and checks that they fit a recipe and a sample input."""
    params = model_file.read(path)["params"]
    check_shapes(path, params, needed := shapes_of(recipe, x))
    # A file doesn't keep the boxes of `nn.with_partitioning`.
    return jax.device_put(nn.meta.replace_boxed(needed, params))


def shapes_of(model: Model, x: Input) -> Params:
    """Those of the parameters, by role."""
    return jax.eval_shape(lambda x: model.init(jax.random.key(0), x), x)


def check_shapes(path: files.Path, params: Params, needed: Params) -> None:
    """Raises unless a file's parameters have the shapes that a recipe needs."""

    def shapes(tree: Params) -> dict[str, tuple[int, ...]]:
        leaves = jax.tree.leaves_with_path(nn.meta.unbox(tree))
        return {jax.tree_util.keystr(path): np.shape(array) for path, array in leaves}

    found = shapes(params)
    wanted = shapes(needed)
    for name in sorted(found | wanted):
        if found.get(name) != wanted.get(name):
            own, other = (side.get(name, "missing") for side in (found, wanted))
            raise InputError(
                f"{path}: the model is for another recipe: {name} is {own} in the file,"
                f" and {other} in the recipe"
            )
