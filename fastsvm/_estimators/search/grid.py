"""Cross-validated searches over C, gamma and epsilon."""

import math
import time
from collections.abc import Callable, Iterable
from itertools import product
from numbers import Integral
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.protocol import defaults_of
from fastsvm._estimators.roles import Classifier, Regressor, score_weights
from fastsvm._estimators.search.folds import Fold, make_folds, make_scorer, require_two_classes
from fastsvm._estimators.search.results import choose, edges_of, tabulate, widened
from fastsvm._estimators.search.trials import Candidate, Trial, Trials
from fastsvm._estimators.svm.base import KernelSVM
from fastsvm._estimators.svm.classifiers import SVC
from fastsvm._estimators.svm.regressors import SVR
from fastsvm._kernels import kernel_class
from fastsvm._kernels.gamma import typical_square
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Array, Data, Floats, Indices, count_rows
from fastsvm._solve.report import warn_unless_converged
from fastsvm._validation.arrays import as_targets, as_vector
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import COUNT, FLAG, FUNCTION, NONE, NOT_NEGATIVE, POSITIVE, Constraint, whole
from fastsvm._validation.weights import as_weights

HALVING_FACTOR = 3
FEWEST_ROWS, FEWEST_ROWS_A_CLASS = 300, 20  # in a round of halving
Run: TypeAlias = Callable[[list[Candidate], list[Fold]], list[list[Trial]]]


def _axis(each: Constraint) -> Constraint:
    def is_list(values: Any) -> bool:
        is_flat = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim == 1)
        return is_flat and len(values) > 0 and all(map(each.accepts, values))

    return COUNT | Constraint(f"a list, each item {each.description}", is_list)


class KernelSearch(Estimator):
    _constraints: ClassVar[dict[str, Constraint]] = KernelSVM._constraints | {
        "Cs": _axis(POSITIVE),
        "gammas": _axis(NOT_NEGATIVE),
        "epsilons": _axis(NOT_NEGATIVE),
        "cv": NONE
        | whole("a number of folds from 2", lambda value: value > 1)
        | Constraint(
            "a splitter or splits",
            lambda cv: not isinstance(cv, str | type) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
        ),
        "scoring": NONE | FUNCTION | Constraint("a scorer's name", lambda value: isinstance(value, str)),
        "refit": FLAG,
        "halving": FLAG,
    }
    _kind: ClassVar[type[KernelSVM]]
    _widenings = 0  # how often a default range may grow, while the best candidate is on its edge
    tol: float
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    halving: bool
    kernel: str | KernelFunction

    cv_results_: dict[str, Any]
    best_params_: Candidate
    best_score_: float
    best_index_: int
    best_estimator_: Any
    n_splits_: int
    refit_time_: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score each candidate on each fold and, with `refit`, train the best on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or for a precomputed kernel their dense square matrix of kernel values.
        y : array-like of shape (n_samples,)
            Labels for a classifier, or numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's cost in the fits, and on its part in the scores if the scorer takes weights.
        groups : array-like of shape (n_samples,), optional
            Passed to `cv`, which must then be a splitter such as `GroupKFold`.

        Returns
        -------
        self
            This estimator.
        """
        self._check_parameters()
        template = self._make_model()
        training = template._validate_rows(X)
        y = as_vector(y, training.rows)
        training, plan = template._pose(training, y, sample_weight)
        tol = self._tolerance(y)
        training = training._replace(settings=training.settings._replace(tol=tol))
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        labels = training.labels if len(training.labels) else np.zeros(len(y), np.intp)
        folds, ranges = make_folds(self.cv, X, y, labels, groups), self._default_ranges(training.X, y)
        require_two_classes(folds, labels)
        scorer = make_scorer(self.scoring, isinstance(self, Classifier), weights is not None)
        unnamed = {name: value for name, value in training.fitted.items() if name != "feature_names_in_"}
        trials = Trials(self._make_trial_model, training._replace(fitted=unnamed), plan, y, weights, scorer)
        fitted = self._explore(trials.run, ranges, folds, labels)
        if self.refit:
            began = time.perf_counter()
            fitted["best_estimator_"] = self._make_model(**fitted["best_params_"], tol=tol).fit(X, y, sample_weight)
            fitted["refit_time_"] = time.perf_counter() - began
        shown = ("n_features_in_", "feature_names_in_", "classes_")
        self._adopt(fitted | {name: training.fitted[name] for name in shown if name in training.fitted})
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that the search maximised: `scoring`, or by default accuracy or R squared.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows with the training columns, or for a precomputed kernel their values against the training rows.
        y : array-like of shape (n_samples,)
            The true labels or targets.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        float
            Of `best_estimator_`. Higher is better.
        """
        model = self._underlying()
        if self.scoring is None:
            return float(model.score(X, y, sample_weight))
        rows = count_rows(X)
        weights = None if sample_weight is None else score_weights(sample_weight, rows)
        scorer = make_scorer(self.scoring, isinstance(self, Classifier), weights is not None)
        return scorer(model, X, as_vector(y, rows), weights)

    @property
    def n_iter_(self) -> Any:
        """`best_estimator_`'s."""
        return self._underlying().n_iter_

    def _call_model(self, method: str, X: Any) -> Any:
        return getattr(self._underlying(), method)(X)

    def _make_model(self, **changes: Any) -> KernelSVM:
        return self._kind(**{name: x for name, x in vars(self).items() if name in defaults_of(self._kind)} | changes)

    def _make_trial_model(self, **changes: Any) -> KernelSVM:
        """Calibration costs five more fits, so the folds get it only if the scorer may ask for it."""
        model = self._make_model(**changes)
        if hasattr(model, "probability") and self.scoring in (None, "accuracy"):
            model.probability = False
        return model

    def _underlying(self) -> Any:
        self._require_fitted()
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("The search was run with refit=False, so it has no model. Fit one with best_params_.")
        return self.best_estimator_

    def _tolerance(self, y: Array) -> float:
        return self.tol

    def _default_ranges(self, X: Data, y: Array) -> dict[str, tuple[float, float]]:
        return kernel_class(self.kernel).search_ranges(X)

    def _explore(
        self, run: Run, ranges: dict[str, tuple[float, float]], folds: list[Fold], labels: Indices
    ) -> dict[str, Any]:
        """The results, and the choice. A tie goes to the earlier candidate, so widening ends when it gains nothing."""
        given = {name: getattr(self, name + "s") for name in sorted(ranges)}
        own = {name: _log_spaced(*ranges[name], int(x)) for name, x in given.items() if isinstance(x, Integral)}
        candidates, trials, sizes = list[Candidate](), list[list[Trial]](), np.zeros(0)
        for _ in range(1 + self._widenings):
            axes = {name: own.get(name) or list(map(float, values)) for name, values in given.items()}
            grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]  # as ParameterGrid's
            if not (new := [candidate for candidate in grid if candidate not in candidates]):
                break
            new_trials, new_sizes = self._race(run, new, folds, labels)
            candidates, trials, sizes = candidates + new, trials + new_trials, np.append(sizes, new_sizes)
            results = tabulate(candidates, trials, sizes if self.halving else None)
            own |= {name: widened(own[name], edge) for name, edge in edges_of(results).items() if name in own}
        warn_unless_converged([trial.worst for each in trials for trial in each], self.tol)
        return choose(results)

    def _race(
        self, run: Run, candidates: list[Candidate], folds: list[Fold], labels: Indices
    ) -> tuple[list[list[Trial]], Floats]:
        """Each candidate's last trials, and the mean number of rows that they trained on.

        Successive halving (Jamieson and Talwalkar 2016, "Non-stochastic best arm identification and
        hyperparameter optimization") triples the rows in each round, and keeps the best third.
        """
        rows = min(len(fold.train) for fold in folds)
        fewest = max(FEWEST_ROWS, FEWEST_ROWS_A_CLASS * (labels.max() + 1))
        rounds = int(math.log(max(1, min(len(candidates) / 2, rows / fewest)), HALVING_FACTOR)) if self.halving else 0
        alive, last, sizes = list(range(len(candidates))), dict[int, list[Trial]](), np.zeros(len(candidates))
        for left in range(rounds, -1, -1):
            thinned = [fold.thinned(HALVING_FACTOR**-left, labels) for fold in folds] if left else folds
            last.update(zip(alive, run([candidates[k] for k in alive], thinned), strict=True))
            sizes[alive] = np.mean([len(fold.train) for fold in thinned])
            means = {k: np.nan_to_num(np.mean([trial.score for trial in last[k]]), nan=-np.inf) for k in alive}
            alive = sorted(sorted(alive, key=lambda k: -means[k])[: -(-len(alive) // HALVING_FACTOR)])
        return list(last.values()), sizes

    def _read_function(self, fields: Fields) -> None:
        fields.require(fields.count("best_index_") < len(fields["cv_results_"]["params"]), "best_index_ is too large")
        if "best_estimator_" in fields:
            fields.require(isinstance(fields["best_estimator_"], self._kind), "best_estimator_ is of the wrong kind")


def _log_spaced(low: float, high: float, count: int) -> list[float]:
    """Evenly on a logarithmic scale, and rounded so that a value can be typed."""
    values = np.geomspace(low, high, count) if count > 1 else [math.sqrt(low) * math.sqrt(high)]
    return [float(f"{value:.3g}") for value in values]


class SVCCV(KernelSearch, Classifier):
    """SVC, with C and gamma chosen by cross-validation.

    Its scores are those of `GridSearchCV` over SVC, up to `tol`. They come sooner, because folds run side by
    side and each C starts from the last one's solution and kernel values.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVCCV
    >>> X = np.random.RandomState(0).normal(size=(200, 2))
    >>> search = SVCCV(Cs=[0.01, 10], gammas=[0.5]).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> search.best_params_
    {'C': 10.0, 'gamma': 0.5}
    >>> search.predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    """

    _kind = SVC

    def __init__(
        self,
        *,
        Cs: Any = 5,
        gammas: Any = 5,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        halving: bool = False,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class SVRCV(KernelSearch, Regressor):
    """SVR, with C, gamma and epsilon chosen by cross-validation.

    Its scores are those of `GridSearchCV` over SVR, up to `tol`. The default ranges of C and epsilon follow the
    targets' standard deviation, and where that is below 1, so does the tolerance.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsvm import SVRCV
    >>> X = np.random.RandomState(0).uniform(0, 6, size=(100, 1))
    >>> search = SVRCV(Cs=[0.01, 10], gammas=[1], epsilons=[0.01, 0.5]).fit(X, np.sin(X[:, 0]))
    >>> search.best_params_
    {'C': 10.0, 'epsilon': 0.01, 'gamma': 1.0}
    """

    _kind = SVR

    def __init__(
        self,
        *,
        Cs: Any = 4,
        gammas: Any = 5,
        epsilons: Any = 3,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        halving: bool = False,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _tolerance(self, y: Array) -> float:
        return self.tol * min(1.0, _spread_of(y))

    def _default_ranges(self, X: Data, y: Array) -> dict[str, tuple[float, float]]:
        ranges = super()._default_ranges(X, y)
        unit = _spread_of(y)
        return ranges | {"C": (ranges["C"][0] * unit, ranges["C"][1] * unit / 10), "epsilon": (0.03 * unit, 0.3 * unit)}


def _spread_of(y: Array) -> float:
    return math.sqrt(typical_square(as_targets(y, len(y))[:, None]))
