"""scikit-learn's three functions of cross-validation, with its results, but with folds that share their work.

What they cannot speed up goes to scikit-learn's. So does any job in which a fit fails or warns, so that its errors
and warnings are what is seen. docs/selection.md describes the routes.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Floats
from fastsvm._runtime.errors import raising_warnings
from fastsvm._runtime.optional import optional
from fastsvm._selection.job import Declined, InTurn, Job

__all__ = ["cross_val_predict", "cross_val_score", "permutation_test_score"]

# Each one's score for a fold of one row, from its target and its prediction.
_ROW_SCORES: dict[str, Callable[[Array, Array], Array]] = {
    "accuracy": lambda y, predicted: 1.0 * (y == predicted),
    "neg_mean_squared_error": lambda y, predicted: -np.square(y - predicted),
    **dict.fromkeys(
        ("neg_mean_absolute_error", "neg_root_mean_squared_error"), lambda y, predicted: -np.abs(y - predicted)
    ),
}


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Any = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = np.nan,
) -> Floats:
    """The score on each fold, of a model that is trained on the other rows.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,), optional
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`.
    scoring : str or callable, optional
        The default is the estimator's `score`. A function of your own may look into the model, so with one
        scikit-learn does the job.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    verbose : int, default=0
        Show progress.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.
    pre_dispatch : int or str, default="2*n_jobs"
        For a job that scikit-learn does. It has no effect on ours, whose threads share the data.
    error_score : float or "raise", default=numpy.nan
        The score of a fold whose fit fails.

    Returns
    -------
    ndarray of shape (n_splits,)
        The scores.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import cross_val_score
    >>> cross_val_score(SVC(), [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1], cv=3).tolist()
    [1.0, 1.0, 1.0]
    """

    def score(job: Job, splitter: Any) -> Floats:
        name = "accuracy" if scoring is None and estimator._estimator_type == "classifier" else scoring
        is_by_row = (
            isinstance(name, str) and name in _ROW_SCORES and (name == "accuracy") == hasattr(estimator, "class_weight")
        )
        if is_by_row and _leaves_one_out(splitter) and (predicted := job.left_out("predict")) is not None:
            return np.asarray(_ROW_SCORES[name](job.y, predicted), np.float64)
        scorer, (splits, count) = _scorer(estimator, scoring), _splits(splitter, X, y, groups)
        return np.array(job.map(lambda fit, k: _score(fit, scorer, job.y, *splits[k]), count, count))

    return np.asarray(_run("cross_val_score", score, locals()))


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Any = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's prediction, from the model that did not see its fold.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,), optional
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    verbose : int, default=0
        Show progress.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.
    pre_dispatch : int or str, default="2*n_jobs"
        For a job that scikit-learn does. It has no effect on ours, whose threads share the data.
    method : str, default="predict"
        Or `"decision_function"`, `"predict_proba"` or `"predict_log_proba"`.

    Returns
    -------
    ndarray
        That method's results, in the order of the rows.

    Examples
    --------
    >>> from sklearn.model_selection import LeaveOneOut
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import cross_val_predict
    >>> cross_val_predict(SVC(), [[0], [1], [2], [7], [8], [9]], list("aaabbb"), cv=LeaveOneOut()).tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    def predict(job: Job, splitter: Any) -> Array:
        if method not in ("predict", "decision_function", "predict_proba", "predict_log_proba") or not hasattr(
            estimator, method
        ):
            raise Declined
        if _leaves_one_out(splitter) and (answers := job.left_out(method)) is not None:
            return answers
        (splits, count), classes = _splits(splitter, X, y, groups), len(np.unique(job.y))

        def answer(fit: Any, k: int) -> tuple[Array, Array]:
            model, held = fit(job.y, *(fold := splits[k]))
            if method != "predict" and (job.y.ndim > 1 or len(model.classes_) < classes):
                raise Declined  # scikit-learn fills in the missing columns
            return fold[1], getattr(model, method)(held)

        tests, parts = map(np.concatenate, zip(*job.map(answer, count, count), strict=True))
        if not np.array_equal(np.sort(tests), np.arange(len(job.y))):
            raise Declined
        return np.asarray(parts[tests.argsort()])

    return _run("cross_val_predict", predict, locals())


def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: Any = None,
) -> tuple[float, Floats, float]:
    """How often shuffled targets cross-validate as well as the true ones.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`. Targets are then shuffled only within a group.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_permutations : int, default=100
        How many shuffles.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    random_state : int, numpy RandomState or None, default=0
        Seeds the shuffles, which are scikit-learn's.
    verbose : int, default=0
        Show progress.
    scoring : str or callable, optional
        The default is the estimator's `score`. A function of your own may look into the model, so with one
        scikit-learn does the job.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.

    Returns
    -------
    score : float
        The mean over the folds, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each shuffle.
    pvalue : float
        The share of all these scores that are at least the first.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import permutation_test_score
    >>> score, _, p = permutation_test_score(SVC(), [[x] for x in range(30)], [0] * 15 + [1] * 15, n_permutations=99)
    >>> float(p)
    0.01
    """

    def test(job: Job, splitter: Any) -> tuple[float, Floats, float]:
        if not (isinstance(n_permutations, int | np.integer) and n_permutations > 0):
            raise Declined
        scorer, random = (
            _scorer(estimator, scoring),
            optional("sklearn.utils", "sklearn").check_random_state(random_state),
        )
        shuffles = (_shuffled(job.y, groups, random) if k else job.y for k in range(1 + n_permutations))
        folds = InTurn((targets, list(splitter.split(X, targets, groups))) for targets in shuffles)

        def mean_score(fit: Any, k: int) -> float:
            targets, splits = folds[k]
            return float(np.mean([_score(fit, scorer, targets, *split) for split in splits]))

        fits = (1 + n_permutations) * splitter.get_n_splits(X, y, groups)
        score, *others = np.array(job.map(mean_score, 1 + n_permutations, fits))
        return score, np.array(others), (np.sum(np.array(others) >= score) + 1.0) / (n_permutations + 1)

    result: tuple[float, Floats, float] = _run("permutation_test_score", test, locals())
    return result


def _run(name: str, ours: Callable[[Job, Any], Any], given: dict[str, Any]) -> Any:
    """`given` are the public function's locals. If we give up, random states are put back for scikit-learn."""
    theirs = optional("sklearn.model_selection", "sklearn")
    arguments = {key: given[key] for key in inspect.signature(globals()[name]).parameters}
    estimator, X, y, params = (arguments[key] for key in ("estimator", "X", "y", "params"))
    if not params:
        del arguments["params"]  # an older permutation_test_score lacks it
    randoms = [arguments.get("random_state"), getattr(arguments["cv"], "random_state", None)]
    states = [(each, each.get_state()) for each in randoms if isinstance(each, np.random.RandomState)]
    with suppress(ValueError, TypeError, IndexError, AttributeError, ArithmeticError, Warning), raising_warnings():
        if params or optional("sklearn", "sklearn").get_config()["enable_metadata_routing"]:
            raise Declined
        job = Job(estimator, X, y, arguments["n_jobs"], arguments["verbose"])
        arguments["cv"] = theirs.check_cv(arguments["cv"], y, classifier=estimator._estimator_type == "classifier")
        return ours(job, arguments["cv"])
    for random, state in states:
        random.set_state(state)
    return getattr(theirs, name)(**arguments)


def _leaves_one_out(splitter: Any) -> bool:
    return type(splitter) is optional("sklearn.model_selection", "sklearn").LeaveOneOut


def _splits(splitter: Any, X: Any, y: Any, groups: Any) -> tuple[InTurn[Any], int]:
    if not (count := splitter.get_n_splits(X, y, groups)):
        raise Declined
    return InTurn(iter(splitter.split(X, y, groups))), count


def _scorer(estimator: Any, scoring: Any) -> Any:
    """Only scikit-learn's own are known to ask a model for nothing but its answers."""
    if not (scoring is None or isinstance(scoring, str) or hasattr(scoring, "_score_func")):
        raise Declined
    return optional("sklearn.metrics", "sklearn").check_scoring(estimator, scoring)


def _score(fit: Any, scorer: Any, y: Array, train: Array, test: Array) -> float:
    model, held = fit(y, train, test)
    return float(scorer(model, held, y[test]))


def _shuffled(y: Array, groups: Any, random: np.random.RandomState) -> Array:
    """It draws what scikit-learn draws, so that one seed gives the same shuffles."""
    groups = np.zeros(len(y)) if groups is None else np.asarray(groups)
    order = np.arange(len(y))
    for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        order[members] = random.permutation(members)
    return np.asarray(y[order])
