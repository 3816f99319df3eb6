import numpy as np
import pytest
from numpy.testing import assert_allclose

from acdl._numerics.linalg import unit_rows
from acdl.models.baselines.solvers.ksvd import _replace_idle_atoms, update_atoms


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("width", [5, 64, 150])
def test_a_pass_is_one_power_step_for_each_used_atom(width, dtype, tolerance):
    rng = np.random.default_rng(0)
    X, atoms = rng.normal(size=(30, width)), unit_rows(rng.normal(size=(8, width)))
    codes = rng.normal(size=(30, 8)) * (rng.random((30, 8)) < 0.4)
    codes[:, 2], codes[3], codes[4] = 0, 0, np.arange(8) != 2
    found = [array.astype(dtype) for array in (atoms, codes)]
    residual = update_atoms(np.asfortranarray(X, dtype), *found)
    for k in np.flatnonzero(codes.any(axis=0)):
        users = codes[:, k] != 0
        error = (X - codes @ atoms + np.outer(codes[:, k], atoms[k]))[users]
        atoms[k] = unit_rows(codes[None, users, k] @ error)
        codes[users, k] = error @ atoms[k]
    for ours, expected in zip([*found, residual], [atoms, codes, X - codes @ atoms], strict=True):
        assert_allclose(ours, expected, atol=tolerance)


def test_the_gram_matrix_follows_the_atoms_that_are_replaced():
    rng = np.random.default_rng(0)
    X, atoms = rng.normal(size=(30, 9)), unit_rows(rng.normal(size=(8, 9)))
    atoms[6] = atoms[1]
    codes = rng.normal(size=(30, 8)) * (np.arange(8) != 3)
    before, gram = atoms.copy(), atoms @ atoms.T
    _replace_idle_atoms(X, atoms, gram, codes, X - codes @ atoms)
    assert np.flatnonzero((atoms != before).any(axis=1)).tolist() == [3, 6]
    assert_allclose(gram, atoms @ atoms.T, atol=1e-12)
