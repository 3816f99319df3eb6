"""Products with sparse codes are those of NumPy, whichever form the codes take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from acdl.coding.products import DenseCodes, SparseCodes, for_products


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [1, 31, 64, 129, 300])
@pytest.mark.parametrize("share", [0, 0.05, 1])
def test_products_are_numpys_across_the_edges_of_blocks(dtype, n_columns, share):
    rng = np.random.default_rng(0)
    codes = (rng.normal(size=(40, 23)) * (rng.random((40, 23)) < share)).astype(dtype)
    rows, atoms = np.split(rng.normal(size=(63, n_columns)).astype(dtype), [40])
    tolerance = 200 * np.finfo(dtype).eps
    for form in (SparseCodes.of(codes), for_products(codes, n_columns)):
        assert_allclose(form.residuals(rows, atoms), rows - codes @ atoms, atol=tolerance)
        assert_allclose(form.transposed_times(rows), codes.T @ rows, atol=tolerance)


def test_zeros_are_skipped_only_where_they_are_many_and_the_rows_are_wide():
    few = np.eye(50)
    assert isinstance(for_products(few, 500), SparseCodes)
    assert isinstance(for_products(few, 10), DenseCodes)
    late = np.vstack([few, np.ones((20, 50))])
    assert isinstance(for_products(late, 500), DenseCodes)
