"""From an image to a transformer's input, as its `preprocessor_config.json` says.

Every patch needs features, so the whole image is stretched to the square that
transformers would crop it to.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from hcjax._src.nn.weights import Config, require, square

SETTINGS = "preprocessor_config.json"

_VIT = {
    "size": 224,
    "do_center_crop": False,
    "crop_size": 224,
    "resample": Image.Resampling.BILINEAR,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
}
_DEIT = _VIT | {"do_center_crop": True, "resample": Image.Resampling.BICUBIC}
_BIT = _DEIT | {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
# What each class of transformers takes for a setting that the file leaves out.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ViTImageProcessor": _VIT,
    "DeiTImageProcessor": _DEIT | {"size": 256},
    "BitImageProcessor": _BIT,
}
_CLASSES = {"vit": "ViTImageProcessor", "dinov2": "BitImageProcessor"}


class Pixels(NamedTuple):
    """Attributes:
    side: of the square, in pixels.
    mean, deviation: of each channel, once it is divided by the `divisor`.
    resample: Pillow's filter.
    """

    side: int
    mean: Any
    deviation: Any
    divisor: float = 255
    resample: int = int(Image.Resampling.BICUBIC)

    @classmethod
    def of(cls, settings: Config, config: Config, overrides: Config) -> Self:
        """The file's size and colours, with what `overrides_of` gave."""
        size = settings.get("crop_size") or settings.get("size") or 0
        side = min(filter(None, size.values())) if isinstance(size, dict) else size
        colours = settings.get("image_mean"), settings.get("image_std")
        return cls(side or config.get("image_size", 0), *colours)._replace(**overrides)

    def patches(self, image: np.ndarray, patch: int) -> np.ndarray:
        """`[1 + n², 3 patch²]`, with zeros first for the class token."""
        n = self.side // patch
        resized = Image.fromarray(image).resize((n * patch,) * 2, self.resample)
        scaled = np.asarray(resized, np.float32) / self.divisor
        pixels = (scaled - np.float32(self.mean)) / np.float32(self.deviation)
        rows = pixels.reshape(n, patch, n, patch, 3).swapaxes(1, 2).reshape(n * n, -1)
        return np.pad(rows, ((1, 0), (0, 0)))


def overrides_of(settings: Config, config: Config) -> dict[str, Any]:
    """The fields of `Pixels` that the other settings change. It refuses the rest."""
    kind = (
        settings.get("image_processor_type")
        or settings.get("feature_extractor_type")
        or _CLASSES[config["model_type"]]
    )
    kind = kind.replace("FeatureExtractor", "ImageProcessor")
    kind = kind.removesuffix("Fast").removesuffix("Pil")
    require({"image_processor_type": kind}, {"image_processor_type": [*_DEFAULTS]})
    s = _DEFAULTS[kind] | {n: v for n, v in settings.items() if v is not None}
    require(s, {"do_resize": [True], "do_pad": [False], "resample": [*range(6)]})
    size = "crop_size" if s["do_center_crop"] else "size"
    mean, deviation = s["image_mean"], s["image_std"]
    if not s.get("do_normalize", True):
        mean, deviation = 0, 1
    factor = s.get("rescale_factor", 1 / 255) if s.get("do_rescale", True) else 1
    side, resample = square(size, s[size]), int(s["resample"])
    wanted = Pixels(side, mean, deviation, 1 / factor, resample)
    wanted.patches(np.zeros((1, 1, 3), np.uint8), 1)  # checks the colours
    plain = Pixels.of(settings, config, {})._asdict()
    return {n: value for n, value in wanted._asdict().items() if value != plain[n]}
