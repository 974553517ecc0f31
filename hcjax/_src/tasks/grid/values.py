"""Images and masks from Python: arrays, or Pillow's images."""

from typing import Any

import numpy as np
from PIL import Image

from hcjax._src.core.errors import InputError
from hcjax._src.problem.data import Examples
from hcjax._src.tasks.grid import pictures
from hcjax._src.tasks.grid.pictures import Picture, Pictures


def read(examples: Examples) -> Pictures:
    """Each is checked now, so that a fault is met before training."""
    if examples.outputs is not None:
        examples.check_labelled()
    if getattr(examples.inputs, "shape", ())[2:] == (3,):
        raise InputError("X must be a list of images; give a single one as [image]")
    found = []
    for i, image in enumerate(examples.inputs):
        if isinstance(image, Image.Image) and image.mode[0] not in "IF":  # not deep
            image = image.convert("RGB")
        pixels, mask = pictures.colours(f"X[{i}]", _numbers(f"X[{i}]", image)), None
        if examples.outputs is not None:
            given = _numbers(f"y[{i}]", examples.outputs[i])
            mask = pictures.classes_of(f"y[{i}]", given, pixels.shape[:2]).view
        found.append(Picture(f"X[{i}]", pixels.view, mask))
    return Pictures("X", found)


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        if (array := np.asarray(value)).dtype.kind in "buif" and array.ndim > 1:
            return array
    except ValueError:  # its rows differ in length
        pass
    raise InputError(f"{name} must be an image, as an array of numbers")
