"""Dense, upright SIFT (Lowe 2004) as Lazebnik, Schmid and Ponce (2006) use it.

On a regular grid, all patches share one set of orientation planes, and pooling them into cells
is a separable filter. That is several times faster than describing keypoints one by one.
Descriptors are square-rooted (Arandjelović and Zisserman 2012), which Lazebnik's are not.

They have the same bits on every processor, since the last bit can decide a descriptor's word.
"""

import math

import numpy as np

from acdl._numerics.jit import strict_kernel
from acdl._utils.types import Array

_CELLS = 4
_BINS = 8
_CLIP = 0.2
# Patches of less contrast are not stretched to unit length, so that noise stays near zero.
_CONTRAST_FLOOR = 0.01


def dense_sift(pixels: Array, patch_sizes: list[int], step: int) -> tuple[Array, Array]:
    """Describe an 8-bit grey image, with patches of each size.

    Returns descriptors (n_patches, 128), and patch centres (n_patches, 2) as fractions of the
    height and width. An image smaller than a patch is padded.
    """
    shortfall = [max(max(patch_sizes) - side, 0) for side in pixels.shape]
    if any(shortfall):
        pixels = np.pad(pixels, [(gap // 2, gap - gap // 2) for gap in shortfall], mode="edge")
    image = pixels / np.float32(255)
    down, right = np.asarray(np.gradient(image))
    angles = np.arctan2(down, right, dtype=np.float64).astype(np.float32)
    planes = _orientation_planes(down, right, angles)
    descriptors, centres = [], []
    for size in patch_sizes:
        tops, lefts = (
            np.arange((side - size) % step // 2, side - size + 1, step) for side in image.shape
        )
        descriptors.append(_normalize(_pool_cells(planes, tops, lefts, _cell_weights(size))))
        corners = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
        centres.append((corners + size / 2) / image.shape)
    return np.concatenate(descriptors), np.concatenate(centres)


def _cell_weights(patch_size: int) -> Array:
    """Return each cell's triangular weights along one side of a patch, (4, patch_size)."""
    width = patch_size / _CELLS
    offsets = np.arange(patch_size) + 0.5 - width * (np.arange(_CELLS)[:, None] + 0.5)
    return (np.maximum(1 - np.abs(offsets) / width, 0) / width).astype(np.float32)


@strict_kernel
def _orientation_planes(down: Array, right: Array, angles: Array) -> Array:
    """Share each pixel's gradient magnitude between its two nearest orientation bins."""
    height, width = down.shape
    planes = np.zeros((height, width * _BINS), np.float32)
    for y in range(height):
        for x in range(width):
            magnitude = math.sqrt(down[y, x] ** 2 + right[y, x] ** 2)
            position = angles[y, x] * (_BINS / (2 * math.pi)) + _BINS
            lower = int(position)
            share = position - lower
            planes[y, x * _BINS + lower % _BINS] = magnitude * (1 - share)
            planes[y, x * _BINS + (lower + 1) % _BINS] = magnitude * share
    return planes


@strict_kernel
def _pool_cells(planes: Array, tops: Array, lefts: Array, weights: Array) -> Array:
    size = weights.shape[1]
    descriptors = np.empty((len(tops), len(lefts), _CELLS, _CELLS, _BINS), np.float32)
    band = np.empty(planes.shape[1], np.float32)
    for row in range(len(tops)):
        for cell_y in range(_CELLS):
            band[:] = 0
            for y in range(size):
                weight, line = weights[cell_y, y], planes[tops[row] + y]
                if weight > 0:
                    for i in range(len(band)):
                        band[i] += weight * line[i]
            for column in range(len(lefts)):
                for cell_x in range(_CELLS):
                    # Eight scalars stay in registers, and become one SIMD operation.
                    a = b = c = d = e = f = g = h = np.float32(0)
                    for x in range(size):
                        weight = weights[cell_x, x]
                        if weight > 0:
                            at = np.uint32((lefts[column] + x) * _BINS)
                            a, b = a + weight * band[at], b + weight * band[at + 1]
                            c, d = c + weight * band[at + 2], d + weight * band[at + 3]
                            e, f = e + weight * band[at + 4], f + weight * band[at + 5]
                            g, h = g + weight * band[at + 6], h + weight * band[at + 7]
                    for k, total in enumerate((a, b, c, d, e, f, g, h)):
                        descriptors[row, column, cell_y, cell_x, k] = total
    return descriptors.reshape(-1, _CELLS * _CELLS * _BINS)


def _normalize(descriptors: Array) -> Array:
    """Clip the descriptors, take their square roots, and scale them to unit length, in place."""
    norms = np.sqrt(np.square(descriptors).sum(axis=1, keepdims=True))
    np.minimum(descriptors, _CLIP * norms, out=descriptors)
    sums = descriptors.sum(axis=1, keepdims=True)
    np.sqrt(descriptors, out=descriptors)
    descriptors *= np.minimum(norms / _CONTRAST_FLOOR, 1) / np.sqrt(np.where(sums > 0, sums, 1))
    return descriptors
