"""What makes each baseline itself, checked against its objective written out directly."""

import itertools

import numpy as np
import pytest
from helpers import blobs, finite_differences
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import xlogy
from sklearn.datasets import load_wine
from sklearn.linear_model import Lasso

import acdl
from acdl._numerics.linalg import unit_rows
from acdl.models.baselines.copar import CommonalityObjective, IncoherenceObjective
from acdl.models.baselines.fddl import FisherObjective
from acdl.models.baselines.lrsdl import LowRankObjective
from acdl.models.baselines.solvers.forest import all_gains, empty_forest, grow, neighbor_graph
from acdl.models.baselines.solvers.ksvd import ksvd, update_atoms
from acdl.models.weights import WeightedRows

RNG = np.random.default_rng(0)
ROWS, LABELS = unit_rows(RNG.normal(size=(12, 5))), np.repeat([0, 1, 2], [3, 4, 5])
ATOMS, CODES = unit_rows(RNG.normal(size=(7, 5))) / 2, RNG.normal(size=(12, 7)) / 3
FISHER_OWNERS, COPAR_OWNERS = np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 0, 1, 2, 2, -1, -1])


WEIGHTS = RNG.uniform(0.3, 2, 12)
DATA = WeightedRows(ROWS, LABELS, WEIGHTS)


def energy(matrix):
    return np.square(matrix).sum()


def weighted(matrix, members=slice(None)):
    return WEIGHTS[members] @ np.square(matrix).sum(axis=1)


def mean(codes, members=slice(None)):
    return np.average(codes[members], axis=0, weights=WEIGHTS[members])


def fddl_objective(atoms, codes, X=ROWS, atom_classes=FISHER_OWNERS):
    total = weighted(X - codes @ atoms)
    for c, j in itertools.product(range(3), repeat=2):
        part = codes[c == LABELS][:, j == atom_classes] @ atoms[j == atom_classes]
        total += weighted(X[c == LABELS] - part if c == j else part, c == LABELS)
    means = np.array([mean(codes, c == LABELS) for c in LABELS])
    return total + 0.3 * (weighted(codes - means) - weighted(means - mean(codes)) + weighted(codes))


def copar_objective(atoms, codes):
    class_codes = codes * ((LABELS[:, None] == COPAR_OWNERS) | (COPAR_OWNERS == -1))
    blocks = [atoms[c == COPAR_OWNERS] for c in (0, 1, 2, -1)]
    overlap = sum(energy(a @ b.T) for a, b in itertools.permutations(blocks, 2))
    fits = weighted(ROWS - codes @ atoms) + weighted(ROWS - class_codes @ atoms)
    return fits + weighted(codes - class_codes) + 0.15 * overlap


def dlsi_objective(atoms, codes):
    blocks = [atoms[c == FISHER_OWNERS] for c in range(3)]
    class_codes = codes * (LABELS[:, None] == FISHER_OWNERS)
    overlap = sum(energy(a @ b.T) for a, b in itertools.permutations(blocks, 2))
    return weighted(ROWS - class_codes @ atoms) + 0.15 * overlap


def lrsdl_objective(atoms, codes):
    left = ROWS - codes[:, 5:] @ atoms[5:]
    total = fddl_objective(atoms[:5], codes[:, :5], left, COPAR_OWNERS[:5])
    total += 0.3 * weighted(codes[:, 5:] - mean(codes[:, 5:]))
    return total + 0.2 * np.linalg.norm(atoms[5:], "nuc")


PROBLEMS = pytest.mark.parametrize(
    ("problem", "objective"),
    [
        (FisherObjective(DATA, FISHER_OWNERS, 0.3), fddl_objective),
        (CommonalityObjective(DATA, COPAR_OWNERS, 0.3), copar_objective),
        (IncoherenceObjective(DATA, FISHER_OWNERS, 0.3), dlsi_objective),
        (LowRankObjective(DATA, COPAR_OWNERS, 0.3, 0.2), lrsdl_objective),
    ],
    ids=["FDDL", "DL-COPAR", "DLSI", "LRSDL"],
)


@PROBLEMS
def test_the_gradient_in_the_codes_matches_finite_differences(problem, objective):
    gradient = (
        2
        * WEIGHTS[:, None]
        * (problem.code_form(ATOMS)[0](CODES) - problem.doubling * (ROWS @ ATOMS.T))
    )
    assert_allclose(gradient, finite_differences(lambda x: objective(ATOMS, x), CODES), atol=1e-6)


def test_copars_operator_is_the_same_on_far_more_atoms_than_features():
    problem, thin = CommonalityObjective(DATA, COPAR_OWNERS, 0.3), ATOMS[:, :1]
    padded = np.pad(thin, [(0, 0), (0, 4)])
    assert_allclose(problem.code_form(thin)[0](CODES), problem.code_form(padded)[0](CODES))


@PROBLEMS
def test_the_reported_objective_is_the_stated_one(problem, objective):
    codes, value = problem.update_codes(ATOMS, CODES, 0.1)
    assert value == pytest.approx(
        objective(ATOMS, codes) + 0.1 * WEIGHTS @ np.abs(codes).sum(axis=1)
    )
    assert value < objective(ATOMS, CODES)


@PROBLEMS
def test_atom_updates_end_where_the_projected_gradient_vanishes(problem, objective):
    atoms = ATOMS.copy()
    for _ in range(200):
        problem.update_atoms(atoms, CODES)
    stepped = atoms - 0.1 * finite_differences(lambda d: objective(d, CODES), atoms)
    stepped /= np.maximum(np.linalg.norm(stepped, axis=1, keepdims=True), 1)
    assert_allclose(stepped, atoms, atol=1e-5)


@pytest.mark.parametrize(
    "kind", [acdl.FDDLClassifier, acdl.COPARClassifier, acdl.DLSIClassifier, acdl.LRSDLClassifier]
)
def test_the_objective_falls_at_every_alternation(kind, digits):
    values = kind(20, tol=0).fit(*digits[:2]).objective_
    assert len(values) == 11
    assert (np.diff(values) < 0).all()


def test_src_scores_are_class_residuals_of_soft_thresholded_codes():
    model = acdl.SRCClassifier(gamma=0.4, normalize=False).fit(np.eye(3), [0, 1, 2])
    assert_allclose(model.transform([[1, -0.5, 0.1]]), [[0.8, -0.3, 0]])
    assert_allclose(model.decision_function([[1, -0.5, 0.1]]), [[-0.3, -1.05, -1.26]])


# Past 160 non-zeros, which the second case has, a code is found by ADMM.
@pytest.mark.parametrize(
    ("n_features", "gamma", "tolerance"), [(20, 0.05, 1e-6), (300, 0.01, 3e-3)]
)
def test_srcs_sparse_error_is_the_lasso_over_the_atoms_and_the_identity(
    n_features, gamma, tolerance
):
    rng, y = np.random.default_rng(0), np.arange(12) % 3
    atoms, test = np.split(unit_rows(rng.normal(size=(16, n_features))), [12])
    lasso = Lasso(gamma / (2 * n_features), fit_intercept=False, tol=1e-12, max_iter=100_000)
    extended = lasso.fit(np.vstack([atoms, np.eye(n_features)]).T, test.T).coef_
    codes, errors = np.hsplit(extended, [12])
    residuals = [test - errors - codes[:, y == c] @ atoms[y == c] for c in range(3)]
    model = acdl.SRCClassifier(gamma=gamma, sparse_error=True, standardize=False).fit(atoms, y)
    assert_allclose(model.transform(test), codes, atol=tolerance)
    assert_allclose(-model.decision_function(test), np.square(residuals).sum(2).T, atol=tolerance)


def test_srcs_sparse_error_takes_up_corrupted_features():
    rng, y = np.random.default_rng(0), np.arange(100) % 5
    X = np.einsum("ik,ikj->ij", rng.normal(size=(100, 3)), rng.normal(size=(5, 3, 100))[y])
    train, test = X[:40], X[40:]
    test = np.where(rng.random(test.shape) < 0.15, rng.normal(0, 30, test.shape), test)
    plain, robust = (
        acdl.SRCClassifier(gamma=0.002, sparse_error=is_on, standardize=False)
        .fit(train, y[:40])
        .score(test, y[40:])
        for is_on in (False, True)
    )
    assert plain < 0.7
    assert robust > 0.95


def test_ksvd_atom_updates_lower_the_error():
    atoms = unit_rows(ATOMS)
    codes = acdl.omp_encode(ROWS, atoms, 2)
    errors = [energy(ROWS - codes @ atoms)]
    for _ in range(4):
        assert_allclose(update_atoms(ROWS, atoms, codes), ROWS - codes @ atoms, atol=1e-12)
        errors.append(energy(ROWS - codes @ atoms))
    assert (np.diff(errors) < 0).all()


def test_ksvd_recovers_planted_atoms():
    rng = np.random.default_rng(0)
    planted = unit_rows(rng.normal(size=(20, 16)))
    codes = rng.normal(size=(1500, 20)) * (rng.random((1500, 20)).argsort(axis=1) < 2)
    model = acdl.KSVDClassifier(20, n_nonzero=2, max_iter=60, random_state=0)
    found = model.fit(codes @ planted, np.arange(1500) % 2).components_
    assert np.mean(np.abs(planted @ found.T).max(axis=1) > 0.99) >= 0.8


def test_lcksvds_one_label_block_equals_the_papers_two():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 8)), np.arange(60) % 3
    hot, atom_classes, alpha, beta = np.eye(3)[y], np.array([0, 0, 1, 2, 2, 2]), 0.5, 2.0
    paper = np.hstack([X, alpha**0.5 * hot[:, atom_classes], beta**0.5 * hot])
    ours = np.hstack([X, np.sqrt(alpha * np.bincount(atom_classes) + beta) * hot])
    atoms = [ksvd(data, unit_rows(data[:6]), 2, range(5))[0][:, :8] for data in (paper, ours)]
    assert_allclose(*atoms, atol=1e-9)


def sdl_terms(edges, weights, chosen):
    n = len(LABELS)
    totals = np.bincount(edges.ravel(), np.repeat(weights, 2), n)
    loops = totals - np.bincount(edges[chosen].ravel(), np.repeat(weights[chosen], 2), n)
    loops, picked = loops.clip(0), weights[chosen]
    rate = (xlogy(totals, totals) - xlogy(loops, loops)).sum() - 2 * xlogy(picked, picked).sum()
    n_parts, parts = connected_components(coo_array((picked, edges[chosen].T), (n, n)), False)
    majorities = sum(
        np.bincount(LABELS, WEIGHTS * (parts == part)).max() for part in range(n_parts)
    )
    return np.array([rate, majorities / n - n_parts])


@pytest.mark.parametrize("n_components", [len(ROWS), 12, 4])
def test_sdl_gains_equal_differences_of_its_objective(n_components):
    edges, weights = neighbor_graph(ROWS, 4)
    forest = empty_forest(edges, weights, LABELS, WEIGHTS)
    chosen = grow(forest, n_components, 0.01).tolist()
    before = sdl_terms(edges, weights, chosen)
    for edge, gains in enumerate(all_gains(forest)):
        if gains[0] >= 0:
            assert_allclose(gains, sdl_terms(edges, weights, [*chosen, edge]) - before, atol=1e-10)


def test_lazy_greedy_agrees_with_exhaustive_greedy():
    graph = neighbor_graph(ROWS, 4)
    lazy = grow(empty_forest(*graph, LABELS, WEIGHTS), 3, 0.0)
    for n_chosen, edge in enumerate(lazy):
        grow(forest := empty_forest(*graph, LABELS, WEIGHTS), len(ROWS) - n_chosen, 0.0)
        assert edge == all_gains(forest)[:, 0].argmax()


def test_sdl_says_when_its_graph_is_too_sparse(digits):
    with pytest.raises(ValueError, match="n_neighbors=1 is too small"):
        acdl.SDLClassifier(5, n_neighbors=1).fit(*digits[:2])


@pytest.mark.parametrize(("rule", "n_read"), [("global", 5 * 15), ("local", 15)])
def test_fddl_is_charged_only_for_the_mean_codes_that_it_reads(rule, n_read, digits):
    with_means, without = (
        acdl.FDDLClassifier(15, rule=rule, mean_weight=weight, priors=False, standardize=False)
        .fit(*digits[:2])
        .count_numbers()
        for weight in (0.5, 0)
    )
    assert with_means - without == n_read


def test_columns_are_left_alone_where_standardising_would_amplify_noise():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    signal = np.eye(2)[y] + rng.normal(0, 0.2, (200, 2))
    X = np.hstack([signal, rng.normal(0, 1e-3, (200, 50))])
    assert acdl.DPLClassifier(2).fit(X, y).best_params_ == {"standardize": False}


def test_columns_are_left_alone_where_both_choices_validate_alike():
    X, y = blobs()
    model = acdl.SRCClassifier().fit(X * [1, 2, 3, 1, 2, 3], y)
    assert model.best_params_ == {"standardize": False}
    assert model.column_units_ is None


def test_each_method_decides_for_itself_whether_to_standardise():
    """The wines' units mislead a prototype, while SRC's many atoms make up for them."""
    X, y = load_wine(return_X_y=True)
    gmlvq, src = acdl.GMLVQClassifier(random_state=0), acdl.SRCClassifier()
    assert gmlvq.fit(X[::2], y[::2]).best_params_["standardize"]
    assert not src.fit(X[::2], y[::2]).best_params_["standardize"]


@pytest.mark.parametrize("kind", [acdl.FDDLClassifier, acdl.LRSDLClassifier])
def test_the_automatic_rule_is_local_only_where_that_validates_better(kind):
    """Each class fills a plane, and the planes are too many to be independent."""
    rng, y = np.random.default_rng(0), np.arange(600) % 12
    X = np.einsum("ik,ikj->ij", rng.normal(size=(600, 2)), rng.normal(size=(12, 2, 5))[y])
    X += rng.normal(0, 0.05, X.shape)
    train, test = (X[:300], y[:300]), (X[300:], y[300:])
    model = kind(standardize=False).fit(*train)
    local = kind(standardize=False, rule="local", mean_weight=0).fit(*train)
    assert_allclose(model.decision_function(test[0]), local.decision_function(test[0]))
    assert model.count_numbers() == local.count_numbers()
    assert model.score(*test) > kind(standardize=False, rule="global").fit(*train).score(*test)
    assert kind().fit(*blobs()).best_params_["rule"] == "global"
