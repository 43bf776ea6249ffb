"""Choices that are only about cost may be answered in any way. So a small job can take the routes of a large one, in
every combination and on every instruction set, and must still give float64's answers."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastsvm import SVC, SVR, NuSVC
from fastsvm._planning import routes
from tests.problems import assert_optimal, noise
from tests.reference import decision_values

COST_CHOICES = (
    "repays_threads",
    "repays_workers",
    "repays_skipping_zeros",
    "repays_matrix_unit",
    "repays_grid",
    "repays_rounded_rows",
    "repays_integers",
    "repays_rounding",
    "repays_slices",
    "repays_row_by_row",
    "repays_rechecks",
    "repays_rough_values",
    "repays_signed_sums",
    "repays_rounding_bounds",
    "repays_duels",
    "tallies_votes",
    "keeps_normals",
    "shares_gram",
)
ROWS = {
    "embeddings": lambda X: X / np.linalg.norm(X, axis=1, keepdims=True),
    "pixels": lambda X: np.rint(40 * np.abs(X)) / 255,
    "bits": lambda X: 1.0 * (X > 0.5),
    "offset": lambda X: X + 3,
    "sparse": lambda X: sparse.csr_matrix(X * (X > 1.2)),
}


def answering(answers):
    return patch.multiple(routes, **{name: lambda *_, answer=answer: answer for name, answer in answers.items()})


def assert_right_answers(model, X, y, queries):
    values = decision_values(model, X, y, queries)
    precision = 1e-9 if queries.dtype == np.float64 else 1e-4
    error = precision * (1 + np.abs(model.dual_coef_).sum())
    if isinstance(model, SVR):
        np.testing.assert_allclose(model.predict(queries), values[:, 0], rtol=precision, atol=error)
        return
    found = model.decision_function(queries).reshape(values.shape)
    np.testing.assert_allclose(found, values, rtol=precision, atol=error)
    first, second = np.triu_indices(len(model.classes_), 1)
    if len(model.classes_) == 2:
        first, second = second, first
    winners = np.array([np.bincount(np.where(row > 0, first, second)).argmax() for row in values])
    is_clear = np.abs(values).min(axis=1) > 1e-9
    np.testing.assert_array_equal(model.predict(queries)[is_clear], model.classes_[winners][is_clear])


def check_mixed_routes(seed):
    rng = np.random.default_rng(seed)
    X, y = noise(460, rng.choice([129, 200, 300]), rng.choice([2, 2, 3, 5]), seed)
    X = ROWS[rng.choice(list(ROWS))](X).astype(rng.choice(["float32", "float64"]))
    kernel = str(rng.choice(["rbf", "rbf", "rbf", "poly", "linear"]))
    C = rng.choice([0.3, 10])
    model = rng.choice([SVC(C=C), SVC(C=C), NuSVC(nu=0.7), SVR(C=C)]).set_params(kernel=kernel)
    if not isinstance(model, SVR):
        model.set_params(decision_function_shape="ovo")
    answers = {name: rng.random() < 0.7 for name in COST_CHOICES}
    answers["tallies_votes"] = rng.random() < 0.2  # it would leave the other evaluators unused
    with answering(answers):
        model.fit(X[:400], y[:400])
        for queries in (X[380:], X[-1:]):
            assert_right_answers(model, X[:400], y[:400], queries)
    assert_optimal(model, X[:400], y[:400])


@given(seed=st.integers(0, 10**6))
def test_any_mix_of_routes_gives_the_answers_of_float64(seed, isa):
    check_mixed_routes(seed)


@pytest.mark.parametrize("classes", [2, 3])
def test_only_rows_in_integers_get_the_bound_on_their_rounding(classes, isa):
    """The matrix unit's values are rough too, but they lie on no grid."""
    X, y = noise(400, 200, classes)
    X = X.astype(np.float32)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    with answering(dict.fromkeys(["repays_rechecks", "repays_signed_sums", "repays_rounding_bounds"], True)):
        assert_right_answers(model, X, y, X[:50])
