"""A naive float64 judge of linear models, which shares no code with fastsvm."""

import numpy as np

from tests.reference import dense


def values_of(model, X):
    return dense(X @ np.atleast_2d(dense(model.coef_)).T) + model.intercept_


def problems_of(model, y, sample_weight=None):
    """Each problem's signs, targets and weights."""
    y, weights = np.asarray(y), np.ones(len(y)) if sample_weight is None else sample_weight
    if not hasattr(model, "classes_"):
        return [(np.ones(len(y)), y.astype(np.float64), weights)]
    own = (
        weights * [(model.class_weight or {}).get(label, 1) for label in y.tolist()] if model.class_weight else weights
    )
    if len(model.classes_) == 2:
        return [(np.where(y == model.classes_[1], 1.0, -1.0), np.ones(len(y)), own)]
    return [(np.where(y == c, 1.0, -1.0), np.ones(len(y)), np.where(y == c, own, weights)) for c in model.classes_]


def losses_of(model, residuals):
    excess = (np.abs(residuals) - model.epsilon if "epsilon" in model.loss else residuals).clip(min=0)
    return excess**2 if "squared" in model.loss else excess


def weights_of(model):
    """With the constant's weight as the last column, which is zero where it is not penalised."""
    W = np.atleast_2d(dense(model.coef_))
    constants = model.intercept_ / model.intercept_scaling * getattr(model, "penalize_intercept", True)
    return np.c_[W, np.zeros(len(W)) + constants]


def primal_objectives(model, X, y, sample_weight=None):
    values, W = values_of(model, X), weights_of(model)
    penalties = np.abs(W).sum(axis=1) if getattr(model, "penalty", "l2") == "l1" else np.square(W).sum(axis=1) / 2
    problems = enumerate(problems_of(model, y, sample_weight))
    return penalties + [model.C * w @ losses_of(model, targets - s * values[:, k]) for k, (s, targets, w) in problems]


def dual_objectives(model, X, y, sample_weight=None):
    """Lower bounds on the optimum. fastsvm offers the points, and they are checked to be feasible."""
    bounds = []
    for offered, (signs, targets, weights) in zip(
        model._cached["duals"], problems_of(model, y, sample_weight), strict=True
    ):
        u, costs, is_squared = np.zeros(len(signs)), model.C * weights, "squared" in model.loss
        u[weights > 0] = offered
        assert "epsilon" in model.loss or u.min() >= 0
        assert is_squared or np.abs(u).max() <= 1
        beta = signs * costs * u
        assert model.penalize_intercept or not model.fit_intercept or abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
        pull = np.r_[X.T @ beta, beta.sum() * model.intercept_scaling * model.fit_intercept * model.penalize_intercept]
        is_l1 = getattr(model, "penalty", "l2") == "l1"
        u /= max(1, np.abs(pull).max()) if is_l1 else 1
        gain = costs @ (u * targets - getattr(model, "epsilon", 0) * np.abs(u) - is_squared * u**2 / 4)
        bounds.append(gain if is_l1 else gain - pull @ pull / 2)
    return np.array(bounds)


def duality_gap(model, X, y, sample_weight=None):
    primal = primal_objectives(model, X, y, sample_weight)
    return np.max((primal - dual_objectives(model, X, y, sample_weight)) / np.where(primal > 0, primal, 1))


def sgd_objective(model, X, y):
    """The mean loss + alpha |w|^2 / 2, summed over the classes."""
    values = values_of(model, X)
    means = [losses_of(model, t - s * values[:, k]).mean() for k, (s, t, _) in enumerate(problems_of(model, y))]
    return sum(means) + model.alpha * np.square(dense(model.coef_)).sum() / 2


def crammer_singer_objective(model, X, y):
    values, own = values_of(model, X), (np.arange(len(y)), np.searchsorted(model.classes_, y))
    if len(model.classes_) == 2:  # coef_ is the difference of two opposite vectors
        values, norm = values * [-0.5, 0.5], np.square(weights_of(model)).sum() / 2
    else:
        norm = np.square(weights_of(model)).sum()
    margins = 1 + values - values[own][:, None]
    margins[own] = 0
    return norm / 2 + model.C * margins.max(axis=1).sum()


def assert_gap_is_true(model, X, y, weights=None):
    assert duality_gap(model, X, y, weights) <= model.tol * (1 + 1e-6) + 1e-13
    reported = [report.primal_objective for report in model.report_]
    np.testing.assert_allclose(reported, primal_objectives(model, X, y, weights), rtol=1e-7)
