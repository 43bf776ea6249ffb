"""A search's table of scores, its best candidate, and where to look next."""

from typing import Any, NamedTuple

import numpy as np

from fastsvm._model.report import Report
from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.errors import warn
from fastsvm._selection.engine import Candidate

AXES = ("C", "epsilon", "gamma")  # a candidate's other parameters mark its family


class Trial(NamedTuple):
    """How one candidate did on one fold."""

    score: float
    fit_seconds: float
    score_seconds: float
    worst: Report  # of its problems


def tabulate(candidates: list[Candidate], trials: list[list[Trial]], sizes: Floats | None) -> dict[str, Any]:
    """GridSearchCV's `cv_results_`. With halving, `sizes` has the rows that each candidate last trained on."""
    figures = [np.array([(trial.score, trial.fit_seconds, trial.score_seconds) for trial in each]) for each in trials]
    results: dict[str, Any] = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        column = [candidate.get(name, np.nan) for candidate in candidates]  # a linear kernel has no gamma
        results[f"param_{name}"] = np.array(column, np.float64 if name in AXES else object)
    results["params"] = list(candidates)
    for fold in range(max(map(len, trials))):  # a first round may have had only some
        results[f"split{fold}_test_score"] = np.array([own[fold, 0] if fold < len(own) else np.nan for own in figures])
    for place, name in enumerate(("test_score", "fit_time", "score_time")):
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"] = np.array([own[:, place].mean() for own in figures])
            results[f"std_{name}"] = np.array([own[:, place].std() for own in figures])
    results["rank_test_score"] = _ranks(results["mean_test_score"], sizes)
    if sizes is not None:
        results["n_resources"] = sizes.round().astype(np.int64)
    return results


def _ranks(scores: Floats, sizes: Floats | None) -> Array:
    """Each candidate's rank, from 1. One that halving dropped ranks below all that outlasted it."""
    is_undefined = np.isnan(scores)
    if is_undefined.all():
        raise ValueError(
            "Every candidate's score is NaN, as R squared is on a fold of one row. Use fewer folds, or other scoring "
            'such as "neg_mean_squared_error".'
        )
    if is_undefined.any():
        warn(f"The scores of {is_undefined.sum()} of {len(scores)} candidates are NaN, so they rank last.")
    merits = np.where(is_undefined, -np.inf, scores)
    if sizes is None:
        sizes = np.zeros(len(scores))
    standings = np.rec.fromarrays([-sizes, -merits])
    return (1 + np.searchsorted(np.sort(standings), standings)).astype(np.int32)


def choose(results: dict[str, Any]) -> dict[str, Any]:
    """A search's attributes: the table, and its best candidate."""
    best = int(results["rank_test_score"].argmin())
    return {
        "cv_results_": results,
        "best_index_": best,
        "best_params_": dict(results["params"][best]),
        "best_score_": float(results["mean_test_score"][best]),
        "n_splits_": sum(name.startswith("split") for name in results),
    }


def family_of_best(results: dict[str, Any]) -> Indices:
    """The places of the candidates that differ from the best one only in their numbers."""
    marks = [{name: x for name, x in candidate.items() if name not in AXES} for candidate in results["params"]]
    best = marks[int(results["rank_test_score"].argmin())]
    return np.flatnonzero([each == best for each in marks])


def edges_of(results: dict[str, Any]) -> Candidate:
    """Those of the best candidate's values that are the least or greatest in its family, and have room beyond them."""
    best = results["params"][int(results["rank_test_score"].argmin())]
    family = family_of_best(results)
    edges = {}
    for name, value in best.items():
        if name not in AXES:
            continue
        tried = results[f"param_{name}"][family]
        is_at_an_end = tried.min() < tried.max() and value in (tried.min(), tried.max())
        if is_at_an_end and 0 < value < np.inf:
            edges[name] = value
    return edges
