"""A search's table of scores, its best candidate, and where to look next."""

from typing import Any

import numpy as np

from fastsvm._estimators.search.trials import Candidate, Trial
from fastsvm._runtime.arrays import Floats
from fastsvm._runtime.errors import warn


def tabulate(candidates: list[Candidate], trials: list[list[Trial]], sizes: Floats | None) -> dict[str, Any]:
    """GridSearchCV's table. A candidate that halving dropped ranks below all that outlasted it."""
    scores, *times = np.array([[trial[:3] for trial in each] for each in trials]).transpose(2, 0, 1)
    results: dict[str, Any] = {f"param_{name}": np.array([c[name] for c in candidates]) for name in candidates[0]}
    results |= {"params": candidates} | {f"split{k}_test_score": column.copy() for k, column in enumerate(scores.T)}
    with np.errstate(invalid="ignore"):
        for name, values in zip(("test_score", "fit_time", "score_time"), (scores, *times), strict=True):
            results |= {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
    if (is_undefined := np.isnan(results["mean_test_score"])).all():
        raise ValueError(
            "Every candidate's score is NaN, as R squared is on a fold of one row. Use fewer folds, or other scoring "
            'such as "neg_mean_squared_error".'
        )
    if is_undefined.any():
        warn(f"The scores of {is_undefined.sum()} of {len(candidates)} candidates are NaN, so they rank last.")
    merits = np.where(is_undefined, -np.inf, results["mean_test_score"])
    standings = np.rec.fromarrays([np.zeros(len(merits)) if sizes is None else -sizes, -merits])
    results["rank_test_score"] = (1 + np.searchsorted(np.sort(standings), standings)).astype(np.int32)
    return results if sizes is None else results | {"n_resources": sizes.round().astype(np.int64)}


def choose(results: dict[str, Any]) -> dict[str, Any]:
    best = int(results["rank_test_score"].argmin())
    return {
        "cv_results_": results,
        "best_index_": best,
        "best_params_": dict(results["params"][best]),
        "best_score_": float(results["mean_test_score"][best]),
        "n_splits_": sum(name.startswith("split") for name in results),
    }


def edges_of(results: dict[str, Any]) -> Candidate:
    """Those of the best candidate's values that are the least or greatest of several, and have room beyond them."""
    best = results["params"][int(results["rank_test_score"].argmin())]
    ends = {name: (results[f"param_{name}"].min(), results[f"param_{name}"].max()) for name in best}
    return {name: x for name, x in best.items() if x in ends[name] and np.ptp(ends[name]) and 0 < x < np.inf}


def widened(values: list[float], edge: float) -> list[float]:
    """With one more step past that end."""
    low, *_, high = values = sorted(values)
    step = (high / low) ** (1 / (len(values) - 1))
    return sorted([*values, float(f"{high * step if edge == high else low / step:.3g}")])
