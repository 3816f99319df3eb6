"""Visual words: k-means on a sample of the training descriptors, and the search among them."""

import math
from collections.abc import Iterable

import numpy as np

from acdl._numerics.jit import kernel
from acdl._numerics.kmeans import kmeans
from acdl._numerics.linalg import squared_norms
from acdl._numerics.threads import slices, thread_map
from acdl._utils.errors import UsageError
from acdl._utils.types import Array
from acdl.features._images import Source

_MAX_IMAGES = 1000
_DESCRIPTORS_PER_WORD = 100
_CLEAR_GAP = 1e-5  # above the rounding error of a product of unit vectors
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
    # One descriptor that rounding moves to another cluster, or picks as a seed, changes many words.
    centres = kmeans(sample.astype(np.float64), n_words, rng, max_iter=15, assign=nearest_word)
    return centres.astype(np.float32)


def nearest_word(descriptors: Array, vocabulary: Array) -> Array:
    """Return the position of each descriptor's nearest word."""
    vocabulary = vocabulary.astype(np.float32)

    def search(rows: slice) -> Array:
        return nearest_words(descriptors[rows].astype(np.float32), vocabulary, 1)[0].ravel()

    return np.concatenate(thread_map(search, slices(len(descriptors) or 1, 8192)))


def nearest_words(descriptors: Array, vocabulary: Array, count: int) -> tuple[Array, Array]:
    """Return each descriptor's `count` nearest words, and its product minus half norm with each.

    Single precision decides where the next word is clearly farther, and double precision the rest,
    so that every processor finds the same words.
    """
    half_norms = squared_norms(vocabulary) / 2
    shape = len(descriptors), min(count + 1, len(vocabulary))
    words = np.empty(shape, np.intp)
    scores = np.empty(shape, np.float32)
    for rows in slices(len(descriptors), 192):  # few enough for the products to stay in cache
        _highest_scores(descriptors[rows] @ vocabulary.T, half_norms, words[rows], scores[rows])
    if count < len(vocabulary):
        is_close = scores[:, -2] - scores[:, -1] < _CLEAR_GAP
        vocabulary = vocabulary.astype(np.float64)
        precise = descriptors[is_close] @ vocabulary.T - squared_norms(vocabulary) / 2
        words[is_close] = np.argsort(-precise)[:, : count + 1]
        scores[is_close] = np.take_along_axis(precise, words[is_close], axis=1)
    return np.ascontiguousarray(words[:, :count]), scores[:, :count]


@kernel
def _highest_scores(products: Array, half_norms: Array, all_words: Array, scores: Array) -> None:
    """Fill in each row's words of the highest product minus half norm, and those scores."""
    count = scores.shape[1]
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
