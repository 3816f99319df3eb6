"""Codes under an ℓ1 penalty."""

from numpy.typing import ArrayLike

from acdl._utils.checks import check_nonnegative
from acdl._utils.types import Array
from acdl.coding.active_set import QuadraticCoder
from acdl.coding.chunks import check_problem, encode_rows, gram_matrix, precise


def lasso_encode(
    X: ArrayLike, dictionary: ArrayLike, alpha: float, *, positive: bool = False, tol: float = 1e-8
) -> Array:
    """Minimise ½‖y − xD‖² + alpha·‖x‖₁ for each row y of X, by an active-set method.

    Parameters
    ----------
    X : array-like or sparse matrix (n_samples, n_features)
    dictionary : array-like (n_atoms, n_features)
    alpha : float
        The penalty, on the scale of scikit-learn's `sparse_encode`.
    positive : bool
        Also require x ≥ 0.
    tol : float
        Stop when no atom's correlation with the residual exceeds alpha by more than this fraction
        of the largest correlation with y, for atoms of equal length. It is at least 1e-6 in
        float32.

    Returns
    -------
    codes : ndarray (n_samples, n_atoms)
        float32 if X is, otherwise float64.

    Examples
    --------
    >>> from acdl import lasso_encode
    >>> lasso_encode([[3.0, 0.5]], [[1.0, 0.0], [0.0, 1.0]], alpha=1.0)
    array([[2., 0.]])
    """
    rows, atoms = check_problem(X, dictionary)
    check_nonnegative(alpha=alpha, tol=tol)
    atoms = precise(atoms)
    gram = gram_matrix(atoms)
    coder = QuadraticCoder(
        gram, atoms.dtype, alpha=alpha, nonnegative=positive, sum_to_one=False, tol=tol
    )
    return encode_rows(rows, atoms, coder)
