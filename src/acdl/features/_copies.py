"""Finding near copies among pictures: further shots of one thing, or edits of one shot."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from acdl._numerics.linalg import unit_rows
from acdl._utils.progress import progress
from acdl._utils.types import Array
from acdl.features._base import ImageTransformer
from acdl.features._images import Images, Source, open_image

_SIDE = 24
_SHIFT = 3  # pixels of a thumbnail, each way
_FARTHEST = 0.5  # one minus the correlation of two near copies
_GAP = 2.0  # how many times as far as from each other they lie from all other pictures
_NOISE = 0.002  # distances below this are as good as equal
_BLOCK = 1000  # pictures that are compared pair by pair


def near_copies(images: Images, labels: Array, verbose: bool = False) -> Array:
    """For each picture, the position of the first in its set of near copies.

    Such a set lies within a class, is at most half of it, and is far tighter than its distance
    from the rest. So plain pictures that all look alike, as digits or swatches do, are no copies.
    """
    thumbnails, firsts = _Thumbnails(verbose).of(images), np.arange(len(labels))
    classes = (np.flatnonzero(labels == label) for label in np.unique(labels))
    blocks = [block for members in classes for block in _blocks(thumbnails, members)]
    for block in progress(blocks, "near copies", verbose):
        for members in _tight_sets(_distances(thumbnails[block])):
            firsts[block[members]] = block[members].min()
    return firsts


class _Thumbnails(ImageTransformer):
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose

    def of(self, images: Images) -> Array:
        def thumbnail(image: Source) -> Array:
            picture = open_image(image, "RGB", 4 * _SIDE)
            return np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))

        batches = self._stream(thumbnail, self._training_images(images), "thumbnails")
        pixels = np.concatenate([np.stack(batch) for batch in batches])
        return pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels


def _blocks(thumbnails: Array, members: Array) -> Iterator[Array]:
    """A large class is halved along its main axis, which seldom parts near copies."""
    if len(members) > _BLOCK:
        rows = _standard(thumbnails[members, 1::3, 1::3])
        rows -= rows.mean(axis=0)
        order = np.argsort(rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1], kind="stable")
        for half in np.array_split(members[order], 2):
            yield from _blocks(thumbnails, half)
    elif len(members) > 1:
        yield members


def _standard(pixels: Array) -> Array:
    rows = pixels.reshape(len(pixels), -1).astype(np.float32)
    return unit_rows(rows - rows.mean(axis=1, keepdims=True))


def _distances(thumbnails: Array) -> Array:
    """One minus the best correlation of two pictures under shifts, quarter turns and mirroring."""
    width, starts = _SIDE - 2 * _SHIFT, range(2 * _SHIFT + 1)
    middle = thumbnails[:, _SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    views = [thumbnails[:, y : y + width, x : x + width] for y in starts for x in starts]
    views += [np.rot90(side, k, (1, 2)) for side in (middle, middle[:, ::-1]) for k in range(4)]
    rows, best = _standard(middle), np.zeros((len(middle), len(middle)), np.float32)
    for view in views:
        np.maximum(best, rows @ _standard(view).T, out=best)
    return np.maximum(1 - np.maximum(best, best.T), _NOISE)


def _tight_sets(distances: Array) -> Iterator[list[int]]:
    """Clusters of single linkage that stand apart. Each comes after those that it contains."""
    clusters = [([picture], np.inf) for picture in range(len(distances))]
    for *pair, height, _ in linkage(squareform(distances, checks=False), "single"):
        parts = [clusters[int(number)] for number in pair]
        for members, width in parts:
            if width <= min(_FARTHEST, height / _GAP) and len(members) <= len(distances) / 2:
                yield members
        clusters.append((parts[0][0] + parts[1][0], height))
