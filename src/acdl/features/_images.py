"""Decoding: any path or pixel array becomes an upright 8-bit picture."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps

from acdl._errors import UsageError
from acdl._files import hash_file
from acdl._types import Array

Source: TypeAlias = str | os.PathLike[str] | Array
Images: TypeAlias = Sequence[Source] | Array


def open_image(source: Source, mode: str, max_side: int | None = None) -> Image.Image:
    """Decode to mode "L" or "RGB", shrunk to `max_side`. Transparent areas become white."""
    if not isinstance(source, str | os.PathLike):
        return _convert(_from_pixels(np.asarray(source)), mode, max_side)
    try:
        with Image.open(Path(source)) as image:
            if max_side:
                image.draft(None, (2 * max_side, 2 * max_side))
            return _convert(ImageOps.exif_transpose(image), mode, max_side)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UsageError(f"Cannot read the image {os.fspath(source)}: {error}") from error


def grey_square(source: Source, side: int) -> Array:
    if isinstance(source, np.ndarray) and source.shape == (side, side) and source.dtype == np.uint8:
        return source
    image = open_image(source, "L", 8 * side)
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def hash_image(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return hash_file(Path(source))
    pixels = np.asarray(source)
    return hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode() + pixels.tobytes()).hexdigest()


def _convert(image: Image.Image, mode: str, max_side: int | None) -> Image.Image:
    # Pillow's own conversion clips deep pixels instead of scaling them.
    if image.mode.startswith("I"):
        image = _from_pixels(np.asarray(image).clip(0, 65535).astype(np.uint16))
    elif image.mode == "F":
        image = _from_pixels(np.asarray(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert(mode)
    if max_side:
        image.thumbnail((max_side, max_side), Image.Resampling.BICUBIC)
    return image


def _from_pixels(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not is_image or pixels.size == 0 or pixels.dtype.kind not in "biuf":
        raise UsageError(
            "An image is a path, or numbers of shape (height, width) or (height, width, 3 or 4); "
            f"got {pixels.dtype} of shape {pixels.shape}."
        )
    if pixels.dtype == np.uint8:
        return Image.fromarray(pixels)
    if pixels.dtype == np.uint16:
        pixels = pixels / 257
    elif pixels.dtype.kind in "bf" and pixels.max() <= 1:
        pixels = pixels * 255.0
    if not (pixels.min() >= 0 and pixels.max() <= 255):
        raise UsageError(
            f"Pixels must lie in 0–1 or 0–255, or be uint16; got {pixels.min()} to {pixels.max()}."
        )
    return Image.fromarray(pixels.round().astype(np.uint8))
