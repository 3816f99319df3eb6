"""Visual words must not depend on how a processor rounds."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from acdl._numerics.linalg import unit_rows
from acdl.features._vocabulary import nearest_words

EXTRACT = """
import sys
import numpy as np
from acdl.datasets.benchmarks import make_multiview
from acdl.features import SpatialPyramid
from acdl.features._sift import dense_sift

images = make_multiview(4).inputs
pyramid = SpatialPyramid(100, n_components=None, random_state=0)
rows = pyramid.fit_transform(images)
np.savez(sys.argv[1], rows=rows, words=pyramid.vocabulary_, sift=dense_sift(images[0], [16], 4)[0])
"""
# Neither fused multiply-adds nor wide vectors, in the three libraries that would use them.
OLD_PROCESSOR = {
    "NUMBA_CPU_NAME": "generic",
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
}


@pytest.mark.parametrize("count", [1, 5])
def test_words_that_single_precision_cannot_tell_apart_are_ranked_exactly(count):
    rng = np.random.default_rng(0)
    descriptors = unit_rows(rng.random((500, 128))).astype(np.float32)
    triplets = np.repeat(unit_rows(rng.random((20, 128))), 3, axis=0)
    vocabulary = (triplets + 1e-7 * rng.standard_normal(triplets.shape)).astype(np.float32)
    words, _ = nearest_words(descriptors, vocabulary, count)
    assert_array_equal(np.sort(words), np.sort(cdist(descriptors, vocabulary).argsort()[:, :count]))


def test_a_vocabulary_may_have_fewer_words_than_are_asked_for():
    words, _ = nearest_words(np.float32([[0.1, 0.9]]), np.eye(2, dtype=np.float32), 5)
    assert words.tolist() == [[1, 0]]


@pytest.mark.slow
def test_the_pyramid_finds_the_same_words_on_another_processor(tmp_path):
    for name, variables in (("here.npz", {}), ("there.npz", OLD_PROCESSOR)):
        command = [sys.executable, "-c", EXTRACT, tmp_path / name]
        subprocess.run(command, check=True, env=os.environ | variables)
    with np.load(tmp_path / "here.npz") as here, np.load(tmp_path / "there.npz") as there:
        assert_array_equal(here["sift"], there["sift"])
        assert_array_equal(here["words"], there["words"])
        assert_allclose(here["rows"], there["rows"], atol=1e-5)
