"""SVCCV and SVRCV: cross-validated searches over C, gamma, epsilon and the kernel."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.protocol import LOST_SCORER, defaults_of
from fastsvm._estimators.roles import Classifier, Regressor, score_weights
from fastsvm._estimators.svm.base import KernelSVM
from fastsvm._estimators.svm.classifiers import SVC
from fastsvm._estimators.svm.regressors import SVR
from fastsvm._kernels import ANY_KERNEL, TILED_KERNEL, kernel_class
from fastsvm._kernels.given import KernelFunction
from fastsvm._runtime.arrays import Array, Data, Floats, count_rows
from fastsvm._search.grid import Grid
from fastsvm._search.race import Race
from fastsvm._search.ranges import default_ranges, tolerance_for
from fastsvm._search.strategies import try_all
from fastsvm._selection.engine import Candidate, variants_of
from fastsvm._selection.folds import make_folds, require_two_classes
from fastsvm._selection.paths import Paths, Posed
from fastsvm._selection.scorers import FoldScorer, Scorer, make_scorer, trial_changes
from fastsvm._validation.arrays import as_targets, as_vector
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import COUNT, FLAG, FUNCTION, NONE, NOT_NEGATIVE, POSITIVE, Constraint, whole

SHOWN_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "classes_")  # a search has them even without a refit


def _axis(each: Constraint) -> Constraint:
    """The constraint on a parameter that is a count of values, or a list of them."""

    def is_list(values: Any) -> bool:
        is_flat = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim == 1)
        return is_flat and len(values) > 0 and all(map(each.accepts, values))

    return COUNT | Constraint(f"a list, each item {each.description}", is_list)


def _are_kernels(names: Any) -> bool:
    """A precomputed kernel takes other rows than the rest do, so it cannot be among them."""
    return isinstance(names, list | tuple) and len(names) > 0 and all(map(TILED_KERNEL.accepts, names))


class KernelSearch(Estimator):
    """What SVCCV and SVRCV share."""

    _constraints: ClassVar[dict[str, Constraint]] = KernelSVM._constraints | {
        "kernel": ANY_KERNEL | Constraint("a list of the named kernels", _are_kernels),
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
    tol: float
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    halving: bool
    verbose: bool | int
    kernel: str | KernelFunction | Sequence[str]

    cv_results_: dict[str, Any]
    best_params_: Candidate
    best_score_: float
    best_index_: int
    best_estimator_: Any
    n_splits_: int
    refit_time_: float

    def __setattr__(self, name: str, value: Any) -> None:
        """Setting `scoring`, even to None, replaces a function that a .fsvm file left out."""
        if name == "scoring":
            vars(self).pop(LOST_SCORER, None)
        super().__setattr__(name, value)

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
        template = self._make_model(kernel=self._kernels()[0])
        posed = Posed.of(template, X, y, sample_weight)
        targets = None if isinstance(self, Classifier) else as_targets(posed.y, len(posed.y))
        tol = self.tol if targets is None else tolerance_for(self.tol, targets)
        folds = make_folds(self.cv, X, posed.y, posed.labels, groups)
        route = Paths(variants_of(template, tol=tol, **trial_changes(template, self.scoring)), posed)
        score = FoldScorer(self._scorer(posed.weights), self._scored_targets(y, posed.y), posed.weights)
        grids = self._grids(posed.training.X, targets)
        require_two_classes(folds, posed.labels)
        race = Race(route, folds, posed.labels, score, is_halving=bool(self.halving), is_verbose=bool(self.verbose))
        fitted = try_all(race, grids, 0, self.tol)
        if self.refit:
            began = time.perf_counter()
            best = self._make_model(**fitted["best_params_"], tol=tol)
            fitted["best_estimator_"] = best.fit(X, posed.y, sample_weight)
            fitted["refit_time_"] = time.perf_counter() - began
        fitted |= {name: value for name, value in posed.training.fitted.items() if name in SHOWN_ATTRIBUTES}
        self._adopt(fitted)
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
        if LOST_SCORER in vars(self):
            raise ValueError(
                "This search was scored by a function, which a .fsvm file cannot hold. Pass it again with "
                "set_params(scoring=...), or pass scoring=None there for accuracy or R squared."
            )
        if self.scoring is None:
            return float(model.score(X, y, sample_weight))
        rows = count_rows(X)
        weights = None if sample_weight is None else score_weights(sample_weight, rows)
        scorer = self._scorer(weights)
        return scorer(model, X, self._scored_targets(y, as_vector(y, rows)), weights)

    @property
    def n_iter_(self) -> Any:
        """The iterations that `best_estimator_` took."""
        return self._underlying().n_iter_

    def _call_model(self, method: str, X: Any) -> Any:
        return getattr(self._underlying(), method)(X)

    def _make_model(self, **changes: Any) -> KernelSVM:
        """An SVC or SVR with the parameters that it shares with this search, and these."""
        inherited = {name: value for name, value in vars(self).items() if name in defaults_of(self._kind)}
        return self._kind(**inherited | changes)

    def _scorer(self, weights: Floats | None) -> Scorer:
        return make_scorer(self.scoring, isinstance(self, Classifier), weights is not None)

    def _scored_targets(self, given: Any, vector: Array) -> Any:
        """The y for the scorer. The caller's own function gets it as it was given, as in GridSearchCV."""
        is_lazy = hasattr(type(given), "to_delayed")  # Dask would compute it again for each score
        can_pick_rows = hasattr(given, "__getitem__") and not is_lazy
        return given if callable(self.scoring) and can_pick_rows else vector

    def _underlying(self) -> Any:
        self._require_fitted()
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("The search was run with refit=False, so it has no model. Fit one with best_params_.")
        return self.best_estimator_

    def _grids(self, X: Data, targets: Floats | None) -> list[Grid]:
        """One for each kernel, with its own default ranges."""
        is_listed = isinstance(self.kernel, list | tuple)
        grids = []
        for kernel in self._kernels():
            ranges = default_ranges(kernel, kernel_class(kernel).check_rows(X) if is_listed else X, targets)
            given = {name: getattr(self, name + "s") for name in ranges}
            grids.append(Grid(given, ranges, {"kernel": kernel} if is_listed else {}))
        return grids

    def _kernels(self) -> list[Any]:
        return list(dict.fromkeys(self.kernel)) if isinstance(self.kernel, list | tuple) else [self.kernel]

    def _read_function(self, fields: Fields) -> None:
        fields.require(fields.count("best_index_") < len(fields["cv_results_"]["params"]), "best_index_ is too large")
        if "best_estimator_" in fields:
            fields.require(isinstance(fields["best_estimator_"], self._kind), "best_estimator_ is of the wrong kind")


class SVCCV(KernelSearch, Classifier):
    """SVC, with C, gamma and perhaps the kernel chosen by cross-validation.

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
        kernel: str | KernelFunction | Sequence[str] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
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
    """SVR, with C, gamma, epsilon and perhaps the kernel chosen by cross-validation.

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
        kernel: str | KernelFunction | Sequence[str] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
