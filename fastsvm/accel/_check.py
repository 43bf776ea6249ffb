"""Tiny fits that show whether this scikit-learn's private parts are as we know them."""

import warnings
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, to_csr
from fastsvm._sklearn import private
from fastsvm.accel._seams import Patch

ROWS = 48
QUERIES = 1000  # enough for us to serve them


def check(patch: Patch) -> None:
    """Raise unless every seam is served, and our models and predictions are scikit-learn's. It leaves no trace."""
    queries = np.sin(np.arange(3 * QUERIES) ** 2).reshape(-1, 3)
    forms = (queries, to_csr(queries))
    lines: list[str] = []
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = [_answers(model, X, is_same_model=False) for X in forms for model in _fitted(X)]
        patch.apply()
        try:
            patch.log = lines.append
            models = [(model, X) for X in forms for model in _fitted(X)]
            served = [_answers(model, X, is_same_model=True) for model, X in models]
        finally:
            patch.revert()
        _require_all_served(lines, len(models))
        for (model, X), wanted, got in zip(models, expected, served, strict=True):
            _require_close(model, _answers(model, X, is_same_model=False), wanted, 0.02)  # our fit against theirs
            _require_close(model, _answers(model, X, is_same_model=True), got, 1e-8)  # their prediction against ours


def _require_all_served(log: list[str], fits: int) -> None:
    declined = [line for line in log if not line.endswith("fastsvm")]
    if declined:
        raise ValueError(declined[0])
    if sum(".fit " in line for line in log) != fits:
        raise ValueError("a fit went past its seam")


def _fitted(X: Any) -> list[Any]:
    from sklearn import svm

    X = X[:ROWS]
    labels = np.arange(ROWS) % 3
    calibrated = {"probability": True} if private.has_probabilities() else {}
    return [
        svm.SVC(tol=1e-5, random_state=0, **calibrated).fit(X, labels > 0),
        svm.NuSVC(tol=1e-5, decision_function_shape="ovo", random_state=0).fit(X, labels),
        svm.LinearSVC(tol=1e-8, dual=False, random_state=0).fit(X, labels),
    ]


def _answers(model: Any, X: Any, is_same_model: bool) -> list[Array]:
    """The results that can be compared. Another fit has other folds for its probabilities, and other close calls."""
    methods = ["decision_function", "predict", "predict_proba"] if is_same_model else ["decision_function"]
    return [getattr(model, method)(X).astype(np.float64) for method in methods if hasattr(model, method)]


def _require_close(model: Any, answers: list[Array], wanted: list[Array], tolerance: float) -> None:
    for got, want in zip(answers, wanted, strict=True):
        if got.shape != want.shape or not np.abs(got - want).max() <= tolerance:
            raise ValueError(f"{type(model).__name__} gives other answers")
