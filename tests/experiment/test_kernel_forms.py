import pytest
from sklearn.datasets import make_circles

import acdl


@pytest.mark.slow
def test_nystroem_features_solve_a_problem_that_needs_a_kernel():
    """Only a row's length tells the rings apart, which these methods mostly lose."""
    rows, labels = make_circles(500, noise=0.08, factor=0.5, random_state=1)
    data = rows * [1000, 1], labels  # the kernel must not depend on the columns' units
    plain, kernel = (
        acdl.compare(["src", "lcksvd2"], data, features=features, sizes=[32], repeats=1).table()
        for features in ("auto", "nystroem")
    )
    assert plain.shape == kernel.shape == (1, 2)
    assert (plain < 85).all(axis=None)
    assert (kernel > 95).all(axis=None)
