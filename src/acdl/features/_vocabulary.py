"""Visual words: k-means on a bounded sample of the training images' descriptors."""

import math
from collections.abc import Iterable

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.kmeans import kmeans
from acdl._numerics.linalg import squared_norms
from acdl._numerics.threads import slices
from acdl._utils.errors import UsageError
from acdl._utils.types import Array
from acdl.features._images import Source

_MAX_IMAGES = 1000
_DESCRIPTORS_PER_WORD = 100
_NEIGHBORS = 5
_BLOCK = 32


def sample_images(images: list[Source], rng: np.random.RandomState) -> list[Source]:
    return [images[i] for i in rng.permutation(len(images))[:_MAX_IMAGES]]


def learn_vocabulary(
    batches: Iterable[list[Array]], n_images: int, n_words: int, rng: np.random.RandomState
) -> Array:
    """Cluster descriptors that arrive as batches of one array per image."""
    per_image = math.ceil(_DESCRIPTORS_PER_WORD * n_words / n_images)
    images = (descriptors for batch in batches for descriptors in batch)
    sample = np.concatenate([image[rng.permutation(len(image))[:per_image]] for image in images])
    if len(sample) == 0:
        raise UsageError("No training image has a keypoint, so no vocabulary can be learned.")
    return kmeans(sample, n_words, rng, max_iter=15)


def nearest_words(descriptors: Array, vocabulary: Array) -> tuple[Array, Array]:
    half_norms = squared_norms(vocabulary) / 2
    chunks = slices(len(descriptors), 192)  # small enough for the products to stay in cache
    parts = (_nearest_words(descriptors[rows] @ vocabulary.T, half_norms) for rows in chunks)
    words, scores = map(np.concatenate, zip(*parts, strict=True))
    return words, scores


@kernel
def _nearest_words(products: Array, half_norms: Array) -> tuple[Array, Array]:
    """Return each row's words of the highest product minus half norm, and those scores."""
    count = min(_NEIGHBORS, len(half_norms))
    all_words = np.empty((len(products), count), np.intp)
    scores = np.empty((len(products), count), np.float32)
    words = np.arange(count)
    for i in range(len(products)):
        row, best = products[i], scores[i]
        best[:] = -np.inf
        # The last patch's words are nearly right for this one, and so rule out most others.
        threshold = np.float32(np.inf)
        for last in words:
            threshold = min(threshold, row[last] - half_norms[last])
        for start in range(0, len(row), _BLOCK):
            block = row[start : start + _BLOCK]
            norms = half_norms[start:]
            n_close = np.int32(0)
            for k in range(len(block)):  # compiles to SIMD, and most blocks have none
                n_close = np.int32(n_close + (block[k] - norms[k] >= threshold))
            for k in range(len(block) if n_close else 0):
                score = block[k] - norms[k]
                if score >= threshold and score > best[count - 1]:
                    slot = count - 1
                    while slot > 0 and best[slot - 1] < score:
                        best[slot], words[slot] = best[slot - 1], words[slot - 1]
                        slot -= 1
                    best[slot], words[slot] = score, start + k
                    threshold = max(threshold, best[count - 1])
        all_words[i] = words
    return all_words, scores
