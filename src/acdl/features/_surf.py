"""Bags of SURF words."""

from typing import Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from acdl._utils.checks import check_counts
from acdl._utils.stored import Stored
from acdl._utils.types import Array, Seed
from acdl.features._base import ImageCache, ImageTransformer
from acdl.features._images import Images, Source, open_image
from acdl.features._vocabulary import learn_vocabulary, nearest_word, sample_images


class SurfWords(ImageTransformer):
    """SURF descriptors (Bay et al. 2008), counted by nearest word and weighted by idf.

    A word in n of the N training images has the weight ln((1 + N) / (1 + n)). An image with no
    keypoints gives a row of zeros. The vocabulary is flat k-means, where Naikal, Yang and Sastry
    (2011) use a tree.

    Parameters
    ----------
    n_words : int, default=1000
        Size of the vocabulary.
    max_keypoints : int, default=1000
        The strongest keypoints kept per image.
    max_side : int, default=640
        Larger images are shrunk to this many pixels.
    cache_dir : str, default=None
        A folder in which to keep each image's descriptors.
    random_state : int, RandomState or None, default=None
        Seeds the vocabulary.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    vocabulary_ : ndarray of shape (n_words, 64)
    idf_ : ndarray of shape (n_words,)

    Examples
    --------
    >>> import numpy as np
    >>> from acdl.features import SurfWords
    >>> images = np.random.default_rng(0).integers(256, size=(4, 128, 128), dtype=np.uint8)
    >>> SurfWords(5, random_state=0).fit_transform(images).shape
    (4, 5)
    """

    _stored = {"vocabulary_": Stored("words descriptor"), "idf_": Stored("words")}

    def __init__(
        self,
        n_words: int = 1000,
        *,
        max_keypoints: int = 1000,
        max_side: int = 640,
        cache_dir: str | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_words = n_words
        self.max_keypoints = max_keypoints
        self.max_side = max_side
        self.cache_dir = cache_dir
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Images, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Images, y: object = None) -> Array:
        """Fit, and return the training images' histograms."""
        images = self._training_images(X)
        check_counts(n_words=self.n_words, max_keypoints=self.max_keypoints, max_side=self.max_side)
        rng = check_random_state(self.random_state)
        sample = sample_images(images, rng)
        batches = list(self._stream(self._describe, sample, "vocabulary"))
        self.vocabulary_ = learn_vocabulary(batches, len(sample), self.n_words, rng)
        described = dict(zip(map(id, sample), (d for batch in batches for d in batch), strict=True))
        counts = self._count(images, described)
        self.idf_ = np.log((1 + len(images)) / (1 + (counts > 0).sum(axis=0))).astype(np.float32)
        return counts * self.idf_

    def transform(self, X: Images) -> Array:
        """Return one float32 tf-idf histogram per image."""
        check_is_fitted(self)
        return self._count(self._images(X), {}) * self.idf_

    def _width(self) -> int:
        return len(self.vocabulary_)

    def _count(self, images: list[Source], described: dict[int, Array]) -> Array:
        """`described` holds descriptors that are known already, by the image's identity."""

        def histogram(image: Source) -> Array:
            descriptors = described[id(image)] if id(image) in described else self._describe(image)
            words = nearest_word(descriptors, self.vocabulary_)
            return np.bincount(words, minlength=len(self.vocabulary_)).astype(np.float32)

        return self._stack(histogram, images, "SURF")

    def _describe(self, image: Source) -> Array:
        from mahotas.features import surf

        cache = ImageCache(self.cache_dir, __name__, int(self.max_keypoints), int(self.max_side))
        if (known := cache.get(image)) is not None:
            return known
        # mahotas needs the range 0–255: on 0–1 it finds nothing.
        pixels = np.asarray(open_image(image, "L", self.max_side), dtype=np.float64)
        descriptors = surf.surf(pixels, max_points=self.max_keypoints, descriptor_only=True)
        return cache.put(
            image, descriptors[np.isfinite(descriptors).all(axis=1)].astype(np.float32)
        )
