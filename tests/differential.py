"""Seeded random problems, degenerate ones too, before the independent judge: `python -m tests.differential COUNT`.

A fit may converge, warn that it has not, or refuse its input for a reason that is true of it. It may not crash, hang or
claim an optimum that the judge denies.
"""

import faulthandler
import sys
import time
import warnings
from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold, StratifiedKFold

from fastsvm import SVCCV, SVRCV, NuSVC
from fastsvm._planning import routes
from tests import linear_reference as linear
from tests.problems import FAMILY, OTHERS, outputs
from tests.reference import decision_values, dense, judge, kernel_matrix, kernel_of
from tests.route_jobs import CHOICES, closed

KINDS = [*FAMILY * 3, *OTHERS, *OTHERS[:2], SVCCV, SVRCV]
SHRUNK = {"FEW_NORMALS": 0, "SHORTCUT_SET_UP": 0, "NEWTON_STEPS": 0, "GRAM_SET_UP": 0, "LARGEST_CHOLESKY": 256}
SHRUNK |= {"DUEL_SET_UP": 0, "DUEL_ROWS": 0, "DUEL_SPARE_ROWS": -1000, "SIGNED_COLUMN": 0, "LOOSE_ERROR": 0}
PATIENCE = 300  # seconds
EPSILON = np.finfo(float).eps


def draw_rows(rng, rows):
    features = rng.choice([1, 2, 5, 17, 40, 200, 3000], p=[0.1, 0.15, 0.3, 0.15, 0.15, 0.05, 0.1])
    X = rng.normal(size=(rows, features := min(features, 500_000 // rows)))
    scores = X @ rng.normal(size=features) / np.sqrt(features) + rng.choice([0, 0.3, 3]) * rng.normal(size=rows)
    for chance, change in (
        (0.25, lambda X: X[rng.integers(max(2, rows // rng.choice([2, 10])), size=rows)]),
        (0.2, lambda X: np.where(rng.random(features) < 0.4, X[0], X)),
        (0.25, lambda X: X * (rng.random(X.shape) < rng.choice([0.05, 0.3]))),
        (0.15, np.round),
        (0.15, lambda X: X * 10.0 ** rng.integers(-6, 7, features)),
        (0.3, lambda X: X * 10.0 ** rng.integers(-6, 7)),
        (0.1, lambda X: X + 10.0 ** rng.integers(0, 4)),
    ):
        X = change(X) if rng.random() < chance else X
    return rng.choice([np.asarray, np.asfortranarray, np.float32, sparse.csr_array])(X), scores


def draw_labels(rng, scores):
    counts = [2, 2, 3, 5] + [30] * (len(scores) <= 100)
    y = np.argsort(np.argsort(scores)) * min(len(scores), rng.choice(counts)) // len(scores)
    if len(y) > 5 and rng.random() < 0.15:
        y[rng.integers(len(y))] = 99  # a class of one row
    return y


def draw_parameters(rng, kind):
    C = 10.0 ** rng.uniform(-6, 6) if rng.random() < 0.5 else 10.0 ** rng.uniform(-1, 2)
    losses = ["hinge", "squared_hinge"] if kind._estimator_type == "classifier" else ["epsilon_insensitive"]
    offered = {
        "C": C,
        "Cs": [C / 10, C],
        "gammas": 2,
        "epsilons": 1,
        "cv": 2,
        "alpha": 1 / (100 * C),
        "nu": rng.choice([0.02, 0.2, 0.5, 0.9, 1.0]),
        "epsilon": rng.choice([0, 0.1, 2]),
        "kernel": str(rng.choice(["linear", "poly", "rbf", "rbf", "sigmoid"])),
        "gamma": ["scale", "scale", "auto", 10.0 ** rng.uniform(-4, 2)][rng.integers(4)],
        "degree": int(rng.integers(1, 5)),
        "coef0": rng.choice([0, 1, -0.5]),
        "tol": rng.choice([1e-2, 1e-3, 1e-3, 1e-6]),
        "shrinking": rng.random() < 0.8,
        "loss": str(rng.choice(losses)),
        "penalize_intercept": rng.random() < 0.6,
        "n_components": int(rng.choice([1, 10, 100])),
        "cache_size": rng.choice([0.01, 1024]),
        "random_state": 0,
        "n_jobs": int(rng.integers(1, 4)),
    }
    offered |= {"probability": rng.random() < 0.15}
    offered |= {"penalty": "l1"} if offered["loss"] == "squared_hinge" and rng.random() < 0.4 else {}
    if "Budget" in kind.__name__ and offered["kernel"] == "linear":
        offered["kernel"] = "rbf"
    return {name: value for name, value in offered.items() if name in kind().get_params()}


def draw(seed):
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    X, scores = draw_rows(
        rng, int(rng.choice([2, 3, 8, 30, 100, 300, 2200], p=[0.04, 0.04, 0.15, 0.3, 0.3, 0.15, 0.02]))
    )
    y = draw_labels(rng, scores) if kind._estimator_type == "classifier" else scores * 10.0 ** rng.integers(-1, 3)
    weights = np.append(1, rng.choice([0, 0.1, 1, 7], len(y) - 1)) if rng.random() < 0.25 else None
    return kind(**draw_parameters(rng, kind)), X, y, weights


def rounding(model, X):
    """How far off the judge's own float64 values of f can be."""
    kernel, X = kernel_of(model, X), dense(X)
    reach = np.abs(dense(model.dual_coef_)).sum(axis=1).max()
    if kernel["kernel"] == "rbf":
        is_expanded = len(X) * len(model.support_) * max(X.shape[1], 32) >= 1e7
        return 8 * EPSILON * reach * (1 + is_expanded * kernel["gamma"] * np.square(X).sum(axis=1).max())
    longest = np.abs(X[[np.square(X).sum(axis=1).argmax()]])
    kernel |= {"kernel": "linear" if model.kernel == "linear" else "poly", "coef0": abs(model.coef0)}
    kernel["degree"] = model.degree if model.kernel == "poly" else 1
    return 8 * EPSILON * reach * kernel["degree"] * kernel_matrix(longest, longest, **kernel).item()


def check_kernel_fit(model, X, y, weights):
    verdict, slack = judge(model, X, y, weights), rounding(model, X)
    assert verdict.imbalance < 1e-9, verdict
    assert model.fit_status_ or verdict.violation <= model.tol + 2 * slack, (verdict, slack)
    if model.intercept_.size == 1:
        expected = decision_values(model, X, y, X)[:, 0]
        if model.kernel == "rbf":  # the tile expands |x - z|^2 too, while gamma |x|^2 is below a million
            exponent = min(kernel_of(model, X)["gamma"] * np.square(dense(X), dtype=float).sum(axis=1).max(), 1e6)
            slack += EPSILON * exponent * np.abs(dense(model.dual_coef_)).sum() / 10
        np.testing.assert_allclose(outputs(model, X.astype(np.float64)), expected, rtol=1e-9, atol=1e-12 + 50 * slack)
    else:
        check_votes(model, X, decision_values(model, X, y, X), 1e-9 + 1e4 * slack)


def check_votes(model, X, values, slack):
    """For the rows whose votes no rounding could change."""
    first, second = np.triu_indices(len(model.classes_), 1)
    votes = np.array([np.bincount(np.where(row > 0, first, second), minlength=len(model.classes_)) for row in values])
    is_clear = np.abs(values).min(axis=1) > slack
    assert (model.predict(X) == model.classes_[votes.argmax(axis=1)])[is_clear].all()
    assert (np.rint(model.decision_function(X)) == votes)[is_clear].all()


def check_linear_fit(model, X, y, weights):
    X = dense(X)
    primal, dual = (side(model, X, y, weights) for side in (linear.primal_objectives, linear.dual_objectives))
    sizes = (np.abs(X) @ np.abs(np.atleast_2d(model.coef_)).T + np.abs(model.intercept_)).sum(axis=0)
    is_close = primal - dual <= model.tol * primal * (1 + 1e-6) + 100 * EPSILON * model.C * sizes
    is_close |= np.atleast_1d(model.intercept_) < -1e29  # a class without weight
    assert all(is_close | [not report.converged for report in model.report_]), (primal, dual)


def check_nystroem_fit(model, X, y, weights):
    """The solver's objective must be the model's."""
    kernel, alphas = kernel_of(model, X), model.dual_coef_
    K, own = (kernel_matrix(dense(rows), dense(model.components_), **kernel) for rows in (X, model.components_))
    values, problems = K @ alphas.T + model.intercept_, linear.problems_of(model, y, weights)
    for k, (signs, targets, costs) in enumerate(problems):
        loss = model.C * costs @ linear.losses_of(model, targets - signs * values[:, k])
        found, claimed = alphas[k] @ own @ alphas[k] / 2 + loss, model.report_[k].primal_objective
        noise = 1e-6 * model.C * costs @ (np.abs(K) @ np.abs(alphas[k]))
        noise += 1e3 * EPSILON * np.abs(alphas[k]) @ np.abs(own) @ np.abs(alphas[k])
        assert model.intercept_[k] < -1e29 or abs(found - claimed) <= 1e-3 * claimed + noise, (found, claimed)


def check_budget_fit(model, X, y, weights):
    """It claims no optimum, but must keep to its budget, and predict what its attributes say."""
    assert model.support_vectors_.shape[0] <= model.n_vectors
    K = kernel_matrix(dense(X), dense(model.support_vectors_), **kernel_of(model, X))
    values = K @ model.dual_coef_.T + model.intercept_
    noise = 1e-4 * (np.abs(K) @ np.abs(model.dual_coef_.T) + np.abs(model.intercept_)) + 1e-12
    assert (np.abs(outputs(model, X).reshape(values.shape) - values) <= noise).all()


def check_for(model):
    if type(model) in FAMILY:
        return check_kernel_fit
    if hasattr(model, "n_vectors"):
        return check_budget_fit
    return check_linear_fit if hasattr(model, "coef_") else check_nystroem_fit


def grounds_for_refusal(model, X, y, weights):
    """The words of each error that this input has earned, worked out without fastsvm."""
    weights, is_classifier = np.ones(len(y)) if weights is None else weights, model._estimator_type == "classifier"
    totals = np.bincount(y, weights) if is_classifier else np.ones(2)
    totals, grounds = totals[totals > 0], {}
    grounds["class(es) with a weight"] = len(totals) < 2
    grounds["nu is infeasible"] = type(model) is NuSVC and model.nu > 2 * totals.min() / (totals.min() + totals.max())
    if "SGD" in type(model).__name__:  # a step multiplies the error by about the rate times |x|^2, or its power
        degree = model.degree if getattr(model, "kernel", "") == "poly" else 1
        grounds["diverged"] = "squared" in model.loss and np.square(dense(X)).sum(axis=1).max() ** degree > 100
    if type(model) in (SVCCV, SVRCV):
        grounds["more folds than"] = is_classifier and np.bincount(y).max() < 2
        splitter = StratifiedKFold(2) if is_classifier else KFold(2)
        for rows in [] if grounds["more folds than"] else [rows for rows, _ in splitter.split(y, y)]:
            grounds["train on 1 class"] = grounds.get("train on 1 class") or (is_classifier and len(set(y[rows])) < 2)
            grounds["class(es) with a weight"] |= is_classifier and len(set(y[rows][weights[rows] > 0])) < 2
            grounds["zero or negative"] = grounds.get("zero or negative") or not weights[rows].any()
        grounds["score is NaN"] = not is_classifier and len(y) < 4
    return [words for words, is_earned in grounds.items() if is_earned]


def run(seed, most_steps=None):
    """Returns what happened, or raises. One seed in three takes the routes of a far larger job, and another closes
    one of the routes."""
    model, X, y, weights = draw(seed)
    if most_steps and model.max_iter == -1:
        model.max_iter = most_steps
    ways = nullcontext(), closed(CHOICES[seed // 3 % len(CHOICES)]), patch.multiple(routes, **SHRUNK)
    with ways[seed % 3]:
        return check(model, X, y, weights)


def check(model, X, y, weights):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = model.fit(X, y, sample_weight=weights)._underlying()
        except ValueError as error:
            if not (
                reasons := [reason for reason in grounds_for_refusal(model, X, y, weights) if reason in str(error)]
            ):
                raise
            return f"refused: {reasons[0]}"
        assert np.isfinite(outputs(model, X)).all()
    assert not [each.message for each in caught if not issubclass(each.category, UserWarning)]
    complaints = [str(each.message) for each in caught if each.category.__name__ == "ConvergenceWarning"]
    assert complaints or all(report.converged for report in model.report_)
    if not (type(model) is NuSVC and model.fit_status_) and "SGD" not in type(model).__name__:
        check_for(model)(model, X, y, weights)
    if not complaints:
        return "converged"
    if "SGD" in type(model).__name__:
        return "no plateau"
    return " and ".join(sorted({report.status for report in model.report_} - {"converged"})) or "a fold warned"


def main(count, first=0):
    outcomes, slowest = Counter(), (0, 0)
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        began = time.perf_counter()
        try:
            outcomes[run(seed)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            print(f"seed {seed}: {draw(seed)[0]} {draw(seed)[1].shape}: {error!r}", flush=True)
        slowest = max(slowest, (round(time.perf_counter() - began, 1), seed))
    print(dict(outcomes), "slowest: {} s, seed {}".format(*slowest))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
