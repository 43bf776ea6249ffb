"""Every choice of the cost model, with a job that its route was made for. `bench.routes` times them too."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import LeaveOneOut

from fastsvm import SVC, SVR, BudgetSVC, LinearSVC, LinearSVR, NuSVC, SGDClassifier
from fastsvm._planning import routes
from fastsvm.accel._seams import PATCH
from fastsvm.model_selection import cross_val_predict
from tests.problems import blobs, noise, several

CHOICES = [
    name
    for name, value in vars(routes).items()
    if inspect.isfunction(value) and value.__module__ == routes.__name__ and not name.startswith("_")
]


class Job(NamedTuple):
    title: str
    prepare: Callable  # returns the call to time, whose numbers no route may change
    tolerance: float = 0.0  # relative to the largest of them


def closed(name):
    """A context in which that choice always takes the plain way."""
    choose = getattr(routes, name)

    def plain(*arguments, **options):
        answer = choose(*arguments, **options)
        return np.zeros_like(answer) if isinstance(answer, np.ndarray) else False

    return patch.object(routes, name, plain)


def run_noting(name, job):
    """The job's numbers, and whether it took that route."""
    choose = getattr(routes, name)
    answers = []

    def noting(*arguments, **options):
        answers.append(choose(*arguments, **options))
        return answers[-1]

    with patch.object(routes, name, noting):
        numbers = job.prepare()()
    return numbers, any(np.any(answer) for answer in answers)


def text(rows, features, length, classes=2):
    """Rows of tf-idf weights, whose words follow Zipf's law and say something of the label."""
    rng = np.random.default_rng(0)
    words = (features ** rng.random(rows * length)).astype(int) - 1
    X = sparse.csr_matrix((1 + rng.random(len(words)), (np.repeat(np.arange(rows), length), words)), (rows, features))
    X = TfidfTransformer().fit_transform(X)
    scores = X @ rng.normal(size=(features, classes)) + 0.3 * rng.normal(size=(rows, classes))
    return X, (scores - scores.mean(axis=0)).argmax(axis=1)


def levels(rows, features, edges):
    """Clouds whose values are cut into levels at these edges, as pixels or bits are."""
    X, y = blobs(rows, features)
    return np.searchsorted(edges, X) / len(edges), y


def correlated(rows, features):
    X, y = blobs(rows, features)
    return X.cumsum(axis=1).cumsum(axis=1) / features, y


def random_walks(rows, features):
    X, y = noise(rows, features)
    return X.cumsum(axis=1), y


def low_rank(rows, features, rank, spread=1.0):
    X, y = blobs(rows, rank, 2, spread)
    return X @ np.random.default_rng(1).normal(size=(rank, features)), y


def one_target(rows, features):
    X, Y = several(SVR, rows, features, 1)
    return X, Y[:, 0]


def fit(title, model, make):
    """A job whose numbers are a fit's objectives."""

    def prepare():
        X, y = make()
        field = "dual_objective" if isinstance(model, SVC | NuSVC | SVR) else "primal_objective"
        return lambda: [getattr(report, field) for report in model.fit(X, y).report_]

    return Job(title, prepare, 1e-3)


def predict(title, model, make, rows=None):
    """A job whose numbers are the labels of rows that lie near the training ones."""

    def prepare():
        X, y = make()
        model.fit(X, y)
        neighbours = X[np.arange(X.shape[0]) - 1]
        new = X[:rows] + 0.3 * neighbours[:rows]
        return partial(model.predict, new)

    return Job(title, prepare)


def folds(title, model, make, cv):
    """A job whose numbers are out-of-fold predictions."""
    tolerance = 0.02 if isinstance(model, SVR | LinearSVR) else 0.0
    return Job(title, lambda: partial(cross_val_predict, model, *make(), cv=cv), tolerance)


def float32_scores():
    X, y = blobs(6000, 100)
    return partial(SVC().fit(X, y).decision_function, X.astype(np.float32))


def prediction_under_accel():
    X, y = blobs(2000, 20)
    model = svm.SVC().fit(X, y)

    def call():
        """`accel.install` would add the time of its own check, which fails when the route is closed."""
        PATCH.apply()
        try:
            return model.predict(X)
        finally:
            PATCH.revert()

    return call


PIXELS = fit("SVC, 4,000 x 400 pixels", SVC(), partial(levels, 4000, 400, np.linspace(-2, 2, 255)))
BITS = fit("Tanimoto SVC, 4,000 x 1,024 bits", SVC(kernel="tanimoto"), partial(levels, 4000, 1024, [0.3]))
LEFT_OUT = folds("Leave-one-out, SVC on 600 x 10", SVC(), partial(blobs, 600, 10), LeaveOneOut())

JOBS = {
    "repays_threads": fit("SVC, 12,000 x 16, 20 classes", SVC(), partial(blobs, 12_000, 16, 20)),
    "repays_workers": fit("LinearSVC, 20,000 x 20, 12 classes", LinearSVC(), partial(blobs, 20_000, 20, 12)),
    "repays_skipping_zeros": fit("SVC, 8,000 x 120, a tenth set", SVC(), partial(levels, 8000, 120, [1.3])),
    "repays_index": fit("SVC, 4,000 texts", SVC(), partial(text, 4000, 20_000, 20)),
    "repays_matrix_unit": fit("SVC, 3,000 x 600", SVC(), partial(blobs, 3000, 600)),
    "repays_grid": PIXELS,
    "repays_rounded_rows": fit("SVC, 12,000 x 768", SVC(), partial(blobs, 12_000, 768)),
    "repays_integers": PIXELS,
    "repays_rounding": PIXELS,
    "repays_bit_passes": BITS,
    "repays_bits": BITS,
    "measures_spread": fit("SVC, 1,000 x 4,000 of rank 5", SVC(), partial(low_rank, 1000, 4000, 5, 0.3)),
    "largest_tiny_problem": fit("SVC, 200 x 2,000", SVC(), partial(blobs, 200, 2000)),
    "shares_gram": fit("SVC, 500 x 10,000, 10 classes", SVC(), partial(blobs, 500, 10_000, 10)),
    "repays_gram": fit("SVR, 1,500 x 1,000, 10 targets", SVR(), partial(several, SVR, 1500, 1000, 10)),
    "repays_slices": fit("SVC, 100 x 100,000", SVC(), partial(blobs, 100, 100_000)),
    "shares_caches": fit("SVR, 12,000 x 270, 4 targets", SVR(), partial(several, SVR, 12_000, 270, 4)),
    "class_block_bytes": fit("SVC, 8,000 x 300, 40 classes", SVC(), partial(blobs, 8000, 300, 40)),
    "most_merged_rows": fit("SVC, 20,000 x 16 bits, a quarter repeated", SVC(), partial(levels, 20_000, 16, [0.2])),
    "largest_batched_problem": fit("SVC, 3,000 x 300", SVC(), partial(blobs, 3000, 300)),
    "starts_lazily": fit("SVC, 12,000 x 16, 20 classes", SVC(), partial(blobs, 12_000, 16, 20, 0.3)),
    "solves_whole_blocks": fit("SVC, 1,500 x 500, a fifth set, C=10", SVC(C=10), partial(levels, 1500, 500, [0.9])),
    "gathers_neighbourhoods": fit("SVC, 6,000 x 7, C=100", SVC(C=100, gamma=0.6), partial(noise, 6000, 7)),
    "gathers_afresh": fit("SVC, 8,000 texts, C=4", SVC(C=4, gamma=1), partial(text, 8000, 30_000, 20)),
    "computes_own_rows": fit("SVR, 8,000 x 25, one thread", SVR(n_jobs=1), partial(one_target, 8000, 25)),
    "caches_eagerly": fit("SVC, 4,000 x 55, C=30", SVC(C=30), partial(noise, 4000, 55)),
    "pivots_slow_blocks": fit("SVC, 1,000 x 2, C=10,000", SVC(C=1e4), partial(noise, 1000, 2)),
    "mirrors_proof": fit("SVC, 3,000 x 500, C=10", SVC(C=10), partial(noise, 3000, 500)),
    "has_shortcut": fit("Linear kernel, 8,000 x 20", SVC(kernel="linear"), partial(blobs, 8000, 20)),
    "smo_patience": fit("Linear kernel, 600 x 8, 10 classes", SVC(kernel="linear"), partial(blobs, 600, 8, 10)),
    "descent_passes": fit("LinearSVC, 8,000 texts", LinearSVC(loss="hinge"), partial(text, 8000, 20_000, 20)),
    "gentle_descent_passes": fit(
        "LinearSVC, 8,000 x 384, C=0.001", LinearSVC(C=1e-3, loss="hinge"), partial(blobs, 8000, 384)
    ),
    "gentle_trial_passes": fit(
        "Crammer-Singer, 3,000 x 5, 15 classes, C=0.03",
        LinearSVC(C=0.03, multi_class="crammer_singer"),
        partial(blobs, 3000, 5, 15),
    ),
    "solves_squares_at_once": fit(
        "Squared LinearSVR, 300 x 100", LinearSVR(loss="squared_epsilon_insensitive"), partial(one_target, 300, 100)
    ),
    "pivoting_effort": fit("LinearSVC, 300 x 200, C=100", LinearSVC(C=100, loss="hinge"), partial(noise, 300, 200)),
    "factorises_hessian": fit(
        "LinearSVC, 10,000 x 50, correlated", LinearSVC(loss="hinge"), partial(correlated, 10_000, 50)
    ),
    "cg_patience": fit("LinearSVC, 2,600 x 2,048, correlated", LinearSVC(C=1e-4), partial(random_walks, 2600, 2048)),
    "eases_steep_losses": fit("LinearSVC, digits, C=10,000", LinearSVC(C=1e4), partial(load_digits, return_X_y=True)),
    "starts_from_sample": fit("LinearSVC, 100,000 x 60", LinearSVC(), partial(blobs, 100_000, 60, 2, 0.6)),
    "squeezes_rows": fit("LinearSVC, 20,000 x 300, 2% set", LinearSVC(), partial(levels, 20_000, 300, [2.0])),
    "reduces_rows": fit("LinearSVC, 200 x 20,000, 4 classes", LinearSVC(), partial(blobs, 200, 20_000, 4)),
    "forms_l1_hessian": fit("L1, 10,000 x 100", LinearSVC(penalty="l1"), partial(blobs, 10_000, 100)),
    "follows_l1_path": fit("L1, 100 x 2,000, C=100", LinearSVC(penalty="l1", C=100), partial(noise, 100, 2000)),
    "pivots_l1_models": fit("L1, 100 x 2,000, C=10", LinearSVC(penalty="l1", C=10), partial(noise, 100, 2000)),
    "steps_by_column": fit(
        "SGD, 5,000 x 300, 3 classes",
        SGDClassifier(alpha=1, max_iter=10, tol=None, random_state=0),
        partial(blobs, 5000, 300, 3),
    ),
    "skips_zeros_in_steps": fit(
        "BudgetSVC, 70,000 x 200, 2% set", BudgetSVC(n_vectors=128, max_iter=200), partial(levels, 70_000, 200, [2.0])
    )._replace(tolerance=0.01),
    "repays_fold_matrix": folds("10 folds, SVC on 200 x 5,000", SVC(), partial(blobs, 200, 5000, 2, 0.2), 10),
    "shortens_fold_rows": folds("10 folds, LinearSVR on 200 x 5,000", LinearSVR(), partial(blobs, 200, 5000), 10),
    "repays_leaving_out": LEFT_OUT,
    "bounds_left_out_signs": LEFT_OUT,
    "repays_warm_folds": folds("Leave-one-out, SVR on 400 x 10", SVR(), partial(blobs, 400, 10), LeaveOneOut()),
    "repays_warm_fold_workers": folds(
        "Leave-one-out, SVR on 1,500 x 10", SVR(), partial(blobs, 1500, 10), LeaveOneOut()
    ),
    "repays_row_by_row": predict("One row's label, 1,000 x 30", SVC(), partial(blobs, 1000, 30), rows=1),
    "repays_rechecks": predict("Labels of 8,000 x 30", SVC(), partial(blobs, 8000, 30)),
    "repays_rough_values": Job("Scores of 6,000 x 100, in float32", float32_scores, 1e-4),
    "repays_signed_sums": predict("Labels of 6,000 x 30, C=30", SVC(C=30, gamma=0.3), partial(noise, 6000, 30)),
    "repays_rounding_bounds": predict("Labels of 12,000 x 384", SVC(C=4), partial(noise, 12_000, 384)),
    "keeps_normals": predict("Labels of 5,000 x 30, linear kernel", SVC(kernel="linear"), partial(blobs, 5000, 30)),
    "densifies_normals": predict(
        "Labels of 5 texts, linear kernel", SVC(kernel="linear"), partial(text, 1000, 30_000, 20), rows=5
    ),
    "tallies_votes": predict("Labels of 1,000 x 64, 200 classes", SVC(), partial(blobs, 1000, 64, 200)),
    "repays_duels": predict("Labels of 8,000 x 64, 20 classes", SVC(), partial(blobs, 8000, 64, 20, 0.4)),
    "repays_takeover": Job("Labels of 2,000 x 20 under accel", prediction_under_accel),
}
