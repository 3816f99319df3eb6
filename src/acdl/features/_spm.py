"""Spatial pyramid features on dense SIFT, optionally with histograms of colours."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from acdl._numerics.folds import make_folds
from acdl._numerics.jit import kernel
from acdl._numerics.linalg import one_hot, principal_axes, unit_rows
from acdl._utils.checks import check_choice, check_counts, check_nonnegative, check_optional_counts
from acdl._utils.errors import UsageError
from acdl._utils.stored import Stored
from acdl._utils.types import Array, Seed
from acdl.features._base import ImageTransformer
from acdl.features._copies import near_copies
from acdl.features._images import Images, Source, open_image
from acdl.features._sift import dense_sift
from acdl.features._vocabulary import learn_vocabulary, nearest_word, nearest_words, sample_images

_NEIGHBORS = 5
_SOFTNESS = 10.0
_LLC_RIDGE = 1e-4
_MAX_PCA_IMAGES = 4000
_COLOUR_SIDE = 64
_COLOUR_LEVELS = 5  # of red, of green and of blue
_N_COLOURS = 5 * _COLOUR_LEVELS**3  # for the whole image and its quarters
_COLOUR_WEIGHTS = (0, 0.25, 0.5, 1, 2, 4)
_RIDGES = (0.01, 0.1, 1)
_MAX_VALIDATION_IMAGES = 1000


class SpatialPyramid(ImageTransformer):
    """Dense SIFT, a k-means vocabulary, and pooling on grids of 1×1, 2×2, 4×4, … cells.

    `pooling="max"` is the form that dictionary methods use: each descriptor is shared among its
    five nearest words, each cell keeps a word's largest share, and the unit-length vector is
    reduced by PCA. `pooling="histogram"` is the form of Lazebnik, Schmid and Ponce (2006): word
    counts, weighted by level so that they sum to one, for the intersection kernel; it has no PCA.

    Parameters
    ----------
    n_words : int, default=1024
        Size of the vocabulary.
    pooling : {"max", "histogram"}, default="max"
    n_levels : int, default=3
        Number of grids.
    n_components : int or None, default=3000
        The most dimensions that PCA keeps, or None for no PCA. It is fitted on at most 4,000
        training images.
    patch_size : int or list of int, default=(16, 24, 32)
        Width of the SIFT patches, in pixels. Several widths share the vocabulary and the cells.
    step : int, default=6
        Their spacing.
    coding : {"soft", "llc"}, default="llc"
        For max pooling, how a descriptor is shared among its words: by their distances, or by the
        weights that reconstruct it best (locality-constrained linear coding, Wang et al. 2010).
    colour : float or "auto", default=0
        For max pooling, the length of the histograms of colours that join the words' unit vector
        before PCA. "auto" chooses it by cross-validation within the training images and their
        labels, with near copies kept together. It is 0 where colour does not help, and 1 without
        labels.
    max_side : int, default=300
        Larger images are shrunk to this many pixels.
    random_state : int, RandomState or None, default=None
        Seeds the vocabulary.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    vocabulary_ : ndarray of shape (n_words, 128)
    colour_weight_ : float
        The value of `colour` in effect.
    mean_, components_ : ndarray or None
        The PCA's mean, and its axes as rows.

    Examples
    --------
    >>> import numpy as np
    >>> from acdl.features import SpatialPyramid
    >>> images = np.random.default_rng(0).integers(256, size=(4, 48, 48), dtype=np.uint8)
    >>> SpatialPyramid(5, pooling="histogram").fit_transform(images).shape  # 21 cells of 5 words
    (4, 105)
    """

    _stored = {
        "vocabulary_": Stored("words descriptor"),
        "colour_weight_": Stored("", predicts=False, since=4),
        "mean_": Stored("pooled", optional=True),
        "components_": Stored("axes pooled", optional=True),
    }

    def __init__(
        self,
        n_words: int = 1024,
        *,
        pooling: Literal["max", "histogram"] = "max",
        n_levels: int = 3,
        n_components: int | None = 3000,
        patch_size: int | Sequence[int] = (16, 24, 32),
        step: int = 6,
        coding: Literal["soft", "llc"] = "llc",
        colour: float | Literal["auto"] = 0,
        max_side: int = 300,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_words = n_words
        self.pooling = pooling
        self.n_levels = n_levels
        self.n_components = n_components
        self.patch_size = patch_size
        self.step = step
        self.coding = coding
        self.colour = colour
        self.max_side = max_side
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Images, y: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """`y` and `groups` serve only `colour="auto"`. Groups take the place of near copies."""
        self._fit(self._training_images(X), y, groups)
        return self

    def fit_transform(
        self, X: Images, y: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Array:
        """Fit, and transform without pooling the training images a second time."""
        images = self._training_images(X)
        pooled = self._fit(images, y, groups)
        if pooled is None or len(pooled) < len(images):
            return self.transform(images)
        return self._project(pooled)

    def transform(self, X: Images) -> Array:
        """Return one float32 row per image."""
        check_is_fitted(self)
        batches = self._stream(self._pool, self._images(X), "pyramids")
        return np.concatenate([self._project(np.stack(batch)) for batch in batches])

    def _fit(
        self, images: list[Source], y: ArrayLike | None, groups: ArrayLike | None
    ) -> Array | None:
        """Fit, and return the pooled features of the images, if any had to be pooled."""
        check_choice("pooling", self.pooling, "max", "histogram")
        check_counts(n_words=self.n_words, n_levels=self.n_levels, step=self.step)
        check_choice("coding", self.coding, "soft", "llc")
        for size in np.ravel(self.patch_size).tolist() or [None]:
            check_counts(4, patch_size=size, max_side=self.max_side)
        check_optional_counts(n_components=self.n_components)
        is_auto = self.colour == "auto"
        check_nonnegative(colour=0 if is_auto else self.colour)
        if self.colour and self.pooling != "max":
            raise UsageError('colour needs pooling="max". Set colour=0 for histograms of words.')
        self.colour_weight_ = 1.0 if is_auto else float(self.colour)
        rng = check_random_state(self.random_state)
        sample = sample_images(images, rng)
        batches = self._stream(lambda image: self._describe(image)[0], sample, "vocabulary")
        self.vocabulary_ = learn_vocabulary(batches, len(sample), self.n_words, rng)
        self.mean_: Array | None = None
        self.components_: Array | None = None
        if self.pooling == "histogram" or (self.n_components is None and not is_auto):
            return None
        chosen = np.sort(rng.permutation(len(images))[:_MAX_PCA_IMAGES])
        sample = [images[i] for i in chosen]
        pooled = self._stack(self._pool, sample, "PCA")
        if is_auto and y is not None:
            y = np.ravel(y)[chosen]
            if groups is None:
                groups = near_copies(sample, y, self.verbose)
            else:
                groups = np.ravel(groups)[chosen]
            rows = rng.permutation(len(sample))[:_MAX_VALIDATION_IMAGES]
            words, colours = np.hsplit(pooled[rows], [-_N_COLOURS])
            self.colour_weight_ = _select_colour_weight(words, colours, y[rows], groups[rows], rng)
            pooled[:, -_N_COLOURS:] *= self.colour_weight_
            pooled = pooled[:, : self._n_pooled()]
        if self.n_components is None:
            return pooled
        self.mean_ = pooled.mean(axis=0)
        _, self.components_ = principal_axes(pooled - self.mean_, self.n_components)
        if len(self.components_) == 0:
            raise UsageError("PCA needs at least two training images that differ.")
        return pooled

    def _width(self) -> int:
        return self._n_pooled() if self.components_ is None else len(self.components_)

    def _n_pooled(self) -> int:
        n_colours = _N_COLOURS if self.colour_weight_ else 0
        return len(self.vocabulary_) * (4**self.n_levels - 1) // 3 + n_colours

    def _check_loaded(self) -> None:
        n_pooled = None if self.components_ is None else self._n_pooled()
        if self.vocabulary_.shape[1] != 128 or getattr(self.mean_, "size", None) != n_pooled:
            raise ValueError("its vocabulary, its grids and its PCA do not match")

    def _describe(self, image: Source) -> tuple[Array, Array]:
        pixels = np.asarray(open_image(image, "L", self.max_side))
        return dense_sift(pixels, np.ravel(self.patch_size).tolist(), self.step)

    def _pool(self, image: Source) -> Array:
        descriptors, centres = self._describe(image)
        side = 2 ** (self.n_levels - 1)
        cells = (centres * side).astype(np.intp) @ np.array([side, 1])
        finest = np.zeros((side * side, len(self.vocabulary_)), np.float32)
        if self.pooling == "histogram":
            np.add.at(finest, (cells, nearest_word(descriptors, self.vocabulary_)), 1)
            levels = _pyramid(finest / len(cells), side, np.add)
            weights = [0.5 ** min(depth + 1, self.n_levels - 1) for depth in range(self.n_levels)]
            return np.concatenate([w * level for w, level in zip(weights, levels, strict=True)])
        words, shares = self._encode(descriptors)
        np.maximum.at(
            finest.ravel(), (cells[:, None] * finest.shape[1] + words).ravel(), shares.ravel()
        )
        pooled = unit_rows(np.concatenate(_pyramid(finest, side, np.maximum))[None])[0]
        if not self.colour_weight_:
            return pooled
        return np.append(pooled, np.float32(self.colour_weight_) * colour_histograms(image))

    def _encode(self, descriptors: Array) -> tuple[Array, Array]:
        """Return each descriptor's nearest words, and its weight on each."""
        words, scores = nearest_words(descriptors, self.vocabulary_, _NEIGHBORS)
        if self.coding == "soft":  # localised soft assignment (Liu, Wang and Liu 2011)
            weights = np.exp(2 * _SOFTNESS * (scores - scores[:, :1]))
        else:
            weights = _llc_weights(descriptors, self.vocabulary_, words)
        return words, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    def _project(self, pooled: Array) -> Array:
        return pooled if self.components_ is None else (pooled - self.mean_) @ self.components_.T


def _pyramid(finest: Array, side: int, combine: np.ufunc) -> list[Array]:
    """Return the flattened levels from finest to coarsest, each merging 2×2 cells of the last."""
    levels = [finest]
    while side > 1:
        side //= 2
        levels.append(combine.reduce(levels[-1].reshape(side, 2, side, 2, -1), axis=(1, 3)))
    return [level.ravel() for level in levels]


@kernel
def _llc_weights(descriptors: Array, vocabulary: Array, words: Array) -> Array:
    """Solve (C + ridge·trace(C))w = 1, where C is the scatter of a descriptor's words about it."""
    count = words.shape[1]
    weights = np.ones(words.shape)
    offsets = np.empty((count, vocabulary.shape[1]), np.float32)
    scatter = np.empty((count, count))
    for row in range(len(words)):
        ridge = 1e-12
        for a in range(count):
            for j in range(offsets.shape[1]):
                offsets[a, j] = vocabulary[words[row, a], j] - descriptors[row, j]
            for b in range(a + 1):
                product = np.float32(0)
                for j in range(offsets.shape[1]):
                    product += offsets[a, j] * offsets[b, j]
                scatter[a, b] = scatter[b, a] = product
            ridge += _LLC_RIDGE * scatter[a, a]
        for a in range(count):  # Gauss-Jordan
            scatter[a, a] += ridge
            for b in range(count):
                factor = 0.0 if b == a else scatter[b, a] / scatter[a, a]
                weights[row, b] -= factor * weights[row, a]
                for c in range(a + 1, count):
                    scatter[b, c] -= factor * scatter[a, c]
        for a in range(count):
            weights[row, a] /= scatter[a, a]
    return weights


def colour_histograms(image: Source) -> Array:
    """Return the square roots of the colours' frequencies. A pixel counts in its 8 nearest bins."""
    side, n_levels = _COLOUR_SIDE, _COLOUR_LEVELS
    pixels = np.asarray(open_image(image, "RGB", 2 * side).resize((side, side)), np.float32)
    quarters = pixels.reshape(2, side // 2, 2, side // 2, 3).transpose(4, 0, 2, 1, 3)
    levels = quarters.reshape(3, 4, -1, 1) * ((n_levels - 1) / 255)
    red, green, blue = np.maximum(1 - np.abs(levels - np.arange(n_levels, dtype=np.float32)), 0)
    counts = (red[..., None] * green[:, :, None]).reshape(4, -1, n_levels**2).mT @ blue
    return unit_rows(np.sqrt(np.append(counts.sum(axis=0), counts))[None])[0]


def _select_colour_weight(
    words: Array, colours: Array, y: Array, groups: Array, rng: np.random.RandomState
) -> float:
    """Return the factor on `colours` with which ridge regression best predicts held-out labels.

    No one factor suits all data: what finds a lamp's colour drowns the shapes of painted things.
    Colour is left out unless it helps by more than a standard error.
    """
    y = np.unique(y, return_inverse=True)[1]
    folds = make_folds(colours, y, rng, groups).pairs
    centred = (X - X.mean(axis=0) for X in (words, colours))
    word_gram, colour_gram = ((X @ X.T).astype(np.float64) / len(X) for X in centred)
    word_var, colour_var = np.trace(word_gram), np.trace(colour_gram)
    if colour_var < 1e-8:
        return 0.0
    if word_var < 1e-8 or not folds:
        return 1.0
    targets = one_hot(y, y.max() + 1)
    errors = []
    for weight in _COLOUR_WEIGHTS:
        gram = (word_gram / word_var + weight**2 * colour_gram / colour_var) / (1 + weight**2)
        tried = (_ridge_errors(gram, targets, folds, ridge / len(gram)) for ridge in _RIDGES)
        errors.append(min(tried, key=np.sum))
    best = int(np.argmin(np.sum(errors, axis=1)))
    gains = errors[0] - errors[best]
    is_clear = gains.sum() > gains.std() * np.sqrt(len(gains))
    return float(_COLOUR_WEIGHTS[best] * np.sqrt(word_var / colour_var)) if is_clear else 0.0


def _ridge_errors(
    gram: Array, targets: Array, folds: list[tuple[Array, Array]], ridge: float
) -> Array:
    """Return each held-out row's squared error, after the best common rescaling of the scores."""
    scores, truths = [], []
    for train, val in folds:
        priors = targets[train].mean(axis=0)
        system = gram[np.ix_(train, train)] + ridge * np.eye(len(train))
        scores.append(gram[np.ix_(val, train)] @ np.linalg.solve(system, targets[train] - priors))
        truths.append(targets[val] - priors)
    score, truth = np.concatenate(scores), np.concatenate(truths)
    scale = max(np.vdot(score, truth), 0) / (np.vdot(score, score) or 1)
    return np.square(scale * score - truth).sum(axis=1)
