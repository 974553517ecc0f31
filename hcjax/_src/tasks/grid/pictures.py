"""Images and masks: from a folder or an `.npz`, and back as masks and overlays."""

import colorsys
import dataclasses
import functools
import io
import pathlib
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hcjax._src.core.errors import InputError
from hcjax._src.io import files
from hcjax._src.problem import doubts

_LOSSLESS = (".png", ".bmp", ".gif", ".pgm", ".tif", ".tiff")
_IMAGES = (*_LOSSLESS, ".jpg", ".jpeg", ".ppm", ".webp")
_MASKS = (*_LOSSLESS, ".regions.txt")
_NOT_IMAGES = (".heic", ".avif", ".jfif", ".jp2", ".dcm", ".nii", ".nii.gz", ".npy")
_LOSSY = "JPEG's compression changes class numbers, so save the masks as PNG"
_HUES = [colorsys.hsv_to_rgb(0.58 + 0.382 * i, 0.8, 1 - i % 3 / 5) for i in range(256)]
_PALETTE = (255 * np.array(_HUES)).astype(np.uint8)


class Picture(NamedTuple):
    """Pixels are read on demand, so that a large folder needs little memory.

    Attributes:
        name: its file's, without the suffix.
        image: gives `[H, W, 3]` bytes.
        mask: gives the `[H, W]` classes; None if there is no mask.
    """

    name: str
    image: Callable[[], np.ndarray]
    mask: Callable[[], np.ndarray] | None


@dataclasses.dataclass(frozen=True)
class Pictures:
    """The pictures of a folder or a file."""

    path: str
    pictures: list[Picture]

    def __len__(self) -> int:
        return len(self.pictures)

    def __str__(self) -> str:
        return f"{len(self)} images"

    def select(self, chosen: np.ndarray) -> "Pictures":
        return Pictures(self.path, [self.pictures[i] for i in np.flatnonzero(chosen)])

    def check_labelled(self) -> None:
        if not self.pictures:
            raise InputError(f"{self.path}: there are no images")
        for picture in self.pictures:
            if picture.mask is None:
                raise InputError(
                    f"{self.path}: the image {picture.name} has no mask, such as"
                    f" masks/{picture.name}.png"
                )

    def check_output(self, path: str | None) -> None:
        if not path:
            raise InputError("--output is needed, as a folder for masks and overlays")
        output = pathlib.Path(path).resolve()
        if output in _homes(pathlib.Path(self.path)) and (output / "masks").is_dir():
            raise InputError(f"{path}: --output would replace the masks of the input")

    def write(self, grids: np.ndarray, path: str | None) -> None:
        """Writes each `[R, C]` grid of classes at its image's size."""
        masks, overlays = (files.folder(f"{path}/{n}") for n in ("masks", "overlays"))
        for picture, grid in zip(self.pictures, grids, strict=True):
            pixels = picture.image()
            classes = enlarged(grid, pixels)
            mask = Image.fromarray(classes.astype("u1" if grid.max() < 256 else "u2"))
            if mask.mode == "L":
                mask.putpalette(_PALETTE.tobytes())
            tinted = Image.fromarray(overlay(pixels, grid))
            for folder, image in ((masks, mask), (overlays, tinted)):
                image.save(content := io.BytesIO(), "png", compress_level=3)
                files.write_bytes(folder / f"{picture.name}.png", content.getvalue())


def overlay(pixels: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """An image, tinted by the `[R, C]` classes of its patches, but for any below 0."""
    classes = enlarged(grid, pixels)
    tinted = pixels // 2 + _PALETTE[classes % 256] // 2
    return np.where(classes[..., None] < 0, pixels, tinted)


def enlarged(grid: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The class of each pixel of an image, from those of its patches."""
    rows, columns = map(cells, pixels.shape[:2], grid.shape)
    return grid[rows[:, None], columns]


def cells(pixels: int, patches: int) -> np.ndarray:
    """The patch of each pixel along one side."""
    return np.arange(pixels) * patches // pixels


def read(path: str, labelled: bool = True) -> Pictures:
    """Reads a folder, a `.txt` list of names in its own folder, an `.npz` or an image.

    A folder has its images in `images/` or in itself, and masks of the same names in
    `masks/` or `labels/`.
    """
    source = pathlib.Path(path)
    if not source.exists():
        raise InputError(f"{path}: cannot read it: No such file or directory")
    if source.suffix.lower() == ".npz":
        return Pictures(path, _read_arrays(path, labelled))
    if source.suffix.lower() in _IMAGES:
        images, home = {source.stem: source}, _homes(source)[-1]
    else:
        home = source if source.is_dir() else source.parent
        inner = home / "images"
        images = _listed(inner if inner.is_dir() else home, _IMAGES)
        if source.is_file():
            images = _chosen(path, images)
        else:
            _check_rest(inner if inner.is_dir() else home, images)
    folders = [home / name for name in ("masks", "labels") if (home / name).is_dir()]
    masks = _listed(folders[0], _MASKS) if folders and labelled else {}
    if source.is_dir():
        for name in sorted(set(masks) - set(images))[:1]:
            raise InputError(f"{masks[name]}: this mask has no image of the same name")
    if folders and labelled:
        _check_masks(folders[0], tuple(set(images) - set(masks)))
    return Pictures(path, [_picture(n, f, masks.get(n)) for n, f in images.items()])


def _homes(source: pathlib.Path) -> list[pathlib.Path]:
    """The folders whose `masks/` may belong to an input."""
    folder = (source if source.is_dir() else source.parent).resolve()
    return [folder, folder.parent] if folder.name == "images" else [folder]


def _listed(folder: pathlib.Path, suffixes: Sequence[str]) -> dict[str, pathlib.Path]:
    found: dict[str, pathlib.Path] = {}
    for file in sorted(folder.iterdir()):
        for suffix in suffixes:
            if file.name.startswith(".") or not file.name.lower().endswith(suffix):
                continue
            if (other := found.setdefault(file.name[: -len(suffix)], file)) != file:
                raise InputError(f"{file}: it has the same name as {other}")
    return found


def _check_rest(folder: pathlib.Path, images: Collection[str]) -> None:
    """Tells of the images in a folder that are passed over."""
    others = (f for f in sorted(folder.glob("[!.]*")) if f.stem not in images)
    for file in [f for f in others if f.name.lower().endswith(_NOT_IMAGES)][:1]:
        cause = "images of this format are not read; save them as PNG"
        if not images:
            raise InputError(f"{file}: {cause}")
        doubts.warn(file, cause)
    for file in [] if images else sorted(folder.glob("[!.]*/[!.]*")):
        if file.name.lower().endswith(_IMAGES):
            raise InputError(
                f"{folder}: images are read from a folder or its images/, and these are"
                f" in {file.parent.name}/"
            )


def _check_masks(folder: pathlib.Path, lacking: tuple[str, ...]) -> None:
    """Raises if the mask that an image lacks is there, in a form that is not read."""
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in (".jpg", ".jpeg") and file.stem.startswith(lacking):
            raise InputError(f"{file}: {_LOSSY}")
        if file.stem in lacking:
            raise InputError(
                f"{file}: a mask in {file.suffix or 'this form'} is not read; save it"
                " as a PNG that holds each pixel's class number"
            )


def _chosen(path: str, images: dict[str, pathlib.Path]) -> dict[str, pathlib.Path]:
    chosen: dict[str, pathlib.Path] = {}
    for i, name in enumerate(map(str.strip, files.read_lines(path))):
        stem = name if name in images else pathlib.Path(name).stem
        if name and stem not in images:
            raise InputError(f"{path}:{i + 1}: there is no image named {name[:80]!r}")
        chosen |= {stem: images[stem]} if name else {}
    return chosen


def _picture(name: str, image: pathlib.Path, mask: pathlib.Path | None) -> Picture:
    def pixels() -> np.ndarray:
        return colours(str(image), _decode(image, palette=False))

    def classes() -> np.ndarray:
        assert mask is not None
        values = _read_matrix(mask) if mask.suffix == ".txt" else _decode(mask, True)
        return classes_of(str(mask), values, shape)

    shape = _shape(image)
    if mask is not None and mask.suffix != ".txt":  # so that it fails before training
        _check_shape(str(mask), _shape(mask), shape)
        if _open(mask).format == "JPEG":  # whatever its name says
            raise InputError(f"{mask}: {_LOSSY}")
    return Picture(name, pixels, classes if mask else None)


def _open(path: pathlib.Path) -> Image.Image:
    try:
        return Image.open(io.BytesIO(files.read_bytes(path)))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{path}: not an image that can be read") from None


def _shape(path: pathlib.Path) -> tuple[int, int]:
    """The height and the width as a viewer shows them, read from the header alone."""
    image = _open(path)
    turn = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation)
    return image.size if turn in (5, 6, 7, 8) else image.size[::-1]


def _decode(path: pathlib.Path, palette: bool) -> np.ndarray:
    """The pixels. With `palette`, a palette image gives its indices."""
    image = _open(path)
    try:
        image = ImageOps.exif_transpose(image)
        plain = image.mode[0] in "IF" or (palette and image.mode in "1LP")
        return np.asarray(image if plain else image.convert("RGB"))
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: the image is damaged: {error}") from None


def _read_matrix(path: pathlib.Path) -> np.ndarray:
    try:
        return np.loadtxt(files.read_lines(path), np.int32, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: not a matrix of integers: {error}") from None


def colours(where: str, pixels: np.ndarray) -> np.ndarray:
    """`[H, W, 3]` bytes, from grey, RGB or RGBA: bytes, 16 bits, or numbers to 1."""
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(
            f"{where}: an image must be [H, W] or [H, W, 3], not {list(pixels.shape)}"
        )
    pixels = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., [0, 0, 0]]
    if pixels.dtype == np.uint8:
        return pixels
    top = 65535 if pixels.dtype.type == np.uint16 else 1 if pixels.max() <= 1 else 255
    if not 0 <= pixels.min() <= pixels.max() <= top:
        raise InputError(f"{where}: pixels must be numbers from 0 to 1, or to 255")
    return (pixels * (255 / top)).round().astype(np.uint8)


def _check_shape(where: str, shape: Sequence[int], image: Sequence[int]) -> None:
    if tuple(shape) != tuple(image):
        sizes = ["x".join(map(str, each[::-1])) for each in (shape, image)]
        raise InputError(
            f"{where}: the mask is {sizes[0]}, but its image is {sizes[1]}"
        )


def classes_of(where: str, mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`[H, W]` integers, if a mask holds such for an image of this shape."""
    if mask.ndim == 3:
        if (mask != mask[..., :1]).any():
            raise InputError(
                f"{where}: a mask must hold class numbers, not colours; save it in"
                " grey, or with a palette"
            )
        mask = mask[..., 0]
    _check_shape(where, mask.shape, shape)
    if (
        not (np.isfinite(mask).all() and (mask == np.round(mask)).all())
        or mask.max() > 65535
    ):
        raise InputError(f"{where}: a mask must hold whole numbers, up to 65535")
    return mask.astype(np.int32)


def _read_arrays(path: str, labelled: bool) -> list[Picture]:
    arrays = files.read_arrays(path)
    if "images" not in arrays:
        raise InputError(f"{path}: not an .npz with numbers in an array `images`")
    images, masks = arrays["images"], arrays.get("masks") if labelled else None
    kinds = {array.dtype.kind for array in (images, masks) if array is not None}
    if images.ndim < 3 or not kinds <= set("buif"):
        raise InputError(f"{path}: `images` must be numbers, [N, H, W] or [N, H, W, 3]")
    if masks is not None and masks.shape[:3] != images.shape[:3]:
        raise InputError(
            f"{path}: `masks` is {list(masks.shape)}, but `images` is"
            f" {list(images.shape)}"
        )
    if images.dtype != np.uint8 and images.size:  # one range for all the images
        flat = colours(path, images.reshape(-1, *images.shape[2:]))
        images = flat.reshape(*images.shape[:3], 3)
    return [
        Picture(
            f"{i:0{len(str(len(images) - 1))}}",
            functools.partial(colours, path, image),
            None
            if masks is None
            else functools.partial(classes_of, path, masks[i], image.shape[:2]),
        )
        for i, image in enumerate(images)
    ]
