"""The three coders beside SPAMS and scikit-learn."""

import warnings

import numpy as np
import spams
from common import publish, race
from sklearn.decomposition import sparse_encode

from acdl import lasso_encode, omp_encode, simplex_encode
from acdl._numerics.linalg import unit_rows
from acdl._numerics.threads import n_workers

THREADS = n_workers()
SIMPLEX_SHAPES = [(20_000, 10, 20), (10_000, 64, 50), (5000, 300, 120), (3000, 1500, 120)]
SIMPLEX_SHAPES += [(3000, 3000, 500)]


def problem(n_rows: int, n_features: int, n_atoms: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows and atoms from one distribution, whose spectrum falls as real features' do."""
    rng = np.random.default_rng(0)
    spectrum = np.arange(1, n_features + 1) ** -0.5
    points = unit_rows(rng.normal(size=(n_rows + n_atoms, n_features)) * spectrum)
    return points[:n_rows], points[n_rows:]


def objective(rows: np.ndarray, atoms: np.ndarray, codes: np.ndarray, alpha: float = 0) -> float:
    return float(np.square(rows - codes @ atoms).sum() / 2 + alpha * np.abs(codes).sum())


def simplex_row(shape: tuple[int, int, int]) -> list[str]:
    rows, atoms = problem(*shape)

    def peer(gram: bool) -> object:
        return spams.decompSimplex(rows.T, atoms.T, computeXtX=gram, numThreads=THREADS)

    ours = objective(rows, atoms, simplex_encode(rows, atoms))
    theirs = objective(rows, atoms, peer(True).toarray().T)
    is_gram_best = bool(np.argmin(race(lambda: peer(False), lambda: peer(True), rounds=1)))
    mine, other, floor = race(
        lambda: simplex_encode(rows, atoms), lambda: peer(is_gram_best), lambda: rows @ atoms.T
    )
    times = (f"{1000 * seconds:.1f}" for seconds in (mine, other, floor))
    return [" × ".join(map(str, shape)), *times, f"{other / mine:.1f}×", f"{ours / theirs:.8f}"]


def sparse_rows() -> list[list[str]]:
    rows, atoms = problem(3000, 300, 500)
    alpha, options = 0.05, {"numThreads": THREADS}
    work = {
        "OMP, 30 non-zeros": (
            0,
            lambda: omp_encode(rows, atoms, 30),
            lambda: spams.omp(rows.T, atoms.T, L=30, **options),
            lambda: sparse_encode(rows, atoms, algorithm="omp", n_nonzero_coefs=30, n_jobs=THREADS),
        ),
        f"Lasso, α = {alpha}": (
            alpha,
            lambda: lasso_encode(rows, atoms, alpha),
            lambda: spams.lasso(rows.T, D=atoms.T, lambda1=alpha, **options),
            lambda: sparse_encode(rows, atoms, algorithm="lasso_cd", alpha=alpha, n_jobs=THREADS),
        ),
    }
    table = []
    for name, (penalty, *runs) in work.items():
        codes = [runs[0](), runs[1]().toarray().T, runs[2]()]
        ours, *theirs = (objective(rows, atoms, found, penalty) for found in codes)
        mine, *others = race(*runs, rounds=3)
        table += [
            [
                name,
                peer,
                f"{1000 * mine:.0f}",
                f"{1000 * t:.0f}",
                f"{t / mine:.1f}×",
                f"{ours / v:.8f}",
            ]
            for peer, t, v in zip(("SPAMS", "scikit-learn"), others, theirs, strict=True)
        ]
    return table


def main() -> None:
    warnings.simplefilter("ignore")
    ratios = ["Speed-up", "Our objective / theirs"]
    simplex = [["Simplex: rows × features × atoms", "Ours ms", "SPAMS ms", "YDᵀ alone ms", *ratios]]
    simplex += map(simplex_row, SIMPLEX_SHAPES)
    sparse = [["3000 × 300 × 500", "Peer", "Ours ms", "Peer ms", *ratios], *sparse_rows()]
    method = (
        "Best times after warm-up, in float64, with equal threads. SPAMS's `decompSimplex` has the "
        "faster of its two settings. SPAMS's `omp` picks atoms by a costlier rule (orthogonal "
        "least squares), hence its lower residual; ours is scikit-learn's rule."
    )
    publish("speed_coders", "Speed of the coders", "speed_coders.py", method, simplex, sparse)


if __name__ == "__main__":
    main()
